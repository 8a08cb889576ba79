package plain

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func newCompanionCLI(t *testing.T, companions string) *rig.CLI {
	t.Helper()
	cli := rig.NewCLI(t)
	suite.Configure(t, cli, "[format.mine]\nkind = 'file'\nmatch = ['*.pid']\npid = { line = 1 }\ncompanions = ["+companions+"]"+suite.Source("mine", "~/run"))
	return cli
}

func makeOld(t *testing.T, path string) string {
	t.Helper()
	old := unix.NsecToTimespec(time.Now().Add(-time.Minute).UnixNano())
	rig.Must(t, unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{old, old}, unix.AT_SYMLINK_NOFOLLOW))
	return path
}

func putOld(t *testing.T, cli *rig.CLI, paths ...string) {
	t.Helper()
	for _, path := range paths {
		makeOld(t, suite.Put(t, cli.Path(path), rig.Secret+"t"))
	}
}

// listenAt takes a path of any length. Closing the listener leaves a dead socket.
func listenAt(t *testing.T, path string) *net.UnixListener {
	t.Helper()
	short := filepath.Join(rig.TempDir(t), "s")
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: short})
	rig.Must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	rig.Must(t, os.Rename(makeOld(t, short), path))
	return l
}

func putDeadSocket(t *testing.T, path string) {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	rig.Must(t, unix.Mknod(path, unix.S_IFSOCK|0o600, 0))
	makeOld(t, path)
}

func wantNames(t *testing.T, cli *rig.CLI, folder string, want ...string) {
	t.Helper()
	got := rig.MakeFolder(t, cli.Path(folder)).Names()
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", folder, got, want)
	}
}

func TestCompanionsGoWithTheirRecord(t *testing.T) {
	t.Parallel()
	far := strings.Repeat("d", 120)
	cli := newCompanionCLI(t, "'{stem}.*', '{name}.link', '{pid}*.key', '${UNSET_HERE}/{stem}', '~/"+far+"/{pid}.*', '~/none/{pid}', 'index.lock'")
	dead := rig.DeadOwner(t)
	pid := fmt.Sprint(dead.PID)
	record := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(dead))
	suite.Put(t, cli.Path("run/a.b.pid"), suite.PIDLine(rig.StartOwner(t).Identity))
	putOld(t, cli, "run/a.port", "run/a."+strings.Repeat("n", 240), "run/a.b.port", "run/a.dir/x", "run/index.lock", "run/"+pid+".f.key", "run/"+pid+"1.key", "run/target")
	makeOld(t, suite.PutLink(t, cli.Path("run/a.pid.link"), "target"))
	rig.Must(t, unix.Mkfifo(cli.Path("run/a.fifo"), 0o600))
	rig.Must(t, listenAt(t, cli.Path(far+"/"+pid+".dead")).Close())
	listenAt(t, cli.Path(far+"/"+pid+".live"))

	untouched := rig.Untouched(t, cli.Path("run"))
	cli.Sweep("--dry-run")
	untouched()
	suite.WantStory(t, cli.Sweep().Exits(0).Events(), record, "lease-reclaimed owner-missing")
	wantNames(t, cli, "run", "a.b.pid", "a.b.port", "a.dir", "a.fifo", "index.lock", pid+"1.key", "target")
	wantNames(t, cli, far, pid+".live")
}

func TestCompanionPatternsTakeARecordsNameLiterally(t *testing.T) {
	t.Parallel()
	cli := newCompanionCLI(t, "'{stem}.p?rt', '~/other/{stem}/x'")
	for _, name := range []string{"*.pid", "[b].pid", "...pid", "{pid}.pid"} {
		suite.Put(t, cli.Path("run/"+name), suite.PIDLine(rig.DeadOwner(t)))
	}
	putOld(t, cli, "run/*.port", "run/[b].port", "run/{pid}.port", "run/b.port", "x", "other/*/x", "other/b/x")
	cli.Sweep().Exits(0)
	wantNames(t, cli, "run", "b.port")
	wantNames(t, cli, "other/*")
	suite.WantKept(t, cli.Path("x"), cli.Path("other/b/x"))
}

func TestScenario38CompanionInUseKeepsAll(t *testing.T) {
	t.Parallel()
	cli := newCompanionCLI(t, "'{stem}.log', '{stem}.port', '{stem}.sock'")
	suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(rig.DeadOwner(t)))
	suite.Put(t, cli.Path("run/b.pid"), suite.PIDLine(rig.DeadOwner(t)))
	putOld(t, cli, "run/a.log", "run/a.port", "run/b.port")
	file, err := os.Open(cli.Path("run/a.port"))
	rig.Must(t, err)
	server := listenAt(t, cli.Path("run/b.sock"))
	cli.Sweep()
	wantNames(t, cli, "run", "a.log", "a.pid", "a.port", "b.pid", "b.port", "b.sock")
	rig.Must(t, file.Close())
	rig.Must(t, server.Close())
	cli.Sweep().Exits(0)
	wantNames(t, cli, "run")
}

func TestCompanionOfAStartingSuccessorStays(t *testing.T) {
	t.Parallel()
	cli, successor := newCompanionCLI(t, "'{stem}.port'"), rig.StartOwner(t)
	record := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(rig.DeadOwner(t)))
	rig.Binary(t)
	suite.Put(t, cli.Path("run/a.port"), "1")
	sweep := cli.Start("sweep")
	time.Sleep(300 * time.Millisecond)
	suite.Put(t, record, suite.PIDLine(successor.Identity))
	sweep.Wait()
	wantNames(t, cli, "run", "a.pid", "a.port")
}

func TestCompanionLaterThanASeenExitStays(t *testing.T) {
	t.Parallel()
	cli, owner := newCompanionCLI(t, "'{stem}.port', '{stem}.log'"), rig.StartOwner(t)
	record := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(owner.Identity))
	w := cli.Watch()
	suite.Put(t, cli.Path("run/a.log"), "")
	owner.Kill()
	time.Sleep(700 * time.Millisecond)
	suite.Put(t, cli.Path("run/a.port"), "1")
	w.Expect("lease-reclaimed", record)
	rig.Eventually(t, "the companion to be alone", func() bool {
		return slices.Equal(rig.MakeFolder(t, cli.Path("run")).Names(), []string{"a.port"})
	})
}

func TestCompanionsSurviveAKillAtEachStep(t *testing.T) {
	t.Parallel()
	for name, replaced := range map[string]bool{"retried": false, "replaced": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dead, live := rig.DeadOwner(t), rig.StartOwner(t)
			for step, call := 1, "none"; call != ""; step++ {
				cli := newCompanionCLI(t, "'{stem}.port', '~/socks/{pid}.sock'")
				record := makeOld(t, suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(dead)))
				putOld(t, cli, "run/a.port")
				putDeadSocket(t, cli.Path(fmt.Sprint("socks/", dead.PID, ".sock")))
				call = suite.KillPoint{Argv: []string{rig.Binary(t), "sweep"}, Folder: cli.Home, Step: step}.Trigger(t, cli)
				if rig.Exists(cli.Path("run/a.port")) && !rig.Exists(record) {
					t.Fatalf("a kill at %s left the port file alone", call)
				}
				var want []string
				if replaced {
					want = []string{"a.pid", "a.port"}
					suite.Put(t, record, suite.PIDLine(live.Identity))
					suite.Put(t, cli.Path("run/a.port"), "2")
				}
				cli.Sweep().Exits(0)
				wantNames(t, cli, "run", want...)
				if left := rig.MakeFolder(t, cli.Path("socks")).Names(); len(left) > 0 && (!replaced || left[0][0] == '.') {
					t.Errorf("a kill at %s left %q", call, left)
				}
			}
		})
	}
}
