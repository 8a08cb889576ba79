//go:build unix

package child

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/leasereap/leasereap/leases/system"
)

// groupListener is an idle shell in our process group. The kernel does not say whether
// a signal was sent to us or to the group, but only one for the group reaches the shell
// too. A copy of this program would not do: `pkill leasereap` would reach that as well.
type groupListener struct {
	shell   *exec.Cmd
	asks    io.WriteCloser
	output  *os.File
	answers *bufio.Reader
	heard   []heardSignal
	failed  bool
}

type heardSignal struct {
	os.Signal
	at time.Time
}

// listenerScript prints the number of each signal that it gets, and answers each line of
// input with an empty line. A shell runs pending traps before its next command, so every
// earlier signal is printed before that answer.
const listenerScript = `for n in $signals; do trap "echo $n; hit=1" $n; done; while hit=; read -r line && echo || [ "$hit" ]; do :; done`

// listenToGroup returns nil if there is no shell, as in a minimal container.
func listenToGroup(signals []os.Signal) *groupListener {
	l := &groupListener{shell: exec.Command(shell, "-c", `eval "$script"`, "signal-listener")} // the script is in the environment, to keep it out of ps
	numbers := "signals="
	for _, sig := range signals {
		numbers += " " + strconv.Itoa(int(sig.(syscall.Signal)))
	}
	output, writeEnd, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer writeEnd.Close()
	l.shell.Dir, l.shell.Env, l.shell.Stdout = "/", []string{"script=" + listenerScript, numbers}, writeEnd
	l.asks, err = l.shell.StdinPipe()
	if err != nil || system.Adapt(l.shell).Start() != nil {
		output.Close()
		return nil
	}
	l.output, l.answers = output, bufio.NewReader(output)
	return l
}

// catchUp reads the signals that the shell has received, and reports whether it still answers.
func (l *groupListener) catchUp() bool {
	if l == nil || l.failed {
		return false
	}
	_ = l.output.SetReadDeadline(time.Now().Add(5 * time.Second)) // somebody may have stopped it
	_, err := io.WriteString(l.asks, "\n")
	for err == nil {
		var line string
		line, err = l.answers.ReadString('\n')
		if line == "\n" {
			return true
		}
		number, _ := strconv.Atoi(strings.TrimSpace(line))
		l.heard = append(l.heard, heardSignal{syscall.Signal(number), time.Now()})
	}
	l.failed = true
	return false
}

// take reports whether the shell also received sig, and removes that entry. Entries
// expire after a second: the kernel may merge two signals into one for us but not for
// the shell, and the spare entry must not match a later signal.
func (l *groupListener) take(sig os.Signal) bool {
	l.heard = slices.DeleteFunc(l.heard, func(h heardSignal) bool { return time.Since(h.at) > time.Second })
	i := slices.IndexFunc(l.heard, func(h heardSignal) bool { return h.Signal == sig })
	if i >= 0 {
		l.heard = slices.Delete(l.heard, i, i+1)
	}
	return i >= 0
}

func (l *groupListener) close() {
	if l != nil {
		_ = l.shell.Process.Kill()
		_ = l.shell.Wait()
		l.output.Close()
	}
}
