package plain

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestCommandsThatChangeNothingWriteNoNote(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := suite.PutPID(t, cli, owner.Identity, 0o644)
	rig.Must(t, os.Chmod(suite.Put(t, cli.Path("run/shared.pid"), suite.PIDLine(owner.Identity)), 0o666))
	defer rig.Untouched(t, cli.Home)()
	cli.Status("pidfile=~/run").Exits(0)
	cli.Explain(path).Exits(0)
	cli.Sweep("--dry-run", "pidfile=~/run").Exits(0)
	cli.Watch("--dry-run", "pidfile=~/run").Stop()
	if note := suite.NoteOn(path); note != "" {
		t.Errorf("it wrote %s", note)
	}
}

func TestUnwritableStateFolderIsNoError(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	suite.Put(t, cli.Path("xdg_state_home"), "a file")
	suite.WantGoesWith(t, cli, suite.PutPID(t, cli, owner.Identity, 0o666), owner.Kill, "pidfile=~/run")
}

// A note that the first version with notes wrote has to be understood for good.
func TestNoteOfVersion1(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := suite.PutPID(t, cli, owner.Identity, 0o644)
	_, sum, _ := strings.Cut(suite.SweepIntoAttribute(t, cli, path), `"sum":"`)
	stored, err := os.ReadFile("../testdata/v1/note.json")
	rig.Must(t, err)
	rig.Must(t, unix.Setxattr(path, suite.NoteAttribute, []byte(strings.Replace(string(stored), strings.Repeat("0", 32), sum[:32], 1)), 0))
	suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "dead (rebooted)", fmt.Sprint("pid 7, start linux:918273, boot ", suite.NextBoot, ", namespace pid:[4026532201]"))
}
