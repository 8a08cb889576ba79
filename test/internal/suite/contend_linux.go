package suite

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

func init() {
	HelperSteps["count"] = count
	HelperSteps["contention"] = func(spec string) error {
		var b contention
		if err := json.Unmarshal([]byte(spec), &b); err != nil {
			return err
		}
		return b.run()
	}
}

// count adds one to a counter in a way that is safe only under a lock, between
// two lines in a journal. A command that is killed writes no more, so unlike a
// lock of its own, the journal cannot take a dying process for a second holder.
func count(dir string) error {
	journal, err := os.OpenFile(filepath.Join(dir, "journal"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	counter, err := os.OpenFile(filepath.Join(dir, "counter"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	name, n := rand.Text(), 0
	_, entered := fmt.Fprintln(journal, "enter", name)
	_, _ = fmt.Fscan(counter, &n) // It starts empty.
	time.Sleep(15 * time.Millisecond)
	_, counted := counter.WriteAt(fmt.Append(nil, n+1), 0)
	_, left := fmt.Fprintln(journal, "leave", name)
	return errors.Join(entered, counted, left)
}

// contention has each contender try until it has counted once, while processes are
// killed at random. It runs in a helper, so that it can be in a container.
type contention struct {
	Binary, Lease, Work string
	Contenders          int
	Seed                uint64

	mu      sync.Mutex
	running []int // each contender's hold, and last the sidecar: 0, or a pid not yet reaped
}

// play runs leasereap in a process group of its own, and reports whether it was killed.
func (b *contention) play(slot int, args []string) (killed bool, err error) {
	cmd := exec.Command(b.Binary, args...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}
	if err := cmd.Start(); err != nil {
		return false, err
	}
	note := func(pid int) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.running[slot] = pid
	}
	note(cmd.Process.Pid)
	for errors.Is(unix.Waitid(unix.P_PID, cmd.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	note(0)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != -1 {
		return false, err
	}
	return true, nil
}

// killOne kills a victim, alone or with its command, and says what it was.
func (b *contention) killOne(random *mathrand.Rand) string {
	var record struct{ PID int }
	text, _ := os.ReadFile(filepath.Join(b.Lease, "owner.json"))
	_ = json.Unmarshal(text, &record) // There may be no holder just now.
	kind := []string{"holder", "holder", "waiter", "waiter", "sidecar"}[random.IntN(5)]
	sign, first := 1-2*random.IntN(2), random.IntN(len(b.running))
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range b.running {
		slot := (first + i) % len(b.running)
		pid, is := b.running[slot], "waiter"
		if slot == b.Contenders {
			is = "sidecar"
		} else if pid == record.PID {
			is = "holder"
		}
		if pid != 0 && is == kind && unix.Kill(sign*pid, unix.SIGKILL) == nil {
			return kind
		}
	}
	return ""
}

func (b *contention) run() error {
	b.running = make([]int, b.Contenders+1)
	ended := make(chan error)
	for slot := range b.running {
		args := Awaiting(b.Lease, "count="+b.Work)
		if slot == b.Contenders {
			args = []string{"watch", filepath.Dir(b.Lease)}
		}
		go func() {
			for {
				if killed, err := b.play(slot, args); !killed {
					ended <- err
					return
				}
			}
		}()
	}
	random := mathrand.New(mathrand.NewPCG(b.Seed, 0))
	// The kills are bounded, so that a slow machine gets to the end too.
	for left, kills := b.Contenders, b.Contenders; left > 0; {
		select {
		case err := <-ended:
			left--
			if err != nil {
				return err
			}
		case <-time.After(time.Duration(random.IntN(30)) * time.Millisecond):
			// Until somebody has counted, there are only starting processes to kill.
			if kills == 0 || !rig.Exists(filepath.Join(b.Work, "counter")) {
				continue
			}
			if kind := b.killOne(random); kind != "" {
				kills--
				fmt.Println(kind)
			}
		}
	}
	return nil
}

// WantOneHolderAtATime has contenders from each place take one lease, and kills them at random.
func WantOneHolderAtATime(t *testing.T, places ...*rig.CLI) {
	t.Helper()
	const contenders = 50
	cli, _, path := NewLeasePath(t)
	var jobs []*rig.Job
	for i, place := range places {
		spec, err := json.Marshal(&contention{
			Binary: rig.Binary(t), Lease: path, Work: cli.Home, Contenders: contenders / len(places), Seed: uint64(i + 1),
		})
		rig.Must(t, err)
		place.Program = HelperCommand()
		jobs = append(jobs, place.Start("contention="+string(spec)))
	}
	var killed string
	for _, job := range jobs {
		r := job.Wait().Exits(0)
		killed += r.Stdout
		if r.Stderr != "" {
			t.Errorf("stderr: %s", r.Stderr)
		}
	}
	WantText(t, killed, "holder", "waiter", "sidecar")
	cli.Run(Awaiting(path, "count="+cli.Home)...).Exits(0)

	journal, err := os.ReadFile(cli.Path("journal"))
	rig.Must(t, err)
	previous, entered, left := "", 0, 0
	for line := range strings.Lines(string(journal)) {
		if name, leaves := strings.CutPrefix(line, "leave"); !leaves {
			entered++
		} else if previous != "enter"+name {
			t.Fatalf("two holders at once: %q follows %q", line, previous)
		} else {
			left++
		}
		previous = line
	}
	text, err := os.ReadFile(cli.Path("counter"))
	rig.Must(t, err)
	if n, _ := strconv.Atoi(string(text)); left <= contenders || n < left || n > entered {
		t.Errorf("the counter is %q after %d commands began and %d ended", text, entered, left)
	}
	t.Logf("%d commands began and %d ended; killed %d holders, %d waiters and %d sidecars", entered, left,
		strings.Count(killed, "holder"), strings.Count(killed, "waiter"), strings.Count(killed, "sidecar"))
}
