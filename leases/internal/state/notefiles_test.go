package state

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOldestFilesMakeRoom(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "notes")
	noteFiles = func() Folder { return Folder(folder) }
	writeFile("oldest", []byte("{}"))
	if err := os.Chtimes(filepath.Join(folder, "oldest"), time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	for i := range maxFiles + 1 {
		writeFile(fmt.Sprint(i), nil)
	}
	entries, err := os.ReadDir(folder)
	if err != nil || len(entries) > maxFiles || noteFiles().Has("oldest") || !noteFiles().Has(fmt.Sprint(maxFiles)) {
		t.Errorf("%d files, %v; the oldest is there: %v", len(entries), err, noteFiles().Has("oldest"))
	}
}
