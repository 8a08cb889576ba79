package programs

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	rig.Need(t, "sh")
	out, err := exec.Command("sh", "../demo.sh", rig.Binary(t)).CombinedOutput()
	if err != nil || !strings.Contains(string(out), `"lease-reclaimed"`) || !strings.Contains(string(out), `"owner-exited"`) {
		t.Errorf("demo.sh: %v\n%s", err, out)
	}
}
