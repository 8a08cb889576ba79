package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases/system"
	"github.com/leasereap/leasereap/watcher"
	"github.com/leasereap/leasereap/watcher/process"
)

// IdleCommand is the hidden command that must call Idle.
const IdleCommand = "__idle"

// Idle is the main function of the child that Run kills. It prints a line when it
// is ready, and returns when its stdin closes, so that it cannot outlive Run.
func Idle() {
	fmt.Println()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func tryBackend(name string) (latency string, err error) {
	w, err := watcher.New(watcher.Options{Backend: name})
	if err != nil {
		return "", err
	}
	defer w.Close()
	// Limit the time too: one trial of polling takes a second, and more would add little.
	var trials []time.Duration
	for began := time.Now(); len(trials) < 9 && time.Since(began) < time.Second/2; {
		took, err := timeExit(w)
		if errors.Is(err, errNoExitReported) {
			return "", fmt.Errorf("%s: %w", name, err)
		} else if err != nil {
			return "but its latency could not be measured (" + err.Error() + ")", nil
		}
		trials = append(trials, took)
	}
	slices.Sort(trials)
	return fmt.Sprintf("%v (median of %d)", trials[len(trials)/2].Round(time.Microsecond), len(trials)), nil
}

var errNoExitReported = errors.New("it did not report the exit of a child of ours")

func timeExit(w watcher.Watcher) (time.Duration, error) {
	self, err := system.Executable()
	if err != nil {
		return 0, err
	}
	child := exec.Command(self, IdleCommand)
	_, inErr := child.StdinPipe()
	ready, outErr := child.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return 0, err
	}
	if err := system.Adapt(child).Start(); err != nil {
		return 0, err
	}
	defer child.Wait() //nolint:errcheck // we kill it
	_, _ = ready.Read(make([]byte, 1))
	id := process.Inspect(child.Process.Pid).Identity
	err = w.Watch(id)
	defer w.Unwatch(id)
	killed := time.Now()
	if err := cmp.Or(err, child.Process.Kill()); err != nil {
		return 0, err
	}
	select {
	case exit := <-w.Exits():
		if exit.Backend != w.Name() {
			return 0, fmt.Errorf("it fell back to %s", exit.Backend)
		}
		return exit.At.Sub(killed), nil
	case <-time.After(10 * time.Second):
		return 0, errNoExitReported
	}
}
