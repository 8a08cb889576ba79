package recognise

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestRecognise(t *testing.T) {
	dir := t.TempDir()
	lock, pid := filepath.Join(dir, "build.lock"), []byte("4242\n")
	err := errors.Join(os.Mkdir(lock, 0o700), os.WriteFile(filepath.Join(lock, "pid"), pid, 0o600),
		os.WriteFile(filepath.Join(dir, "VERSION"), pid, 0o600), os.WriteFile(filepath.Join(dir, "index.lock"), nil, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{lock, filepath.Join(lock, "pid")} {
		if r, ok := New(nil).Path(path); !ok || r.Path != lock || !r.MadeUp || r.Format.Record != "pid" {
			t.Errorf("%s: got %+v, %v", path, r, ok)
		}
	}
	if r, ok := New(nil).Path(filepath.Join(dir, "index.lock")); !ok || r.Format.Name != "git" || r.Place != "" {
		t.Errorf("index.lock: got %+v, %v", r, ok)
	}
	for _, name := range []string{"VERSION", "missing.pid"} {
		if r, ok := New(nil).Path(filepath.Join(dir, name)); ok {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}
