package programs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// No test that runs git is parallel: a git whose repository we cannot tell, such as the one that
// `git worktree add` starts, may own the locks of every repository.

// withGit returns a shell in which git can commit. Its editor says "editing", and waits for stdin to end.
func withGit(t *testing.T) (cli, sh *rig.CLI) {
	t.Helper()
	rig.Need(t, "git")
	cli = rig.NewCLI(t)
	suite.Put(t, cli.Path(".gitconfig"), "[user]\nname = test\nemail = test@example.org\n[init]\ndefaultBranch = main\n")
	cli.Env = []string{"GIT_CONFIG_NOSYSTEM=1", `GIT_EDITOR=f() { echo editing; read line; echo message >"$1"; }; f`}
	return cli, suite.ShellOf(cli)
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
	suite.WantText(t, sh.Run("cd "+tree+"; git commit -qam 2").Exits(128).Stderr, "index.lock")
}

func TestFreeFollowsADotGitFile(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run(newRepository).Exits(0)
	killCommit(t, sh, "tree")
	suite.WantFreedByUser(t, suite.Free(cli, "--yes", "tree/.git/index.lock"), cli.Path("repo/.git/worktrees/tree/index.lock"), "git")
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
			term := suite.StartOnTerminal(t, sh.Command("mkfifo fifo; exec 8<>fifo; "+c.script))
			term.Await("up")
			lock := suite.Put(t, cli.Path("repo/.git/index.lock"), "")
			if suite.Free(cli, "--yes", lock); rig.Exists(lock) != c.mayOwn {
				t.Errorf("the lock was kept: %v, want %v", !c.mayOwn, c.mayOwn)
			}
			rig.Must(t, os.WriteFile(cli.Path("fifo"), []byte("\n"), 0))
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
	lock := suite.Put(t, cli.Path("repo/.git/index.lock"), "")
	cli.Sandbox.Give(t, cli.Home)
	suite.WantFreedByUser(t, suite.Free(cli, "--yes", lock), lock, "git")
}

func TestWaitSaysThatAKilledGitsLockRemains(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run(newRepository).Exits(0)
	git, lock := sh.Start("cd repo && exec git commit -qa"), cli.Path("repo/.git/index.lock")
	git.Line()
	waiter := cli.Start(suite.Judged(cli, "wait", lock)...)
	rig.Eventually(t, "wait to sleep", func() bool { return suite.WatchesOf(waiter.Pid) > 0 })
	git.Kill()
	git.CloseStdin()
	suite.WantText(t, waiter.Wait().Exits(0).Stderr, "the lock remains", "leasereap free")
}

func TestABareRepositorysLocksNeverExpire(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run("git init -q --bare bare").Exits(0)
	suite.Configure(t, cli, suite.Source("pidfile", "~/bare/*.lock", `expire_unknown_after = "1s"`)+suite.Source("pidfile", "~/bare/refs/heads/*.lock", `expire_unknown_after = "1s"`))
	locks := []string{suite.Put(t, cli.Path("bare/config.lock"), ""), suite.Put(t, cli.Path("bare/refs/heads/main.lock"), "")}
	suite.Backdate(t, cli.Path("bare"), time.Hour)
	events := cli.Sweep().Exits(0).Events()
	for _, lock := range locks {
		suite.WantText(t, fmt.Sprint(events.Matching("", lock)), "git's locks name no owner")
	}
	suite.WantKept(t, locks...)
}

func TestFreeSaysFirstThatItCannotSeeEveryGit(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run(newRepository).Exits(0)
	sh.Start("cd repo && exec git commit -qa").Line()
	first, _, _ := strings.Cut(suite.Contained(t).Run("free", cli.Path("repo/.git/index.lock")).Exits(1).Stderr, "\n")
	suite.WantText(t, first, "we cannot see every git", "container or sandbox")
}

func TestScenario39GitsIndexLock(t *testing.T) {
	rig.Need(t, "git")
	cli := rig.NewCLI(t)
	cli.Env = []string{"GIT_CONFIG_NOSYSTEM=1", `GIT_EDITOR=f() { echo editing $PPID >&2; read line; echo message >"$1"; }; f`}
	sh := suite.ShellOf(cli)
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
		live, stale := cli.Path(fmt.Sprintf(c.lock, "editing")), cli.Path(fmt.Sprintf(c.lock, "killed"))
		pidFile := suite.Backdate(t, suite.Put(t, filepath.Join(filepath.Dir(stale), "index~pid.lock"), fmt.Sprintln("pid", killed.Pid)), time.Minute)

		suite.WantText(t, cli.Explain(live).Exits(0).Stdout, "is still running in that repository", fmt.Sprint("pid ", editing.Pid), "git commit -qa", "no process that we can see has it open")
		suite.WantNextCommand(t, cli, "wait", live)
		suite.WantText(t, suite.Free(cli, "--yes", live).Exits(1).Stderr, fmt.Sprint("pid ", editing.Pid))
		suite.Free(cli, "--yes", "pidfile="+live).Exits(1)
		suite.WantText(t, cli.Explain(stale).Exits(0).Stdout, "no git process older than the lock")
		suite.WantNextCommand(t, cli, "free", stale)
		cli.Sweep(live, stale, "pidfile="+stale).Exits(0)
		suite.Free(cli, stale).Exits(1)
		suite.WantKept(t, live, stale)

		suite.WantText(t, sh.Run("cd killed"+c.suffix+"; git commit -qam 2").Exits(128).Stderr, "index.lock")
		suite.WantFreedByUser(t, suite.Free(cli, "--yes", stale), stale, "git")
		if rig.Exists(pidFile) {
			t.Error("the lock's pid file is still there")
		}
		sh.Run("cd killed" + c.suffix + "; git commit -qam 2").Exits(0)
		waiter := cli.Start(suite.Judged(cli, "wait", live)...)
		editing.End().Exits(0)
		waiter.Wait().Exits(0)
	}
}

func TestFreeRefusesTheLocksOfAGitThatWorksFromElsewhere(t *testing.T) {
	rig.Need(t, "git")
	cli := rig.NewCLI(t)
	cli.Env = []string{"GIT_CONFIG_NOSYSTEM=1", `GIT_EDITOR=f() { echo editing; read line; echo message >"$1"; }; f`}
	sh := suite.ShellOf(cli)
	sh.Run(`git config --global user.name test; git config --global user.email test@example.org; git init -q other
		git init -q repo; cd repo; echo 1 | tee f >../other/f; git add f; git commit -qm 1; git branch old; git clone -q --bare . ../bare; echo 2 >../other/f`).Exits(0)
	commit := sh.Start("cd repo; exec git --work-tree=../other commit -qa")
	commit.Line()
	suite.WantText(t, suite.Free(cli, "--yes", cli.Path("repo/.git/index.lock")).Exits(1).Stderr, fmt.Sprint("pid ", commit.Pid))
	commit.End().Exits(0)

	update := sh.Start(`cd bare; { printf 'start\ndelete refs/heads/old\nupdate refs/heads/new HEAD\nprepare\n'; cat; } | git update-ref --stdin`)
	update.Line()
	update.Line()
	for _, lock := range []string{"packed-refs.lock", "refs/heads/old.lock", "refs/heads/new.lock"} {
		suite.WantText(t, suite.Free(cli, "--yes", cli.Path("bare/"+lock)).Exits(1).Stderr, "(git)")
	}
	update.End()
}

func TestFreeSparesACloneThatStartedInAnotherRepository(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run(newRepository).Exits(0)
	hook := suite.Put(t, cli.Path("hooks/reference-transaction"), "#!/bin/sh\nif [ $1 = prepared ] && grep -q refs/heads/; then echo up >&7; read line <&8; fi; true\n")
	rig.Must(t, os.Chmod(hook, 0o755))
	clone := sh.Start("cd repo; exec git -c core.hooksPath=$HOME/hooks clone -q . copy 7>&1 8<&0")
	clone.Line()
	suite.WantText(t, suite.Free(cli, "--yes", "repo/copy/.git/refs/heads/main.lock").Exits(1).Stderr, fmt.Sprint("pid ", clone.Pid))
	clone.End().Exits(0)
}

func TestFreeFollowsARelativeDotGitFileThroughALink(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run(newRepository + "; git init -q top; cd top; git -c protocol.file.allow=always submodule add -q ../repo sub; ln -s top/sub ../link").Exits(0)
	lock := suite.Put(t, cli.Path("top/.git/modules/sub/index.lock"), "")
	suite.WantFreedByUser(t, suite.Free(cli, "--yes", "link/.git/index.lock"), lock, "git")
}

func TestFixFreesAllOfAKilledGitsLocks(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run(newRepository + `; printf '#!/bin/sh\nrm "$0"; kill -9 $PPID' >repo/.git/hooks/reference-transaction; chmod +x repo/.git/hooks/ref*
		cd tree; git commit -qam 2`)
	message := sh.Run("cd tree; git commit -qam 2").Exits(128).Stderr
	suite.Fix(t, cli, 1, message)
	if finds := suite.Fix(t, cli, 0, message, "--yes"); len(finds) != 3 {
		t.Errorf("want the locks of the index, HEAD and the branch, got %+v", finds)
	}
	sh.Run("cd tree; git commit -qam 2").Exits(0)

	// A bare fix finds them from any worktree, but leaves a live git's.
	killCommit(t, sh, "repo")
	live := sh.Start("cd tree; echo 3 >f; exec git commit -qa")
	live.Line()
	cli.Dir = cli.Path("tree")
	suite.Fix(t, cli, 1, "", "--yes")
	live.End().Exits(0)
	sh.Run("cd repo; git commit -qam 2").Exits(0)
}

func TestFixKnowsAPrivateIndexInABareRepository(t *testing.T) {
	cli, sh := withGit(t)
	sh.Run("git init -q --bare r.git").Exits(0)
	const withIndex = "cd r.git; GIT_INDEX_FILE=$PWD/snapshot-7 exec git "
	git, lock := sh.Start(withIndex+"update-index --index-info"), cli.Path("r.git/snapshot-7.lock")
	rig.Eventually(t, "the lock", func() bool { return rig.Exists(lock) })
	message := sh.Run(withIndex + "read-tree --empty").Exits(128).Stderr
	suite.Fix(t, cli, 1, message, "--yes")
	git.Kill()
	suite.Fix(t, cli, 0, message, "--yes")
	sh.Run(withIndex + "read-tree --empty").Exits(0)
}
