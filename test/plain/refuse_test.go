package plain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// catchAll declares formats that match every file and every folder.
const catchAll = `
[format.files]
kind = "file"
match = ["*"]
pid = { line = 1 }
[format.folders]
kind = "directory"
match = ["*"]
record = "pid"
pid = { line = 1 }
`

func TestRefusalsHoldUnderAnyPattern(t *testing.T) {
	t.Parallel()
	dead := suite.PIDLine(rig.DeadOwner(t))
	names := []string{
		"postmaster.pid", "mongod.lock", "gateway_state.json", "gateway.lifecycle.json", "gateway.lock", "index.lock",
		".git/HEAD.lock", ".dolt/noms/LOCK", "entire-session-locks/s.lock", "entire-sessions/s.json", "daemon-workers/w.json",
		"mysqld.pid", "mariadb.pid", ".notes.txt.swp", "#notes.txt#", ".runtime/agent.lock", ".runtime/agent.lock.flock",
		"app-server-daemon/daemon.lock", "app-server-daemon/app-server.pid.lock", "daemon/daemon.lock", "dolt-server.lock",
		"gateway.state.lock.sqlite", ".parentlock", "parent.lock", ".next/lock", ".next/dev/lock", "ada-state/pid", ".gradle/8.5/fileHashes.lock",
	}
	for _, c := range []struct {
		name, format, content, under string
		paths                        []string
	}{
		{"dead files", "files", dead, "", []string{"~/data/*", "~/data/*/*", "~/data/*/*/*"}},
		{"ownerless files", "files", "", "", []string{"~/data/*", "~/data/*/*", "~/data/*/*/*"}},
		{"in an expired folder", "folders", dead, "", []string{"~/data"}},
		{"deep in an expired folder", "folders", dead, "db/", []string{"~/data"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			cli, config := rig.NewCLI(t).VouchingOnWindows(), catchAll
			for _, path := range c.paths {
				config += suite.Source(c.format, path, `action = "remove"`, `contents = "any"`, `expire_unknown_after = "1s"`)
			}
			suite.Configure(t, cli, config)
			var refused []string
			for i, name := range names {
				refused = append(refused, suite.Put(t, cli.Path(fmt.Sprintf("data/%d/%s%s", i, c.under, name)), c.content))
			}
			plain := suite.Put(t, cli.Path("data/plain/"+c.under+"app.lock"), c.content)
			suite.Backdate(t, cli.Path("data"), time.Hour)

			swept := cli.Sweep()
			suite.WantKept(t, refused...)
			events := swept.Exits(0).Events()
			if rig.Exists(plain) || events.Count(rig.Reclaimed, "") != 1 {
				t.Errorf("want %s reclaimed, and nothing else", plain)
			}
			for _, path := range refused {
				if !slices.ContainsFunc(events.Matching(rig.Stale, ""), func(e rig.Event) bool {
					return e.File.Path == path || strings.HasPrefix(path, e.File.Path+string(filepath.Separator))
				}) {
					t.Errorf("no report covers %s", path)
				}
			}
		})
	}
}

func TestRefusalsSpareSimilarNames(t *testing.T) {
	t.Parallel()
	cli, dead, config := rig.NewCLI(t).VouchingOnWindows(), suite.PIDLine(rig.DeadOwner(t)), catchAll
	suite.Put(t, cli.Path("mysql/ibdata1"), "")
	var paths []string
	for _, name := range []string{
		".claude/daemon.lock", "src/.#notes.txt", "mysql/mysql.sock.lock", "app/pid", "profile/lock", "app/app.pid.lock",
		"app/agent.lock", "daemon/daemon.pid", "app-server-daemon/app-server.pid", "j.swe/app.pid", ".gradle/app.pid", "mysql/below/app.pid",
	} {
		paths = append(paths, suite.Put(t, cli.Path(name), dead))
		config += suite.Source("files", "~/"+name)
	}
	suite.Configure(t, cli, config)
	events := cli.Sweep().Exits(0).Events()
	for _, path := range paths {
		suite.WantReclaimed(t, events, path, suite.ReclaimedMissing)
	}
}

// mysqld_safe restarts a crashed server only if its pid file is still there.
func TestRefusalOfAPIDFileInAMySQLDataFolder(t *testing.T) {
	t.Parallel()
	for _, marker := range []string{"ibdata1", "aria_log_control", "mysql.ibd"} {
		t.Run(marker, func(t *testing.T) {
			t.Parallel()
			cli, server := rig.NewCLI(t), rig.StartOwner(t)
			path := suite.Put(t, cli.Path("data/box.pid"), suite.PIDLine(server.Identity))
			w := cli.Watch("pidfile=" + filepath.Dir(path))
			suite.Put(t, cli.Path("data/"+marker), "") // Only after the record was read.
			server.Kill()
			suite.WantText(t, w.Expect(rig.Stale, path).Message, "mysqld_safe")
			suite.WantText(t, cli.Explain(path).Stdout, "mysqld_safe")
			suite.WantKept(t, path)
		})
	}
}

func TestRefusalsSeeTheWholePathInsideAFolder(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t).VouchingOnWindows(), suite.PIDLine(rig.DeadOwner(t))
	suite.Configure(t, cli, catchAll+suite.Source("folders", "~/.gradle", `contents = "any"`)+suite.Source("folders", "~/data", `contents = "any"`))
	refused := []string{suite.Put(t, cli.Path(".gradle/caches/journal.lock"), ""), suite.Put(t, cli.Path("data/db/mysql/box.pid"), dead)}
	suite.Put(t, cli.Path("data/db/mysql/ibdata1"), "")
	folders := []string{cli.Path(".gradle/caches"), cli.Path("data/db")}
	for _, folder := range folders {
		suite.Put(t, filepath.Join(folder, "pid"), dead)
	}
	events := cli.Sweep().Exits(0).Events()
	suite.WantKept(t, refused...)
	for _, folder := range folders {
		suite.WantStory(t, events, folder, "lease-stale owner-missing")
	}
}
