package suite

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// Put writes a file and the folders above it.
func Put(t testing.TB, path, content string) string {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rig.Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// PutLink makes a symbolic link and the folders above it.
func PutLink(t *testing.T, path, target string) string {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rig.Must(t, os.Symlink(target, path))
	return path
}

// PIDLine is the content of a pid file.
func PIDLine(id rig.Identity) string { return fmt.Sprintln(id.PID) }

// Backdate makes everything under root look as if it was written that long ago.
func Backdate(t testing.TB, root string, by time.Duration) string {
	t.Helper()
	then := time.Now().Add(-by)
	rig.Must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chtimes(path, then, then))
	}))
	return root
}

// BackdateFolder makes a folder look an hour old, but not its entries.
func BackdateFolder(t *testing.T, dir string) {
	t.Helper()
	then := time.Now().Add(-time.Hour)
	rig.Must(t, os.Chtimes(dir, then, then))
}

// Configure writes the config file at its default place.
func Configure(t testing.TB, cli *rig.CLI, text string) string {
	t.Helper()
	dir := map[string]string{"darwin": "Library/Application Support", "windows": "appdata"}[runtime.GOOS]
	return Put(t, cli.Path(cmp.Or(dir, "xdg_config_home")+"/leasereap/config.toml"), text)
}

// Source is a config's table for one source, with further lines.
func Source(format, path string, more ...string) string {
	return fmt.Sprintf("\n[[source]]\nformat = '%s'\npath = '%s'\n%s\n", format, path, strings.Join(more, "\n"))
}

// Hostname is this machine's name.
func Hostname(t *testing.T) string {
	t.Helper()
	name, err := os.Hostname()
	rig.Must(t, err)
	return name
}

// NativeStart is the owner's fingerprint without its prefix.
func NativeStart(id rig.Identity) string {
	_, start, _ := strings.Cut(id.Fingerprint, ":")
	return start
}

// WantText checks that text has each of the parts.
func WantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// WantKept checks that the paths still exist.
func WantKept(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if !rig.Exists(path) {
			t.Errorf("%s is gone", path)
		}
	}
}

// WantReclaimed checks that path is gone, with this one event.
func WantReclaimed(t *testing.T, events rig.Events, path, story string) {
	t.Helper()
	WantStory(t, events, path, story)
	if rig.Exists(path) {
		t.Errorf("%s is still there", path)
	}
}

// WantRow checks what status says of path.
func WantRow(t *testing.T, cli *rig.CLI, path, verdict string, sources ...string) rig.Row {
	t.Helper()
	row := cli.Rows(sources...)[path]
	if row.Verdict != verdict {
		t.Errorf("status says %+v of %s, want %s", row, path, verdict)
	}
	return row
}

// WantGoesWith checks that a watched record lasts exactly as long as its owner.
func WantGoesWith(t *testing.T, cli *rig.CLI, path string, kill func(), sources ...string) rig.Event {
	t.Helper()
	w := cli.Watch(sources...)
	WantRow(t, cli, path, "alive", sources...)
	WantStory(t, cli.Sweep(sources...).Exits(0).Events(), path)
	WantKept(t, path)
	kill()
	e := w.Expect(rig.Reclaimed, path)
	WantReclaimed(t, w.Stop(), path, ReclaimedExited)
	return e
}
