package plain

import (
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// eachWrapper runs test on hold and on run.
func eachWrapper(t *testing.T, test func(t *testing.T, cli *rig.CLI, line []string)) {
	t.Helper()
	for _, verb := range []string{"hold", "run"} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			cli, dir, path := suite.NewLeasePath(t)
			test(t, cli, []string{verb, map[string]string{"hold": path, "run": dir.Path}[verb]})
			dir.HoldsOnly()
		})
	}
}

func TestWrappersPassOnSignals(t *testing.T) {
	t.Parallel()
	eachWrapper(t, func(t *testing.T, cli *rig.CLI, line []string) {
		job := cli.Start(suite.Around(line, "trap", "say=up", "stay", "exit=7")...)
		job.Line()
		for _, sig := range suite.Trapped {
			if signal.Ignored(sig) { // As under nohup, and it stays so for the wrapper.
				continue
			}
			rig.Must(t, job.Signal(sig))
			if got := job.Line(); got != sig.String() {
				t.Errorf("sent %v, and the command got %s", sig, got)
			}
		}
		job.End().Exits(7)

		job = cli.Start(suite.Around(line, "say=up", "stay")...)
		job.Line()
		rig.Must(t, job.Signal(unix.SIGTERM))
		job.Wait().EndsBy(unix.SIGTERM)
	})
}

func TestWrappersKeepTheProcessGroupAndDescriptors(t *testing.T) {
	t.Parallel()
	eachWrapper(t, func(t *testing.T, cli *rig.CLI, line []string) {
		file, err := os.Create(cli.Path("log"))
		rig.Must(t, err)
		defer file.Close()
		cmd := cli.Command(suite.Around(line, "group", "write-to=3", "write-to=4", "write-to=10")...)
		cmd.ExtraFiles = []*os.File{0: file, 1: file, 7: file}
		r := rig.StartJob(t, cmd).Wait().Exits(0)
		written, err := os.ReadFile(file.Name())
		if r.Stdout != fmt.Sprintln(unix.Getpgrp()) || string(written) != "3410" {
			t.Errorf("our group is %d; the command's is %q, and it wrote %q (%v)", unix.Getpgrp(), r.Stdout, written, err)
		}
	})
}

func TestWaitersSleepInTheKernel(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"hold", "acquire"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			cli, dir, path := suite.NewLeasePath(t)
			if kind == "hold" {
				suite.StartHolder(t, cli, path)
			} else {
				cli.Run("acquire", path).Exits(0)
			}
			waiter := suite.StartWaiter(t, cli, path, "say=in")
			pids := append(suite.ChildrenOf(waiter.Pid), waiter.Pid, cli.Start("wait", path).Pid)
			switches := func() (total int) {
				for _, pid := range pids {
					total += rig.ContextSwitches(t, pid)
				}
				return total
			}
			for _, pid := range pids { // A process that has not run yet has no count.
				rig.Eventually(t, "a first sleep", func() bool { return strings.Contains(suite.SignalState(t, pid)[0], "sleeping") })
			}
			rig.Eventually(t, "a second with no context switch", func() bool {
				before := switches()
				time.Sleep(time.Second)
				return switches() == before
			})
			rig.Must(t, waiter.Signal(unix.SIGTERM))
			suite.WantOutput(t, waiter.Wait().EndsBy(unix.SIGTERM), "", "")
			if names := dir.Names(); len(names) != 1 {
				t.Errorf("the folder holds %q", names)
			}
		})
	}
}

func TestHoldOutlivesItsWrapperWithNoDescriptor(t *testing.T) {
	t.Parallel()
	cli, _, path := suite.NewLeasePath(t)
	h := suite.StartHolder(t, cli, path, "drop-inherited")
	suite.WantHeldWhileCommandRuns(t, cli, path, h.Kill, h.CloseStdin)
}

func TestHoldReleasesDespiteABackgroundChild(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	job := cli.Start(suite.Holding(path, "detach")...)
	job.Line()
	job.Wait().Exits(0)
	dir.HoldsOnly()
	cli.Run(suite.Holding(path)...).Exits(0)
}

func TestWaiterNoticesTheRemovalOfALeaseWithALiveOwnerAndAFreeLock(t *testing.T) {
	t.Parallel()
	cli, _, path := suite.NewLeasePath(t)
	putEditedLease(t, cli, path, rig.StartOwner(t), withKernelLock...)
	cli.Run(suite.Holding(path)...).Exits(suite.ExitBusy)
	waiter := cli.Start(suite.Awaiting(path)...)
	time.Sleep(200 * time.Millisecond) // for it to begin its wait
	rig.Must(t, os.Rename(path, cli.Path("removed")))
	waiter.Wait().Exits(0)
}

func TestHoldServesWaitersInTurnAndPassesAStoppedOne(t *testing.T) {
	t.Parallel()
	cli, dir := rig.NewCLI(t), rig.NewFolder(t)
	hold := func(script string) *rig.Job {
		return cli.Start("hold", "--wait", "1m", dir.Path+"/job", "--", "sh", "-c", script)
	}
	holder := hold("echo up; exec cat")
	holder.Line()
	awaitedFile := func(waiter *rig.Job) string {
		locks, _ := os.ReadFile("/proc/locks")
		if found := regexp.MustCompile(fmt.Sprintf(`-> FLOCK +ADVISORY +READ +%d (\S+)`, waiter.Pid)).FindSubmatch(locks); found != nil {
			return string(found[1])
		}
		return ""
	}
	var waiters []*rig.Job
	var awaited [5]string
	for i := range awaited {
		waiters = append(waiters, hold(fmt.Sprint("echo ", i, " >>order")))
		rig.Eventually(t, "it to wait for a lock", func() bool {
			awaited[i] = awaitedFile(waiters[i])
			return awaited[i] != ""
		})
	}
	waiters[1].Kill()
	rig.Eventually(t, "the next to take its place", func() bool { return awaitedFile(waiters[2]) == awaited[1] })
	rig.Must(t, waiters[3].Signal(syscall.SIGSTOP))
	rig.Eventually(t, "it to stop", func() bool { return awaitedFile(waiters[3]) == "" })
	holder.End().Exits(0)
	for _, i := range []int{0, 2, 4} {
		waiters[i].Wait().Exits(0)
	}
	rig.Must(t, waiters[3].Signal(syscall.SIGCONT))
	waiters[3].Wait().Exits(0)
	order, err := os.ReadFile(cli.Path("order"))
	if got := strings.Fields(string(order)); err != nil || slices.Index(got, "0") > slices.Index(got, "2") || len(got) != 4 || got[3] != "3" {
		t.Errorf("they ran in the order %q: %v", got, err)
	}
}
