package notes

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/leasereap/leasereap/leases/internal/state"
)

func TestOldestFilesMakeRoom(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "notes")
	files = func() state.Folder { return state.Folder(folder) }
	writeFile("oldest", []byte("{}"))
	if err := os.Chtimes(filepath.Join(folder, "oldest"), time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	for i := range maxFiles + 1 {
		writeFile(fmt.Sprint(i), nil)
	}
	entries, err := os.ReadDir(folder)
	if err != nil || len(entries) > maxFiles || files().Has("oldest") || !files().Has(fmt.Sprint(maxFiles)) {
		t.Errorf("%d files, %v; the oldest is there: %v", len(entries), err, files().Has("oldest"))
	}
}
