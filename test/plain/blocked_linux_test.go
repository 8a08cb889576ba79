package plain

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestFreeWaitsForAnotherLeasereapToCloseTheRecord(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path, other := cli.Path("job.lock"), suite.Put(t, cli.Path("other.lock"), "")
	rig.Must(t, os.Mkdir(path, 0o700))
	suite.Backdate(t, path, time.Hour)
	reader := suite.ShellOf(cli).Start(`exec "$0" wait "$1" 7<job.lock`, rig.Binary(t), other)
	rig.Eventually(t, "the reader to start", func() bool { return reader.Stderr() != "" })
	suite.WantText(t, suite.Free(cli, "--yes", path).Exits(1).Stderr, fmt.Sprintf("pid %d (leasereap) has it open", reader.Pid))

	freeing := cli.Start(suite.Judged(cli, "free", "--yes", path)...)
	time.Sleep(100 * time.Millisecond) // for its first look
	reader.Kill()
	suite.WantFreedByUser(t, freeing.Wait(), path, "ownerless")
}

func TestFreeAsksOnATerminal(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := suite.Backdate(t, suite.Put(t, cli.Path("job.lock"), ""), time.Minute)
	answer := func(keys string, meanwhile func()) suite.Terminal {
		term := onTerminal(t, cli, "free", path)
		term.Await("names no owner")
		term.Await("[y/N]")
		meanwhile()
		term.Press(keys)
		return term
	}
	var opened *os.File
	for _, c := range []struct {
		keys, why string
		meanwhile func()
	}{
		{"\n", "not yes", func() {}},
		{"y\n", "has changed", func() { suite.Backdate(t, path, time.Hour) }},
		{"y\n", "has it open", func() { opened, _ = os.Open(path) }},
	} {
		term := answer(c.keys, c.meanwhile)
		term.Await(c.why)
		if term.Wait().ExitStatus() != 1 || !rig.Exists(path) {
			t.Fatalf("after %q, want a refusal", c.keys)
		}
	}
	rig.Must(t, opened.Close())
	suite.WantText(t, answer("y\n", func() {}).End(), "reclaimed job.lock")
	if rig.Exists(path) {
		t.Error("it is still there")
	}
}
