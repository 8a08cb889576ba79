package process

import (
	"strings"
	"testing"
)

func TestContainerInACgroupsName(t *testing.T) {
	id, outer := strings.Repeat("0123abcd", 8), strings.Repeat("e", 64)
	for cgroups, want := range map[string]string{
		"0::/system.slice/docker-" + id + ".scope\n":              id,
		"0::/machine.slice/libpod-" + id + ".scope/container\n":   id,
		"0::/../cri-containerd-" + id + ".scope\n":                id,
		"4:pids:/kubepods/besteffort/pod1234-ab/" + id + "\n0::/": id,
		"0::/docker/" + outer + "/docker/" + id + "\n":            id,
		"0::/user.slice/user-1000.slice/session-2.scope\n":        "",
		"0::/" + id + "0\n": "",
	} {
		if got := containerIn([]byte(cgroups)); got != want {
			t.Errorf("%q gives %q, want %q", cgroups, got, want)
		}
	}
}
