package reaper_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"go.uber.org/goleak"

	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/reaper"
)

// embeddedRun is one way to run a reaper to its end. reclaimed is closed once
// the dead records have gone.
type embeddedRun func(ctx context.Context, r *reaper.Reaper, reclaimed <-chan struct{}) error

func TestEmbeddedReaperLeavesNothingBehind(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // A finalizer would close a leaked file.
	for name, run := range map[string]embeddedRun{
		"Sweep": func(ctx context.Context, r *reaper.Reaper, _ <-chan struct{}) error { return r.Sweep(ctx) },
		"Watch": func(ctx context.Context, r *reaper.Reaper, reclaimed <-chan struct{}) error {
			ctx, stop := context.WithCancel(ctx)
			go func() {
				defer stop()
				select {
				case <-reclaimed:
				case <-ctx.Done():
				}
			}()
			return r.Watch(ctx)
		},
		"Beside": func(ctx context.Context, r *reaper.Reaper, _ <-chan struct{}) error { return r.Beside(ctx, func() {}) },
	} {
		for _, backend := range []string{"auto", "poll"} {
			t.Run(name+"/"+backend, func(t *testing.T) {
				goroutines := goleak.IgnoreCurrent()
				runEmbedded(t, backend, run) // The runtime opens its poller once, and keeps it.
				goleak.VerifyNone(t, goroutines)
				before := openDescriptors(t)
				runEmbedded(t, backend, run)
				if after := openDescriptors(t); !slices.Equal(after, before) {
					t.Errorf("the descriptors went from\n%q to\n%q", before, after)
				}
				goleak.VerifyNone(t, goroutines)
			})
		}
	}
}

// runEmbedded runs a reaper over live, dead and waiting records, a hook, a
// database, an empty folder and a missing one.
func runEmbedded(t *testing.T, backend string, run embeddedRun) {
	t.Helper()
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	const deadPID, deadRecords = 2147483644, 2
	root := t.TempDir()
	for name, pid := range map[string]int{"apps/a/live.pid": os.Getpid(), "apps/b/dead.pid": deadPID, "waiting/dead.pid": deadPID} {
		path := filepath.Join(root, name)
		must(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, fmt.Appendln(nil, pid), 0o600))
	}
	db, err := sqlite3.Open(filepath.Join(root, "global.db"))
	must(err, os.Mkdir(filepath.Join(root, "apps/empty"), 0o700))
	must(db.Exec(fmt.Sprintf(`CREATE TABLE terminal_sessions (id TEXT PRIMARY KEY, workspace_path TEXT, type TEXT, role_id TEXT,
			pid INTEGER, shellper_pid INTEGER, shellper_start_time INTEGER, created_at TEXT DEFAULT (datetime('now')));
		INSERT INTO terminal_sessions (id, pid) VALUES ('live', %d), ('dead', %d)`, os.Getpid(), deadPID)), db.Close())
	pidfile, pidfileErr := formats.Preset("pidfile")
	codev, codevErr := formats.Preset("codev")
	must(pidfileErr, codevErr)

	source := func(path string, format *formats.Format, grace time.Duration) reaper.Source {
		return reaper.Source{
			Path: filepath.Join(root, path), Format: format, Grace: &grace, SharedPIDSpace: true,
			Hook: reaper.Hook{Command: []string{"true"}},
		}
	}
	reclaimed, count := make(chan struct{}), 0
	r, err := reaper.New(reaper.Options{
		Backend: backend,
		Sources: []reaper.Source{
			source("apps/*", pidfile, 0), source("waiting", pidfile, time.Hour), source("not/yet", nil, 0), source("global.db", codev, 0),
		},
		Events: events.SinkFunc(func(e events.Event) error {
			if e.Event.Action == events.LeaseReclaimed {
				count++
				if count == deadRecords {
					close(reclaimed)
				}
			}
			return nil
		}),
	})
	must(err)
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(stop) // Not sooner: a goroutine that waits for the caller's context is a leak too.
	must(run(ctx, r, reclaimed))
	select {
	case <-reclaimed:
	default:
		t.Fatal("the dead records were not reclaimed")
	}
}

// openDescriptors lists what this process has open.
func openDescriptors(t *testing.T) (targets []string) {
	t.Helper()
	links, err := filepath.Glob("/proc/self/fd/*")
	if err != nil || len(links) == 0 {
		t.Fatalf("cannot list our descriptors: %v", err)
	}
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil { // The listing's own is closed by now.
			targets = append(targets, target)
		}
	}
	slices.Sort(targets)
	return targets
}
