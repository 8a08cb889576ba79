package plain

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestOpenTransactionOutlastsOurDelete(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"WAL", "DELETE"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			cli, db := suite.NewCodevDB(t, "0s")
			owner := rig.StartOwner(t)
			db.Do("PRAGMA journal_mode = " + mode + "; CREATE TABLE counts (n); INSERT INTO counts VALUES (0)")
			db.Insert("a", "shell", owner.PID, time.Now())
			w := cli.Watch()
			db.Do("BEGIN; SELECT n FROM counts")
			owner.Kill()
			w.Expect(rig.Failed, "") // it has waited for as long as it does quietly
			db.Do("UPDATE counts SET n = n + 1; COMMIT")
			w.Expect(rig.Reclaimed, "")
			db.HoldsOnly()
		})
	}
}

func TestTransactionsThatReadAndThenWriteNeverMeetOurDeletes(t *testing.T) {
	t.Parallel()
	cli, db := suite.NewCodevDB(t, "0s")
	db.Do("CREATE TABLE counts (n); INSERT INTO counts VALUES (0)")
	rig.Must(t, db.BusyTimeout(0))
	dead := rig.DeadOwner(t)
	const rows = 300
	for i := range rows {
		db.Insert(fmt.Sprint(i), "shell", dead.PID, time.Now())
	}
	w := cli.Start(suite.Judged(cli, "watch")...)
	gone := func() int { return strings.Count(w.Stdout(), rig.Reclaimed) }
	// The program rests between its bursts until a row has gone, as on a busy machine we may catch no shorter gap.
	for before := 0; before < rows; before = gone() {
		for range 100 {
			db.Do("BEGIN; SELECT n FROM counts; UPDATE counts SET n = n + 1; COMMIT")
			time.Sleep(100 * time.Microsecond)
		}
		rig.Eventually(t, "a row to go", func() bool { return gone() > before })
	}
}

func TestServerDoesNotSeeTheProbeOfItsSocket(t *testing.T) {
	t.Parallel()
	cli := newCompanionCLI(t, "'{stem}.sock'")
	record := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(rig.DeadOwner(t)))
	server := listenAt(t, cli.Path("run/a.sock"))
	suite.WantStory(t, cli.Sweep().Events(), record, "lease-unknown lock-held")
	conn, err := server.SyscallConn()
	rig.Must(t, err)
	rig.Must(t, conn.Control(func(fd uintptr) {
		if _, _, err := unix.Accept(int(fd)); !errors.Is(err, unix.EAGAIN) {
			t.Errorf("the server had a connection to accept: %v", err)
		}
	}))
}
