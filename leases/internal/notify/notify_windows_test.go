package notify

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestWatchTellsOfTooManyChanges(t *testing.T) {
	n, dir := New(func(err error) { t.Error(err) }), t.TempDir()
	defer n.Close()
	// A handler that blocks keeps its watch from being read.
	var busy sync.Mutex
	busy.Lock()
	lost := make(chan struct{})
	tell := sync.OnceFunc(func() { close(lost) })
	_, err := n.Watch(dir, Contents, "", func(e Event) {
		busy.Lock()
		defer busy.Unlock()
		if e.Name == "" {
			tell()
		}
	})
	must(t, err)
	for i := range 600 {
		if err := os.Mkdir(filepath.Join(dir, fmt.Sprint(strings.Repeat("x", 120), i)), 0o700); err != nil {
			t.Error(err)
		}
	}
	busy.Unlock()
	select {
	case <-lost:
	case <-time.After(patience):
		t.Error("the watch has not told that it lost changes")
	}
}
