//go:build rig

package programs

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/watcher/process"
)

// withEachGit runs a test with Debian's git and with conda-forge's.
func withEachGit(t *testing.T, test func(t *testing.T)) {
	conda, err := filepath.Abs("../../.cache/agents/conda/bin")
	if err != nil || !rig.Exists(conda+"/git") {
		rig.Lacking(t, "the programs of test/rigs/agents.sh")
	}
	for name, folder := range map[string]string{"Debian": "/usr/bin", "conda-forge": conda} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
			test(t)
		})
	}
}

func TestAgentGitIsCured(t *testing.T) { withEachGit(t, wantGitCured) }

// busyRepository has 2,000 files, so that git starts threads.
func busyRepository(t *testing.T) *repository {
	r := newHeldRepository(t)
	r.sh.Run("git config --global gc.auto 0; cd repo; git checkout -q f; mkdir many; cd many; seq 2000 | xargs touch; git add .; git commit -qm many").Exits(0)
	return r
}

// Half of the operations run one at a time, and must all work. The others run four at a time,
// and fail on each other's locks, as they do without us.
func TestAgentGitOperationsAreUndisturbed(t *testing.T) {
	operations, err := strconv.Atoi(cmp.Or(os.Getenv("GIT_OPERATIONS"), "1000"))
	rig.Must(t, err)
	const round = `n=$(($$ % 100 + 1)); echo $$ >>many/$n; git status -s; git add many/$n; git commit -qm a; echo $$ >>many/$n; git stash -q; git stash pop -q
		git commit -qam b; git checkout -q HEAD~ -- many/$n; git reset -q; git checkout -q .; git diff --stat`
	const perRound = 10
	withEachGit(t, func(t *testing.T) {
		r := newHeldRepository(t)
		r.sh.Run("git config --global gc.auto 0; git config --global maintenance.auto false; cd repo; git rm -qf f; mkdir many; cd many; seq 100 | xargs touch; git add .; git commit -qm many").Exits(0)
		r.watch()
		for range operations / 2 / perRound {
			if out, err := r.sh.Command("set -e; cd repo; " + round).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
		}
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() {
				for range operations / 8 / perRound {
					_ = r.sh.Command("cd repo; " + round).Run()
				}
			})
		}
		workers.Wait()
		if events := r.w.Stop(); len(events) != 2 {
			t.Errorf("want only a start and a stop, got %v", events)
		}
	})
}

// It kills gits at random moments, 20 ms or more after they took the lock.
func TestAgentGitKilledAtRandomIsFreed(t *testing.T) {
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("GIT_KILLS"), "30"))
	rig.Must(t, err)
	withEachGit(t, func(t *testing.T) {
		r, random := busyRepository(t).watch(), rand.New(rand.NewPCG(1, 0))
		r.hook("pre-commit", "sleep 0.1")
		left, freed := 0, 0
		for i := 0; left < kills; i++ {
			r.sh.Run(fmt.Sprintf("cd repo/many; for f in $(seq %d); do echo %d $f >$f; done", []int{1, 300}[i/2%2], i)).Exits(0)
			cmd := r.sh.Command("cd repo; exec git " + []string{"commit -qam next", "add -u"}[i%2])
			cmd.SysProcAttr.Setpgid = true
			git := rig.StartJob(t, cmd)
			for !rig.Exists(r.lock) && process.Inspect(git.Pid).State == process.Running {
				time.Sleep(200 * time.Microsecond)
			}
			time.Sleep(time.Duration(20+random.IntN(40)) * time.Millisecond)
			r.w.Drain()
			var wasLeft bool
			r.w.Frozen(func() {
				_ = unix.Kill(-git.Pid, unix.SIGKILL)
				git.Kill()
				wasLeft = rig.Exists(r.lock)
			})
			if !wasLeft {
				continue
			}
			left++
			rig.Eventually(t, "an event on the lock", func() bool { return r.w.Events().Count("", r.lock) > 0 })
			if r.w.Events().Count(rig.Reclaimed, r.lock) > 0 {
				freed++
			}
			r.sh.Run("find repo/.git -name '*.lock' -delete").Exits(0)
		}
		t.Logf("freed %d of %d", freed, left)
		if freed == 0 {
			t.Error("none was freed")
		}
	})
}
