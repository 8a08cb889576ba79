package test

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

var colourCode = regexp.MustCompile("\x1b\\[\\d+m")

// terminal is a command that runs on a pty of its own.
type terminal struct {
	t        *testing.T
	cmd      *exec.Cmd
	screen   string // a file with all that it has written
	closed   chan struct{}
	keyboard *os.File
}

func onTerminal(t *testing.T, cli *rig.CLI, args ...string) terminal {
	t.Helper()
	return startOnTerminal(t, cli.Command(judged(cli, args[0], args[1:]...)...))
}

// startOnTerminal starts a session. The pty is its stdin too, unless it has another.
func startOnTerminal(t *testing.T, cmd *exec.Cmd) terminal {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		rig.Lacking(t, fmt.Sprintf("a pty (%v)", err))
	}
	master := os.NewFile(uintptr(fd), "ptmx")
	rig.Must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	rig.Must(t, err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	rig.Must(t, err)
	defer tty.Close()
	screen, err := os.Create(filepath.Join(rig.TempDir(t), "screen"))
	rig.Must(t, err)
	term := terminal{t, cmd, screen.Name(), make(chan struct{}), master}
	cmd.Stdout, cmd.Stderr = tty, tty
	if cmd.Stdin == nil {
		cmd.Stdin = tty
	}
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &unix.SysProcAttr{})
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty, cmd.SysProcAttr.Ctty = true, true, 1
	rig.Must(t, term.cmd.Start())
	go func() {
		defer close(term.closed)
		defer master.Close()
		defer screen.Close()
		_, _ = io.Copy(screen, master) // It ends with EIO.
	}()
	t.Cleanup(func() {
		_ = term.cmd.Process.Kill()
		_ = term.cmd.Wait()
		if t.Failed() {
			t.Logf("the terminal shows %q", term.text())
		}
	})
	return term
}

func (term terminal) text() string {
	text, _ := os.ReadFile(term.screen)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func (term terminal) await(part string) {
	term.t.Helper()
	rig.Eventually(term.t, part, func() bool { return strings.Contains(term.text(), part) })
}

func (term terminal) press(keys string) {
	term.t.Helper()
	_, err := term.keyboard.WriteString(keys)
	rig.Must(term.t, err)
}

// wait returns how the command ended.
func (term terminal) wait() syscall.WaitStatus {
	overdue := time.AfterFunc(time.Minute, func() { _ = term.cmd.Process.Kill() })
	defer overdue.Stop()
	_ = term.cmd.Wait()
	return term.cmd.ProcessState.Sys().(syscall.WaitStatus)
}

// end waits for a clean exit, and returns all the output.
func (term terminal) end() string {
	term.t.Helper()
	if status := term.wait(); status != 0 {
		term.t.Fatalf("its wait status is %#x", status)
	}
	<-term.closed
	return term.text()
}

func TestWatchOnATerminal(t *testing.T) {
	t.Parallel()
	dir, cli, owner := rig.NewFolder(t), rig.NewCLI(t), rig.StartOwner(t)
	rig.Must(t, os.Rename(dir.Take("session", owner.Identity).Path, filepath.Join(dir.Path, "a\x1b[2J\n\u009b\u202eb.lock")))
	term := onTerminal(t, cli, "watch", dir.Path)
	term.await("watching 1 record ")
	owner.Kill()
	term.await("reclaimed")
	rig.Must(t, term.cmd.Process.Signal(os.Interrupt))
	text := colourCode.ReplaceAllString(term.end(), "")
	wantText(t, text, dir.Path, `a\x1b[2J\n\u009b\u202eb.lock`, fmt.Sprint("owner ", owner.PID))
	if !regexp.MustCompile(`^(\d\d:\d\d:\d\d [ -zµ]+\n){3}$`).MatchString(text) {
		t.Error("want three lines of plain text, each after the time")
	}
}

func TestWatchSaysThatItFoundNothing(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	missing := home(cli, "missing")
	onTerminal(t, cli, "watch", missing).await("found nothing to watch yet; waiting for " + missing)
}

func TestColour(t *testing.T) {
	t.Parallel()
	dir, cli := rig.NewFolder(t), rig.NewCLI(t)
	dir.Take("session", rig.DeadOwner(t))
	for setting, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		cli.Env = []string{setting}
		for _, line := range [][]string{{"status", dir.Path}, {"sweep", "--dry-run", dir.Path}} {
			if text := onTerminal(t, cli, line...).end(); strings.Contains(text, "\x1b") != want {
				t.Errorf("with %s, %s wrote %q", setting, line[0], text)
			}
		}
	}
}

func TestLongSweepShowsProgress(t *testing.T) {
	t.Parallel()
	dir := rig.NewFolder(t)
	guard := takeMany(dir, 3, rig.DeadOwner(t))[0].GuardPath()
	rig.Must(t, os.Mkdir(guard, 0o700))
	term := onTerminal(t, rig.NewCLI(t), "sweep", dir.Path)
	rig.Eventually(t, "a progress line", func() bool {
		rig.Must(t, os.Chtimes(guard, time.Now(), time.Now())) // as its holder would
		return strings.Contains(term.text(), "\rsweeping: 2 reclaimed")
	})
	rig.Must(t, os.Remove(guard))
	if text := term.end(); !strings.HasSuffix(text, "3 reclaimed, 0 left in place\n") || regexp.MustCompile(`sweeping: \d+ reclaimed, \d+ left in place[^\r]`).MatchString(text) {
		t.Error("want the progress line wiped before other output, and a summary at the end")
	}
	dir.HoldsOnly()
}

func TestStatusOnATerminal(t *testing.T) {
	t.Parallel()
	dir, then := rig.NewFolder(t), time.Now().Add(-73*time.Hour-time.Minute)
	takeMany(dir, 2, rig.StartOwner(t).Identity)
	dir.Publish("old", rig.Record(rig.DeadOwner(t), then)).Backdate(then)
	dir.Publish("torn", []byte("{")).Backdate(then)
	text := colourCode.ReplaceAllString(onTerminal(t, rig.NewCLI(t), "status", dir.Path).end(), "")
	table, summary, _ := strings.Cut(text, "\n\n")
	wantText(t, summary, "2 alive, 1 dead, 1 unknown")
	wantText(t, table, " AGE ", " 3d01h ")
	columns := func(line string) (starts []int) {
		for _, span := range regexp.MustCompile(`\S+`).FindAllStringIndex(line, -1) {
			starts = append(starts, span[0])
		}
		return starts
	}
	rows := strings.Split(table, "\n")
	if len(rows) != 5 || slices.ContainsFunc(rows, func(row string) bool { return !slices.Equal(columns(row), columns(rows[0])) }) {
		t.Errorf("want four rows aligned under a header:\n%s", table)
	}
}
