package suite

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// These tests run on a pty, and ask the same of flock(1) as of hold and run.

// The keys that send signals.
const (
	CtrlC         = "\x03"
	CtrlZ         = "\x1a"
	CtrlBackslash = "\x1c"
)

// PidAfter waits for the number that follows a word. That process is killed when the test ends.
func (term Terminal) PidAfter(word string) *os.Process {
	term.t.Helper()
	var found []string
	rig.Eventually(term.t, word, func() bool {
		found = regexp.MustCompile(word + ` (\d+)\n`).FindStringSubmatch(term.Text())
		return found != nil
	})
	pid, _ := strconv.Atoi(found[1])
	process, err := os.FindProcess(pid)
	rig.Must(term.t, err)
	term.t.Cleanup(func() { _ = process.Kill() })
	return process
}

// Catchable are the signals that end a process by default, and that we can pass on.
func Catchable() (signals []syscall.Signal) {
	except := []syscall.Signal{unix.SIGKILL, unix.SIGSTOP, unix.SIGCHLD, unix.SIGPIPE, unix.SIGIO, unix.SIGURG, unix.SIGPROF, unix.SIGWINCH,
		unix.SIGCONT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, 32, 33, 34}
	for sig := syscall.Signal(1); sig <= 64; sig++ {
		if !slices.Contains(except, sig) && !signal.Ignored(sig) {
			signals = append(signals, sig)
		}
	}
	return signals
}

// Terminal is a command that runs on a pty of its own.
type Terminal struct {
	t        *testing.T
	Cmd      *exec.Cmd
	screen   string // a file with all that it has written
	Closed   chan struct{}
	keyboard *os.File
}

// StartOnTerminal starts a session. The pty is its stdin too, unless it has another.
func StartOnTerminal(t *testing.T, cmd *exec.Cmd) Terminal {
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
	term := Terminal{t, cmd, screen.Name(), make(chan struct{}), master}
	cmd.Stdout, cmd.Stderr = tty, tty
	if cmd.Stdin == nil {
		cmd.Stdin = tty
	}
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &unix.SysProcAttr{})
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty, cmd.SysProcAttr.Ctty = true, true, 1
	rig.Must(t, term.Cmd.Start())
	go func() {
		defer close(term.Closed)
		defer master.Close()
		defer screen.Close()
		_, _ = io.Copy(screen, master) // It ends with EIO.
	}()
	t.Cleanup(func() {
		_ = term.Cmd.Process.Kill()
		_ = term.Cmd.Wait()
		if t.Failed() {
			t.Logf("the terminal shows %q", term.Text())
		}
	})
	return term
}

// Text is all that the terminal has shown.
func (term Terminal) Text() string {
	text, _ := os.ReadFile(term.screen)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// Await waits until the terminal has shown the text.
func (term Terminal) Await(part string) {
	term.t.Helper()
	rig.Eventually(term.t, part, func() bool { return strings.Contains(term.Text(), part) })
}

// Press types on the terminal.
func (term Terminal) Press(keys string) {
	term.t.Helper()
	_, err := term.keyboard.WriteString(keys)
	rig.Must(term.t, err)
}

// Wait returns how the command ended.
func (term Terminal) Wait() syscall.WaitStatus {
	overdue := time.AfterFunc(time.Minute, func() { _ = term.Cmd.Process.Kill() })
	defer overdue.Stop()
	_ = term.Cmd.Wait()
	return term.Cmd.ProcessState.Sys().(syscall.WaitStatus)
}

// End waits for a clean exit, and returns all the output.
func (term Terminal) End() string {
	term.t.Helper()
	if status := term.Wait(); status != 0 {
		term.t.Fatalf("its wait status is %#x", status)
	}
	<-term.Closed
	return term.Text()
}
