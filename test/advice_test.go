package test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/watcher/process"
)

// explanation is the object of explain --json.
type explanation struct {
	rig.Row
	Holders []struct {
		PID   int
		Holds []string
	}
	Blockers []struct {
		Kind, Message string
		PID           int
	}
	Next []string
}

// explainJSON also checks that no list is null.
func explainJSON(t *testing.T, cli *rig.CLI, path string) (e explanation) {
	t.Helper()
	rig.Must(t, json.Unmarshal([]byte(cli.Run(judged(cli, "explain", "--json", path)...).Stdout), &e))
	if e.Holders == nil || e.Blockers == nil || e.Next == nil {
		t.Errorf("a list is null or missing: %+v", e)
	}
	return e
}

// wantAdvice checks the kinds of the blockers, and the verb of the next command, or "" for none.
func wantAdvice(t *testing.T, cli *rig.CLI, path, verb string, kinds ...string) explanation {
	t.Helper()
	e, next := explainJSON(t, cli, path), []string{}
	if verb != "" {
		next = append([]string{"leasereap"}, judged(cli, verb, path)...)
	}
	var got []string
	for _, b := range e.Blockers {
		got = append(got, b.Kind)
	}
	if !slices.Equal(slices.Compact(got), kinds) || !slices.Equal(e.Next, next) {
		t.Errorf("%s: got the blockers %q and the command %q, want %q and %q", path, got, e.Next, kinds, next)
	}
	return e
}

func TestExplainJSON(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path := put(t, home(cli, "run/app.pid"), pidLine(owner.Identity))
	e := wantAdvice(t, cli, path, "wait", "owner-runs")
	if e.Row != cli.Rows(path)[path] || len(e.Holders) != 1 || e.Holders[0].PID != owner.PID || !slices.Equal(e.Holders[0].Holds, []string{"named"}) {
		t.Errorf("want status's fields and the owner as the holder, got %+v", e)
	}
	owner.Kill()
	cli.Run(wantAdvice(t, cli, path, "free").Next[1:]...).Exits(0)
	if e := wantAdvice(t, cli, path, ""); e.Verdict != "free" {
		t.Errorf("a missing record is %+v", e)
	}
}

func TestConsentSparesAProcessThatAClockStepCouldExplain(t *testing.T) {
	t.Parallel()
	cli, owner := rig.NewCLI(t), rig.StartOwner(t)
	path, written := put(t, home(cli, "app.pid"), pidLine(owner.Identity)), process.Now().Started(process.Inspect(owner.PID).Start).Add(-time.Second)
	rig.Must(t, os.Chtimes(path, written, written))
	if e := wantAdvice(t, cli, path, "wait", "may-be-owner", "unproven"); e.Reason != "clock-uncertain" {
		t.Fatalf("the verdict is %+v", e.Row)
	}
	wantText(t, cli.Explain(path).Stdout, "It may be in use")
	wantText(t, free(cli, "--yes", path).Exits(1).Stderr, fmt.Sprint("pid ", owner.PID), "may own it")
	wantKept(t, path)
}

func TestFreeWatchesAFreshLockForAHeartbeat(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	path := rig.MakeFolder(t, home(cli, "state.lock")).Path
	wantAdvice(t, cli, path, "free", "just-touched", "unproven")
	backdate(t, path, 0)
	job := cli.Start(judged(cli, "free", "--yes", path)...)
	rig.Eventually(t, "free to say that it waits", func() bool { return strings.Contains(job.Stderr(), "waiting up to") })
	backdate(t, path, 0)
	wantText(t, job.Wait().Exits(1).Stderr, "keeps touching it")
	wantKept(t, path)

	// With no further touch it goes.
	backdate(t, path, 10*time.Second)
	wantFreedByUser(t, free(cli, "--yes", path), path, "ownerless")
}

func TestAGuessWithOtherDataNeedsConsent(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	for name, content := range map[string]string{"a.lock": `{"pid":%d,"pending":["transfer 7"]}`, "b.lock": "%d\nundo: rename a to b\n"} {
		path := put(t, home(cli, name), fmt.Sprintf(content, dead.PID))
		wantAdvice(t, cli, path, "free", "unproven")
		wantText(t, free(cli, path).Exits(1).Stderr, "may hold data", "--yes")
		cli.Sweep(path).Exits(0)
		wantKept(t, path)
		free(cli, "--yes", path).Exits(0)
	}
	plain := put(t, home(cli, "c.lock"), fmt.Sprintf(`{"pid":%d,"createdAt":"2026-01-02T03:04:05Z"}`, dead.PID))
	wantFreedByUser(t, free(cli, plain), plain, "pidfile")
}

func TestNoAdviceLeadsToARefusal(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	postmaster := backdate(t, put(t, home(cli, "pg/postmaster.pid"), ""), time.Hour)
	wantAdvice(t, cli, postmaster, "", "never-removed", "unproven")
	empty := rig.MakeFolder(t, home(cli, "empty")).Path
	for _, c := range []struct {
		said  rig.Result
		avoid string
	}{
		{cli.Sweep("pidfile=" + postmaster), "leasereap free"},
		{cli.Run(judged(cli, "check", "--json", postmaster)...), "leasereap free"},
		{cli.Explain(empty), "scan"},
		{cli.Explain(put(t, home(cli, "repo/.git/index.lock"), "DIRC")), "unreadable"},
		{cli.Explain(put(t, home(cli, "any.db"), "") + "#KEY"), "codev"},
	} {
		if text := c.said.Stdout + c.said.Stderr; text == "" || strings.Contains(text, c.avoid) {
			t.Errorf("want a message without %q, got %q", c.avoid, text)
		}
	}
}

func TestWaitFollowsARenameOfAFolderAbove(t *testing.T) {
	t.Parallel()
	notOnWindows(t, "a folder that is in use cannot be renamed")
	for _, renamed := range []string{"a", "a/b"} {
		cli := rig.NewCLI(t)
		path := put(t, home(cli, "a/b/app.pid"), pidLine(rig.StartOwner(t).Identity))
		waiter := cli.Start(judged(cli, "wait", path)...)
		cli.Run(judged(cli, "wait", "--timeout", "200ms", path)...).Exits(1)
		rig.Must(t, os.Rename(home(cli, renamed), home(cli, "moved")))
		waiter.Wait().Exits(0)
	}
}
