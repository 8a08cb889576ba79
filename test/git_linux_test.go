package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// No test that runs git is parallel: a git whose repository we cannot tell, such as the one that
// `git worktree add` starts, may own the locks of every repository.

// withGit returns a shell in which git can commit. Its editor says "editing", and waits for stdin to end.
func withGit(t *testing.T) (cli, sh *rig.CLI) {
	t.Helper()
	rig.Need(t, "git")
	cli = rig.NewCLI(t)
	put(t, home(cli, ".gitconfig"), "[user]\nname = test\nemail = test@example.org\n[init]\ndefaultBranch = main\n")
	cli.Env = []string{"GIT_CONFIG_NOSYSTEM=1", `GIT_EDITOR=f() { echo editing; read line; echo message >"$1"; }; f`}
	return cli, shellOf(cli)
}

// newRepository makes "repo" and its linked worktree "tree", each with a change to commit.
const newRepository = `git init -q repo; cd repo; echo 1 >f; git add f; git commit -qm 1; git worktree add -q ../tree; echo 2 | tee f >../tree/f; cd ..`

// killCommit leaves the index.lock of a working tree, and shows that git is blocked.
func killCommit(t *testing.T, sh *rig.CLI, tree string) {
	t.Helper()
	job := sh.Start("cd " + tree + " && exec git commit -qa")
	job.Line()
	job.Kill()
	job.CloseStdin()
	wantText(t, sh.Run("cd "+tree+"; git commit -qam 2").Exits(128).Stderr, "index.lock")
}

func TestFreeFollowsADotGitFile(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run(newRepository).Exits(0)
	killCommit(t, sh, "tree")
	wantFreedByUser(t, free(cli, "--yes", "tree/.git/index.lock"), home(cli, "repo/.git/worktrees/tree/index.lock"), "git")
	sh.Run("cd tree; git commit -qam 2").Exits(0)
}

func TestWhichGitsMayOwnALock(t *testing.T) {
	const pager = ` -c core.pager='echo up; read line <&8' --paginate`
	for name, c := range map[string]struct {
		script string
		mayOwn bool
	}{
		"log":                         {"cd repo; exec git" + pager + " log", false},
		"log in another worktree":     {"cd tree; exec git" + pager + " log", false},
		"diff":                        {"cd repo; exec git" + pager + " diff", true},
		"diff in another worktree":    {"cd tree; exec git" + pager + " diff", false},
		"in no repository, elsewhere": {"mkdir a; cd a; echo 1 >x; exec git" + pager + " diff --no-index x /dev/null", false},
		"in no repository, above":     {"echo 1 >x; exec git" + pager + " diff --no-index x /dev/null", true},
		"diff of another index":       {"cd repo; cp .git/index ../other; GIT_INDEX_FILE=$HOME/other exec git" + pager + " diff", false},
	} {
		t.Run(name, func(t *testing.T) {
			cli, sh := withGit(t)
			sh.Run(newRepository).Exits(0)
			// git pages only on a terminal.
			term := startOnTerminal(t, sh.Command("mkfifo fifo; exec 8<>fifo; "+c.script))
			term.await("up")
			lock := put(t, home(cli, "repo/.git/index.lock"), "")
			if free(cli, "--yes", lock); rig.Exists(lock) != c.mayOwn {
				t.Errorf("the lock was kept: %v, want %v", !c.mayOwn, c.mayOwn)
			}
			rig.Must(t, os.WriteFile(home(cli, "fifo"), []byte("\n"), 0))
		})
	}
}

func TestAnotherUsersGitOwnsNothing(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run(newRepository).Exits(0)
	other := *sh
	other.Sandbox = rig.Sandbox{UID: rig.OtherUser}
	other.Start("cd /; exec git -c 'alias.idle=!echo up; cat' idle").Line()

	// We may not see which repository that git works in.
	cli.Sandbox = rig.Sandbox{UID: rig.User}
	lock := put(t, home(cli, "repo/.git/index.lock"), "")
	cli.Sandbox.Give(t, cli.Home)
	wantFreedByUser(t, free(cli, "--yes", lock), lock, "git")
}

func TestWaitSaysThatAKilledGitsLockRemains(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run(newRepository).Exits(0)
	git, lock := sh.Start("cd repo && exec git commit -qa"), home(cli, "repo/.git/index.lock")
	git.Line()
	waiter := cli.Start(judged(cli, "wait", lock)...)
	rig.Eventually(t, "wait to sleep", func() bool { return watchesOf(waiter.Pid) > 0 })
	git.Kill()
	git.CloseStdin()
	wantText(t, waiter.Wait().Exits(0).Stderr, "the lock remains", "leasereap free")
}

func TestABareRepositorysLocksNeverExpire(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run("git init -q --bare bare").Exits(0)
	configure(t, cli, source("pidfile", "~/bare/*.lock", `expire_unknown_after = "1s"`)+source("pidfile", "~/bare/refs/heads/*.lock", `expire_unknown_after = "1s"`))
	locks := []string{put(t, home(cli, "bare/config.lock"), ""), put(t, home(cli, "bare/refs/heads/main.lock"), "")}
	backdate(t, home(cli, "bare"), time.Hour)
	events := cli.Sweep().Exits(0).Events()
	for _, lock := range locks {
		wantText(t, fmt.Sprint(events.Matching("", lock)), "git's locks name no owner")
	}
	wantKept(t, locks...)
}

func TestFreeSaysFirstThatItCannotSeeEveryGit(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run(newRepository).Exits(0)
	sh.Start("cd repo && exec git commit -qa").Line()
	first, _, _ := strings.Cut(contained(t).Run("free", home(cli, "repo/.git/index.lock")).Exits(1).Stderr, "\n")
	wantText(t, first, "we cannot see every git", "container or sandbox")
}

func TestScenario39GitsIndexLock(t *testing.T) {
	rig.Need(t, "git")
	cli := rig.NewCLI(t)
	cli.Env = []string{"GIT_CONFIG_NOSYSTEM=1", `GIT_EDITOR=f() { echo editing $PPID >&2; read line; echo message >"$1"; }; f`}
	sh := shellOf(cli)
	sh.Run(`git config --global user.name test; git config --global user.email test@example.org
		for r in killed editing; do git init -q $r; (cd $r; echo 1 >f; git add f; git commit -qm 1; git worktree add -q ../$r-tree; echo 2 | tee f >../$r-tree/f); done`).Exits(0)
	commit := func(dir string) *rig.Job {
		job := sh.Start("cd " + dir + " && exec git commit -qa")
		rig.Eventually(t, "git's editor", func() bool { return strings.Contains(job.Stderr(), "editing") })
		return job
	}
	for _, c := range []struct{ suffix, lock string }{{"", "%s/.git/index.lock"}, {"-tree", "%s/.git/worktrees/%[1]s-tree/index.lock"}} {
		editing, killed := commit("editing"+c.suffix), commit("killed"+c.suffix)
		killed.Kill()
		killed.CloseStdin()
		live, stale := home(cli, fmt.Sprintf(c.lock, "editing")), home(cli, fmt.Sprintf(c.lock, "killed"))
		pidFile := backdate(t, put(t, filepath.Join(filepath.Dir(stale), "index~pid.lock"), fmt.Sprintln("pid", killed.Pid)), time.Minute)

		wantText(t, cli.Explain(live).Exits(0).Stdout, "is still running in that repository", fmt.Sprint("pid ", editing.Pid), "git commit -qa", "no process that we can see has it open")
		wantNextCommand(t, cli, "wait", live)
		wantText(t, free(cli, "--yes", live).Exits(1).Stderr, fmt.Sprint("pid ", editing.Pid))
		free(cli, "--yes", "pidfile="+live).Exits(1)
		wantText(t, cli.Explain(stale).Exits(0).Stdout, "no git process older than the lock")
		wantNextCommand(t, cli, "free", stale)
		cli.Sweep(live, stale, "pidfile="+stale).Exits(0)
		free(cli, stale).Exits(1)
		wantKept(t, live, stale)

		wantText(t, sh.Run("cd killed"+c.suffix+"; git commit -qam 2").Exits(128).Stderr, "index.lock")
		wantFreedByUser(t, free(cli, "--yes", stale), stale, "git")
		if rig.Exists(pidFile) {
			t.Error("the lock's pid file is still there")
		}
		sh.Run("cd killed" + c.suffix + "; git commit -qam 2").Exits(0)
		waiter := cli.Start(judged(cli, "wait", live)...)
		editing.End().Exits(0)
		waiter.Wait().Exits(0)
	}
}

func TestFreeRefusesTheLocksOfAGitThatWorksFromElsewhere(t *testing.T) {
	rig.Need(t, "git")
	cli := rig.NewCLI(t)
	cli.Env = []string{"GIT_CONFIG_NOSYSTEM=1", `GIT_EDITOR=f() { echo editing; read line; echo message >"$1"; }; f`}
	sh := shellOf(cli)
	sh.Run(`git config --global user.name test; git config --global user.email test@example.org; git init -q other
		git init -q repo; cd repo; echo 1 | tee f >../other/f; git add f; git commit -qm 1; git branch old; git clone -q --bare . ../bare; echo 2 >../other/f`).Exits(0)
	commit := sh.Start("cd repo; exec git --work-tree=../other commit -qa")
	commit.Line()
	wantText(t, free(cli, "--yes", home(cli, "repo/.git/index.lock")).Exits(1).Stderr, fmt.Sprint("pid ", commit.Pid))
	commit.End().Exits(0)

	update := sh.Start(`cd bare; { printf 'start\ndelete refs/heads/old\nupdate refs/heads/new HEAD\nprepare\n'; cat; } | git update-ref --stdin`)
	update.Line()
	update.Line()
	for _, lock := range []string{"packed-refs.lock", "refs/heads/old.lock", "refs/heads/new.lock"} {
		wantText(t, free(cli, "--yes", home(cli, "bare/"+lock)).Exits(1).Stderr, "(git)")
	}
	update.End()
}
