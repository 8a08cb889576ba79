//go:build linux && !android

package watcher

import (
	"errors"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/watcher/process"
)

// needFeed skips where the kernel will not give us a feed. Root in the host's
// namespaces should get one, and so should CI.
func needFeed(t *testing.T, err error) {
	t.Helper()
	if errors.Is(err, errDeaf) && os.Geteuid() == 0 || err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	}
	if err != nil {
		t.Skip(err)
	}
}

func startLedger(t *testing.T, f feed, early bool) (*ledger, <-chan process.Exit) {
	t.Helper()
	exits := make(chan process.Exit)
	backend, err := newLedger("test", f, early, exits)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { backend.Close() })
	return backend.(*ledger), exits
}

func startOwned(t *testing.T, cmd *exec.Cmd) process.Identity {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return process.Inspect(cmd.Process.Pid).Identity
}

func watchSleeper(t *testing.T, l *ledger) process.Identity {
	t.Helper()
	id := startOwned(t, exec.Command("sleep", "600"))
	if err := l.Watch(id); err != nil {
		t.Fatal(err)
	}
	return id
}

func killOwned(t *testing.T, id process.Identity) {
	t.Helper()
	if err := unix.Kill(id.PID, unix.SIGKILL); err != nil {
		t.Error(err)
	}
}

func nextFromLedger(t *testing.T, exits <-chan process.Exit) process.Exit {
	t.Helper()
	select {
	case exit := <-exits:
		return exit
	case <-time.After(30 * time.Second):
		t.Fatal("no exit was reported")
		return process.Exit{}
	}
}

// lossSpy records whether its feed has owned up to a loss.
type lossSpy struct {
	feed
	lost atomic.Bool
}

func (s *lossSpy) drain(heard func(notice)) (bool, error) {
	lost, err := s.feed.drain(heard)
	s.lost.CompareAndSwap(false, lost)
	return lost, err
}

// checkLossRecovery kills more processes than the feed has room for while
// nobody reads it.
func checkLossRecovery(t *testing.T, f feed, victims int) {
	spy := &lossSpy{feed: f}
	l, exits := startLedger(t, spy, false)
	survivor, doomed := watchSleeper(t, l), map[process.Identity]bool{}
	for range victims {
		doomed[watchSleeper(t, l)] = true
	}
	l.mu.Lock() // stalls the reader at its first notice
	spy.lost.Store(false)
	for id := range doomed {
		killOwned(t, id)
		for errors.Is(unix.Waitid(unix.P_PID, id.PID, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
			continue
		}
	}
	l.mu.Unlock()
	for len(doomed) > 0 {
		exit := nextFromLedger(t, exits)
		if !doomed[exit.Identity] || exit.Unsure {
			t.Fatalf("unexpected %+v", exit)
		}
		delete(doomed, exit.Identity)
	}
	if !spy.lost.Load() {
		t.Error("nothing was lost, so recovery was not tested")
	}
	checkOnlyExit(t, exits, survivor)
}

// checkOnlyExit kills the process, whose exit must be the next.
func checkOnlyExit(t *testing.T, exits <-chan process.Exit, id process.Identity) {
	t.Helper()
	killOwned(t, id)
	exit := nextFromLedger(t, exits)
	if exit.Identity != id || exit.Unsure || exit.Status() != (process.Status{Known: true, Signal: int(unix.SIGKILL)}) {
		t.Fatalf("got %+v, want the killing of %v", exit, id)
	}
}

func TestLedgerIgnoresNoticesOfAnEarlierProcess(t *testing.T) {
	f, err := openTracepoint(1)
	needFeed(t, err)
	l, exits := startLedger(t, f, true)
	watchSleeper(t, l) // takes serial 1
	id := watchSleeper(t, l)
	for _, serial := range []uint64{0, 1} {
		l.hear(notice{pid: id.PID, serial: serial, status: process.WaitStatus(0)})
		l.mu.Lock()
		e := l.find(id)
		l.mu.Unlock()
		if exit, ok := l.look(e); ok {
			t.Fatalf("serial %d: a live process was reported: %+v", serial, exit)
		}
	}
	if _, more := l.settle(); more {
		t.Error("the ledger goes on looking at a live process")
	}
	checkOnlyExit(t, exits, id)
}

func TestLedgerIsUnsureOfAPidWithoutAStart(t *testing.T) {
	f, err := openConnector()
	needFeed(t, err)
	l, exits := startLedger(t, f, false)
	id := process.Identity{PID: os.Getpid()}
	if err := l.Watch(id); err != nil {
		t.Fatal(err)
	}
	l.doubtAll()
	l.rouse()
	if exit := nextFromLedger(t, exits); exit.Identity != id || !exit.Unsure {
		t.Fatalf("got %+v, want an unsure exit", exit)
	}
}
