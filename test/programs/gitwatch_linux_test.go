package programs

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
	"github.com/leasereap/leasereap/watcher/process"
)

// These tests have a bare watch beside real git. The numbers in their names are those of the
// table in docs/internals/ownerless.md.

const noOwner = "lease-unknown no-owner"

// repository is "repo" and its linked worktree "tree". While the file "hold" exists, a filter
// keeps any git that reads or writes the file f waiting, with its index.lock open.
type repository struct {
	t       *testing.T
	cli, sh *rig.CLI
	lock    string
	w       *rig.Watch
}

func newHeldRepository(t *testing.T) *repository {
	t.Helper()
	cli, sh := withGit(t)
	cli.Backend = "pidfd"
	suite.Put(t, cli.Path("filter"), `if [ -e ~/hold ]; then touch ~/held; while [ -e ~/hold ]; do sleep 0.01; done; fi; exec cat`)
	sh.Run(`git config --global filter.hold.clean 'sh ~/filter'; git config --global filter.hold.smudge 'sh ~/filter'
		echo 'f filter=hold' >attributes; git config --global core.attributesFile ~/attributes; ` + newRepository).Exits(0)
	t.Cleanup(func() { _ = os.Remove(cli.Path("hold")) })
	return &repository{t: t, cli: cli, sh: sh, lock: cli.Path("repo/.git/index.lock")}
}

// watch starts a bare watch in the home folder. It finds the repository by a shell that works there.
func (r *repository) watch(flags ...string) *repository {
	r.t.Helper()
	r.sh.Start("cd repo; echo up; exec cat").Line()
	r.w = r.cli.Watch(flags...)
	return r
}

// hold starts a script, and returns once the filter holds its git up.
func (r *repository) hold(script string) *rig.Job {
	r.t.Helper()
	_ = os.Remove(r.cli.Path("held"))
	suite.Put(r.t, r.cli.Path("hold"), "")
	job := r.sh.Start(script)
	rig.Eventually(r.t, "git to reach the filter", func() bool { return rig.Exists(r.cli.Path("held")) })
	return job
}

func (r *repository) release() { rig.Must(r.t, os.Remove(r.cli.Path("hold"))) }

// catch is hold for a script that ends in git, and also waits until the sidecar knows that git.
func (r *repository) catch(script string) *rig.Job {
	r.t.Helper()
	job := r.hold(script)
	suite.AwaitPinned(r.t, r.w, job.Pid)
	return job
}

func (r *repository) hook(name, script string) {
	r.t.Helper()
	rig.Must(r.t, os.Chmod(suite.Put(r.t, r.cli.Path("repo/.git/hooks/"+name), "#!/bin/sh\n"+script), 0o755))
}

// wantFreed also shows that git works again.
func (r *repository) wantFreed(maker int) {
	r.t.Helper()
	if e := r.w.Expect(rig.Reclaimed, r.lock); e.Process.PID != maker || e.Lease.KnownBy != "open-lock" || e.Lease.Source != "git-locks" {
		r.t.Errorf("want the maker %d, and how it was known, got %v", maker, e)
	}
	r.sh.Run("cd repo; git commit -qnam next").Exits(0)
}

// wantStays has the sidecar free the lock of the other worktree first, which shows that it has had time.
func (r *repository) wantStays() {
	r.t.Helper()
	other := r.cli.Path("repo/.git/worktrees/tree/index.lock")
	wasHeld, before := rig.Exists(r.cli.Path("hold")), r.w.Events().Count(rig.Reclaimed, other)
	r.catch("cd tree; echo 3 >>f; exec git add f").Kill()
	if !wasHeld {
		r.release()
	}
	rig.Eventually(r.t, "the other lock to go", func() bool { return r.w.Events().Count(rig.Reclaimed, other) > before })
	if r.w.Events().Count(rig.Reclaimed, r.lock) > 0 || !rig.Exists(r.lock) {
		r.t.Fatal("the lock was removed")
	}
}

// wantStaysUnknown waits for the one report of a lock whose maker is not known.
func (r *repository) wantStaysUnknown() {
	r.t.Helper()
	r.w.Expect(rig.Unknown, r.lock)
	suite.WantStory(r.t, r.w.Stop(), r.lock, noOwner)
	suite.WantKept(r.t, r.lock)
}

// killAll ends a script's processes as a tool's timeout does.
func killAll(job *rig.Job) {
	for _, pid := range append([]int{job.Pid}, process.Descendants(job.Pid)...) {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
	job.Kill()
}

func TestGitIsCured(t *testing.T) { wantGitCured(t) }

// wantGitCured kills each command twice: as a control, and then beside leasereap.
func wantGitCured(t *testing.T) {
	const topic = "git checkout -qb topic; git commit -qam 2; git checkout -q main; echo 1 >g; git add g; git commit -qm g; "
	for name, c := range map[string]struct{ setup, command string }{
		"add":      {"", "add f"},
		"commit":   {"", "commit -qam 2"},
		"stash":    {"", "stash -q"},
		"checkout": {topic, "checkout -q topic"},
		"rebase":   {topic, "rebase -q topic"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, watched := range []bool{false, true} {
				r := newHeldRepository(t)
				// git does not trust the time of a file that is as new as its index, and would filter it too soon.
				r.sh.Run("cd repo; " + c.setup + "touch -d '1 minute ago' f; git status -s").Exits(0)
				if watched {
					r.watch()
				}
				job := r.hold("cd repo; exec git " + c.command)
				if watched {
					suite.AwaitPinned(t, r.w, job.Pid)
				}
				killAll(job)
				r.release()
				if watched {
					r.w.Expect(rig.Reclaimed, r.lock)
					r.sh.Run("cd repo; git add -A").Exits(0)
				} else {
					suite.WantText(t, r.sh.Run("cd repo; git add -A").Exits(128).Stderr, "index.lock")
				}
			}
		})
	}
}

func TestGit01And02AnEditorKeepsTheLock(t *testing.T) {
	r := newHeldRepository(t).watch()
	git := r.catch("cd repo; exec git commit -qa")
	r.release()
	git.Line()
	r.wantStays()
	git.Kill()
	r.wantStays()
	suite.WantText(t, suite.Free(r.cli, "--yes", r.lock).Exits(1).Stderr, "may own it")
	git.CloseStdin()
	r.wantFreed(git.Pid)
}

func TestGit03AHookWithNoIndexKeepsNothing(t *testing.T) {
	r := newHeldRepository(t).watch()
	r.hook("pre-commit", `exec env -i sh -c 'echo up; read line' >&7 <&8`)
	git := r.catch("cd repo; exec git commit -qam 2 7>&1 8<&0")
	r.release()
	git.Line()
	git.Kill()
	r.wantFreed(git.Pid)
}

func TestGit04AHooksDaemonKeepsTheLock(t *testing.T) {
	r := newHeldRepository(t).watch()
	r.hook("pre-commit", `setsid sh -c 'echo up; read line' >&7 <&8 & sleep 0.1; kill -9 $PPID`)
	git := r.catch("cd repo; exec git commit -qam 2 7>&1 8<&0")
	r.release()
	git.Line()
	git.Wait()
	r.wantStays()
	git.CloseStdin()
	r.wantFreed(git.Pid)
}

func TestGit05ALockThatAHookReplacedStays(t *testing.T) {
	r := newHeldRepository(t).watch()
	r.hook("pre-commit", `echo new >g; git add g; kill -9 $PPID`)
	git := r.catch("cd repo; exec git commit -qam 2")
	r.release()
	git.Wait()
	r.wantStaysUnknown()
}

func TestGit06And11AStoppedGitKeepsItsLockThoughItIsRead(t *testing.T) {
	r := newHeldRepository(t).watch()
	git := r.catch("cd repo; exec git add f")
	rig.Must(t, git.Signal(unix.SIGSTOP))
	_, err := os.ReadFile(r.lock)
	rig.Must(t, err)
	r.wantStays()
	r.release()
	rig.Must(t, git.Signal(unix.SIGCONT))
	git.Wait().Exits(0)
	suite.WantStory(t, r.w.Stop(), r.lock)
}

// git starts threads to look at the files of a large repository.
func TestGit07AThreadIsNoMaker(t *testing.T) {
	r := newHeldRepository(t)
	r.sh.Run("cd repo; mkdir many; cd many; seq 2000 | xargs touch; git add .; git commit -qm many").Exits(0)
	r.watch()
	r.sh.Run("cd repo; set -e; for i in $(seq 20); do echo $i >many/$i; git add -u; git commit -qam $i; done").Exits(0)
	suite.WantStory(t, r.w.Stop(), r.lock)
}

func TestGit08To10And20ALockThatNoGitMadeStays(t *testing.T) {
	for name, script := range map[string]string{
		"touch":       "touch .git/index.lock",
		"noclobber":   "set -C; : >.git/index.lock",
		"git's flags": `exec perl -MFcntl -e 'sysopen(F, ".git/index.lock", O_RDWR|O_CREAT|O_EXCL); select(undef, undef, undef, 0.2)'`,
		"write-only":  "exec 9>.git/index.lock; sleep 0.2",
		"a dead pid":  "echo pid $$ >.git/index~pid.lock; touch .git/index.lock",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel() // they have no git at work, but for the one that sets them up
			r := newHeldRepository(t).watch()
			r.sh.Run("cd repo; " + script).Exits(0)
			r.wantStaysUnknown()
		})
	}
}

func TestGit12AReaderDelaysTheRemoval(t *testing.T) {
	r := newHeldRepository(t).watch()
	git := r.catch("cd repo; exec git add f")
	reader, err := os.Open(r.lock)
	rig.Must(t, err)
	killAll(git)
	r.release()
	r.wantStays()
	rig.Must(t, reader.Close())
	r.wantFreed(git.Pid)
}

func TestGit13And14ASuccessorsLockStays(t *testing.T) {
	r := newHeldRepository(t).watch()
	git := r.catch("cd repo; exec git add f")
	before, err := os.Stat(r.lock)
	rig.Must(t, err)
	r.w.Frozen(func() {
		killAll(git)
		rig.Must(t, os.Remove(r.lock))
		rig.Must(t, os.Chtimes(suite.Put(t, r.lock, ""), before.ModTime(), before.ModTime()))
	})
	r.wantStaysUnknown()
}

func TestGit15ALockThatWasClosedBeforeWeStartedStays(t *testing.T) {
	r := newHeldRepository(t)
	git := r.sh.Start("cd repo; exec git commit -qa")
	git.Line()
	r.watch()
	killAll(git)
	r.wantStaysUnknown()
}

func TestGit16AGitInAContainerBelowUs(t *testing.T) {
	r := newHeldRepository(t).watch()
	inside := *r
	inside.sh = new(*r.sh)
	inside.sh.Sandbox = rig.Sandbox{Container: true}
	git := inside.catch("cd repo; exec git add f")
	git.Kill()
	r.release()
	r.wantFreed(git.Pid)
}

func TestGit17AGitThatWeCannotSee(t *testing.T) {
	for name, sandbox := range map[string]rig.Sandbox{"outside": {Container: true}, "another user's": {UID: rig.User}} {
		t.Run(name, func(t *testing.T) {
			r := newHeldRepository(t)
			r.sh.Run("chmod -R a+rwX .").Exits(0)
			r.cli.Sandbox = sandbox
			r.w = r.cli.Watch("git-locks=repo")
			killAll(r.hold("cd repo; exec git add f"))
			r.w.Expect(rig.Unknown, r.lock)
			suite.WantKept(t, r.lock)
		})
	}
}

func TestGit19WorktreesAndSubmodules(t *testing.T) {
	r := newHeldRepository(t).watch()
	r.sh.Run(`git init -q lib; (cd lib; echo 1 >f; git add f; git commit -qm 1); cd repo; git worktree add -q ../later
		git -c protocol.file.allow=always submodule add -q ../lib deps/lib; cd deps/lib; git -c protocol.file.allow=always submodule add -q ~/lib inner`).Exits(0)
	for tree, gitDir := range map[string]string{
		"tree": "worktrees/tree", "later": "worktrees/later", "repo/deps/lib": "modules/deps/lib", "repo/deps/lib/inner": "modules/deps/lib/modules/inner",
	} {
		killAll(r.catch("cd " + tree + "; echo 3 >f; exec git add f"))
		r.release()
		r.w.Expect(rig.Reclaimed, r.cli.Path("repo/.git/"+gitDir+"/index.lock"))
		r.sh.Run("cd " + tree + "; git add f").Exits(0)
	}
}

func TestGit21AndALockOfAnotherNameStay(t *testing.T) {
	r := newHeldRepository(t).watch()
	others := []string{suite.Backdate(t, suite.Put(t, r.cli.Path("repo/.git/HEAD.lock"), ""), time.Second)}
	git := r.catch("cd repo; exec git add f")
	others = append(others, suite.Put(t, r.cli.Path("repo/.git/objects/maintenance.lock"), ""), suite.Put(t, r.cli.Path("repo/.git/refs/heads/other.lock"), ""))
	killAll(git)
	r.w.Expect(rig.Reclaimed, r.lock)
	r.w.Stop()
	suite.WantKept(t, others...)
}

func TestGitCureIsWhole(t *testing.T) {
	for tree, c := range map[string]struct{ gitDir, branch string }{"repo": {"", "main"}, "tree": {"worktrees/tree/", "tree"}} {
		t.Run(tree, func(t *testing.T) {
			r := newHeldRepository(t).watch()
			r.hook("reference-transaction", `if [ $1 = prepared ] && [ -e ~/crash ]; then rm ~/crash; kill -9 $PPID; fi`)
			suite.Put(t, r.cli.Path("crash"), "")
			index := r.cli.Path("repo/.git/" + c.gitDir + "index.lock")
			git := r.catch("cd " + tree + "; exec git commit -qam 2")
			pidFile := suite.Put(t, r.cli.Path("repo/.git/"+c.gitDir+"index~pid.lock"), fmt.Sprintln("pid", git.Pid))
			r.release()
			git.Wait()
			r.w.Expect(rig.Reclaimed, index)
			r.sh.Run("cd " + tree + "; git commit -qam 2").Exits(0)
			for _, name := range []string{c.gitDir + "HEAD.lock", "refs/heads/" + c.branch + ".lock"} {
				if e := r.w.Expect(rig.Reclaimed, r.cli.Path("repo/.git/"+name)); e.Lease.KnownBy != "index-lock" || e.Process.PID != git.Pid {
					t.Errorf("want it known by the index.lock of %d, got %v", git.Pid, e)
				}
			}
			r.w.Stop()
			if litter := r.sh.Run("find repo/.git -name '*.lock' -o -name '.leasereap-*'").Stdout; litter != "" || rig.Exists(pidFile) {
				t.Errorf("these are left: %s", litter)
			}
		})
	}
}

func TestGitThatLivesKeepsItsRefLocks(t *testing.T) {
	r := newHeldRepository(t).watch()
	git := r.catch("cd repo; exec git add f")
	update := r.sh.Start(`cd repo; { printf 'start\nupdate HEAD HEAD\nprepare\n'; cat; } | git update-ref --stdin`)
	update.Line()
	update.Line()
	killAll(git)
	r.w.Expect(rig.Reclaimed, r.lock)
	suite.WantKept(t, r.cli.Path("repo/.git/HEAD.lock"), r.cli.Path("repo/.git/refs/heads/main.lock"))
	update.End().Exits(0)
}

func TestGitLocksCanBeTurnedOffOrOnlyReported(t *testing.T) {
	r := newHeldRepository(t).watch("--dry-run")
	killAll(r.catch("cd repo; exec git add f"))
	r.w.Expect(rig.Stale, r.lock)
	suite.WantKept(t, r.lock)

	suite.Configure(t, r.cli, `disable = ["git-locks", "socket"]`)
	if listed := r.cli.Run("config", "check").Exits(0).Stdout; strings.Contains(listed, " git-locks ") || strings.Contains(listed, " socket ") {
		t.Errorf("they are still sources:\n%s", listed)
	}
}

func TestGitProjectsAreFoundAndRemembered(t *testing.T) {
	r := newHeldRepository(t)
	shell := r.sh.Start("mkdir tree/sub; cd tree/sub; echo up; exec cat")
	shell.Line()
	r.cli.Watch().Stop()
	shell.End()

	r.w = r.cli.Watch()
	git := r.catch("cd repo; exec git add f")
	killAll(git)
	r.release()
	r.wantFreed(git.Pid)
}

// On Android an app sees only its own processes, has no pidfd, and may not read /data/data.
func TestGitIsCuredAsOnTermux(t *testing.T) {
	rig.Isolate(t, func() {
		r := newHeldRepository(t)
		rig.HidePIDs(t)
		r.cli.Sandbox, r.cli.Backend = rig.Sandbox{UID: rig.User}, "poll"
		r.sh.Sandbox = r.cli.Sandbox
		r.cli.Sandbox.Give(t, r.cli.Home)
		r.watch()
		git := r.hold("cd repo; exec git add f")
		r.w.Expect(rig.Unknown, suite.Put(t, r.cli.Path("repo/.git/config.lock"), "")) // so it has looked at the earlier lock
		killAll(git)
		r.release()
		r.wantFreed(git.Pid)
	})
}
