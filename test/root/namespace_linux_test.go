package root

import (
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestOwnerWithOnePIDInsideAndOutsideItsContainerIsConfirmed(t *testing.T) {
	t.Parallel()
	rig.Need(t, "unshare")
	const next = "echo 4999 >/proc/sys/kernel/ns_last_pid"
	out := suite.ShellOf(suite.Contained(t)).Run(`mkfifo ready go
		unshare -pf --mount-proc sh -c '`+next+`; echo >ready; read x <go; sleep 600 & "$0" acquire a.lock --pid $!; echo $? >ready; wait' "$0" &
		read x <ready; `+next+`; echo >go; read x <ready
		grep NStgid /proc/5000/status; "$0" check a.lock`, rig.Binary(t)).Exits(0).Stdout
	suite.WantText(t, out, "\t5000\t5000\n", "alive (confirmed)")
}
