//go:build unix

package events

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestTwoWritersRotateOneFileWithoutLoss(t *testing.T) {
	dir := t.TempDir()
	const each = 1000
	var writers sync.WaitGroup
	for range 2 {
		writers.Go(func() {
			f, err := OpenFile(filepath.Join(dir, "events"), 4096, 1000)
			for i := 0; i < each && err == nil; i++ {
				err = f.Write(Event{Message: fmt.Sprint(i)})
			}
			if err != nil || f.Close() != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	got := 0
	for _, file := range files {
		text, _ := os.ReadFile(file)
		got += bytes.Count(text, []byte("}\n"))
	}
	if got != 2*each || len(files) < 10 {
		t.Fatalf("%d files hold %d events, want %d", len(files), got, 2*each)
	}
}
