package notify

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// patience only ends a test that would hang.
const patience = 30 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// watchContents returns a function that waits for an event in dir, and skips any others.
func watchContents(t *testing.T, n *Notifier, dir string) (expect func(Event), cancel func()) {
	t.Helper()
	events := make(chan Event, 1000)
	cancel, err := n.Watch(dir, Contents, "", func(e Event) { events <- e })
	must(t, err)
	return func(want Event) {
		t.Helper()
		for overdue := time.After(patience); ; {
			select {
			case e := <-events:
				if e == want {
					return
				}
			case <-overdue:
				t.Fatalf("no event %+v", want)
			}
		}
	}, cancel
}

func TestEachKindOfChange(t *testing.T) {
	n, dir := New(func(err error) { t.Error(err) }), t.TempDir()
	defer n.Close()
	expect, _ := watchContents(t, n, dir)
	draft, record := filepath.Join(dir, "draft"), filepath.Join(dir, "app.pid")

	must(t, os.WriteFile(draft, []byte("1\n"), 0o600))
	expect(Event{Name: "draft"})
	expect(Event{Name: "draft", Written: true})
	must(t, os.Rename(draft, record))
	expect(Event{Name: "draft", Gone: true})
	expect(Event{Name: "app.pid"})
	must(t, os.Remove(record))
	expect(Event{Name: "app.pid", Gone: true})
	must(t, os.Mkdir(record, 0o700))
	expect(Event{Name: "app.pid"})
}

func TestCancelLeavesAnotherWatchOfTheFolder(t *testing.T) {
	n, dir := New(func(err error) { t.Error(err) }), t.TempDir()
	defer n.Close()
	_, cancel := watchContents(t, n, dir)
	expect, _ := watchContents(t, n, dir)
	cancel()
	cancel()
	must(t, os.Mkdir(filepath.Join(dir, "lease"), 0o700))
	expect(Event{Name: "lease"})
}

func TestAMissingFolderIsNotARefusal(t *testing.T) {
	n := New(func(err error) { t.Error(err) })
	defer n.Close()
	if _, err := n.Watch(filepath.Join(t.TempDir(), "none"), Contents, "", func(Event) {}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want a missing file", err)
	}
}

func TestCloseReturnsWhileWatchesBeginAndEnd(t *testing.T) {
	dir := t.TempDir()
	for round := range 200 {
		n := New(func(error) {})
		_, cancel := watchContents(t, n, dir)
		must(t, os.WriteFile(filepath.Join(dir, "record"), nil, 0o600))
		cancel()
		var calls sync.WaitGroup
		calls.Go(n.Close)
		if round%2 == 1 {
			calls.Go(func() { _, _ = n.Watch(dir, Contents, "", func(Event) {}) }) // it may come too late
		}
		returned := make(chan struct{})
		go func() { calls.Wait(); close(returned) }()
		select {
		case <-returned:
		case <-time.After(patience):
			t.Fatalf("a call hangs in round %d", round)
		}
	}
}
