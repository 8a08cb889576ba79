package dirfd

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
)

// windowsFolder opens a folder that holds the file "f" and the directory "d",
// which holds a file "f" too.
func windowsFolder(t *testing.T) (*Dir, string) {
	t.Helper()
	path := t.TempDir()
	d, err := Open(path)
	wantError(t, err, nil)
	t.Cleanup(d.Close)
	wantError(t, d.Create("f", []byte("content")), nil)
	wantError(t, d.Mkdir("d"), nil)
	wantError(t, os.WriteFile(filepath.Join(path, "d", "f"), nil, 0o600), nil)
	return d, path
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantListing(t *testing.T, d *Dir, want ...string) {
	t.Helper()
	var got []string
	for name, err := range d.Names() {
		wantError(t, err, nil)
		got = append(got, name)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("the folder holds %q, want %q", got, want)
	}
}

func TestErrorsMatchThoseOfUnix(t *testing.T) {
	d, path := windowsFolder(t)
	for _, taken := range []string{"d", "f"} {
		wantError(t, d.Mkdir(taken), fs.ErrExist)
		wantError(t, d.Create(taken, nil), fs.ErrExist)
	}
	wantError(t, d.Mkdir("e"), nil)
	for _, pair := range [][2]string{{"d", "e"}, {"d", "f"}, {"f", "e"}} {
		wantError(t, d.Rename(pair[0], pair[1]), fs.ErrExist)
	}
	wantError(t, d.Rmdir("d"), fs.ErrExist)
	wantError(t, d.Rmdir("f"), ErrKind)
	wantError(t, d.Unlink("e"), ErrKind)
	wantError(t, d.Rename("absent", "x"), fs.ErrNotExist)
	wantError(t, d.Unlink("absent"), fs.ErrNotExist)
	wantError(t, d.Unlink(`d\f`), windows.ERROR_INVALID_NAME)
	_, err := d.Sub("f")
	wantError(t, err, ErrKind)
	_, err = d.Open("d", Read)
	wantError(t, err, ErrKind)
	_, err = Open(filepath.Join(path, "absent", "too"))
	wantError(t, err, fs.ErrNotExist)
	wantListing(t, d, "d", "e", "f")
}

func TestOpenDirectoryIsRenamedAndRemoved(t *testing.T) {
	d, path := windowsFolder(t)
	wantError(t, os.Chmod(filepath.Join(path, "d", "f"), 0o444), nil)
	sub, err := d.Sub("d")
	wantError(t, err, nil)
	before, err := sub.Info()
	wantError(t, err, nil)
	wantListing(t, d, "d", "f")
	wantError(t, d.Rename("d", "moved"), nil)
	if after, err := d.Stat("moved"); err != nil || after != before {
		t.Errorf("a rename changed %+v to %+v, %v", before, after, err)
	}
	sub.Close()

	sub, err = d.Sub("moved")
	wantError(t, err, nil)
	wantError(t, sub.Unlink("f"), nil)
	wantError(t, d.Rmdir("moved"), nil)
	sub.Close()
	wantListing(t, d, "f")
}

func TestScenario19OwnerDeletesWhatWeAreReading(t *testing.T) {
	d, path := windowsFolder(t)
	f, err := d.Open("f", Read)
	wantError(t, err, nil)
	wantError(t, os.Rename(filepath.Join(path, "f"), filepath.Join(path, "g")), nil)
	wantError(t, os.Remove(filepath.Join(path, "g")), nil)
	if content, err := f.Content(); err != nil || string(content) != "content" {
		t.Errorf("read %q, %v", content, err)
	}
	f.Close()
	wantListing(t, d, "d")
}

func TestScenario18AnotherHandleIsInUse(t *testing.T) {
	d, path := windowsFolder(t)
	other, err := os.Open(filepath.Join(path, "f")) // without FILE_SHARE_DELETE
	wantError(t, err, nil)
	wantError(t, d.Rename("f", "g"), ErrInUse)
	wantError(t, d.Unlink("f"), ErrInUse)
	wantError(t, other.Close(), nil)
	wantError(t, d.Unlink("f"), nil)
}

func TestGuardOnAFileIsALock(t *testing.T) {
	d, _ := windowsFolder(t)
	sharing := func() Sharing {
		f, err := d.Open("f", Reserve)
		wantError(t, err, nil)
		defer f.Close()
		return f.Sharing
	}
	release, err := d.Guard("f", Reserve, false)
	wantError(t, err, nil)
	_, err = d.Guard("f", Reserve, false)
	wantError(t, err, ErrLocked)
	held := sharing()
	release()
	if held != InUse || sharing() != Reserved {
		t.Errorf("the sharing is %v under the guard and %v after it", held, sharing())
	}
}

func TestGuardedDirectoryCanMove(t *testing.T) {
	d, _ := windowsFolder(t)
	longest := strings.Repeat("n", 255)
	wantError(t, d.Mkdir(longest), nil)
	for _, name := range []string{"d", longest} {
		release, err := d.Guard(name, Reserve, false)
		wantError(t, err, nil)
		_, err = d.Guard(name, Reserve, false)
		wantError(t, err, ErrLocked)
		wantError(t, d.Rename(name, name[:1]+"2"), nil)
		release()
	}
	wantListing(t, d, "d2", "f", "n2")
}

func TestGuardEndsWithItsHolder(t *testing.T) {
	const folderEnv = "LEASEREAP_TEST_GUARDED"
	if path := os.Getenv(folderEnv); path != "" {
		d, err := Open(path)
		wantError(t, err, nil)
		_, err = d.Guard("d", Reserve, false)
		wantError(t, err, nil)
		_, _ = os.Stdout.WriteString("!")
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	d, path := windowsFolder(t)
	holder := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), folderEnv+"="+path)
	stdin, err := holder.StdinPipe()
	wantError(t, err, nil)
	defer stdin.Close()
	stdout, err := holder.StdoutPipe()
	wantError(t, err, nil)
	wantError(t, holder.Start(), nil)
	_, err = stdout.Read(make([]byte, 1))
	wantError(t, err, nil)
	_, err = d.Guard("d", Reserve, false)
	wantError(t, err, ErrLocked)

	wantError(t, holder.Process.Kill(), nil)
	_ = holder.Wait()
	release, err := d.Guard("d", Reserve, false)
	wantError(t, err, nil)
	release()
	wantListing(t, d, "d", "f")
}

func TestReparsePointIsNotFollowed(t *testing.T) {
	d, path := windowsFolder(t)
	target := filepath.Join(path, "d")
	// Unlike a symlink, a junction needs no privilege.
	if out, err := exec.Command("cmd", "/c", "mklink", "/J", filepath.Join(path, "link"), target).CombinedOutput(); err != nil {
		t.Fatalf("mklink: %v: %s", err, out)
	}
	_, err := d.Sub("link")
	wantError(t, err, ErrKind)
	if got, err := d.Readlink("link"); err != nil || got != nativePath(target) {
		t.Errorf("Readlink gives %q, %v", got, err)
	}
	wantError(t, d.Unlink("link"), nil)
	wantListing(t, d, "d", "f")
	_, err = os.Stat(filepath.Join(target, "f"))
	wantError(t, err, nil)
}
