package plain

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// scanRow is a line of `leasereap scan --json`.
type scanRow struct {
	rig.Row
	Watched, Ownerless bool
	Config             string
}

func scanRows(t *testing.T, cli *rig.CLI, dirs ...string) map[string]scanRow {
	t.Helper()
	rows := map[string]scanRow{}
	for line := range strings.Lines(cli.Run(suite.Judged(cli, "scan", append(dirs, "--json")...)...).Exits(0).Stdout) {
		var row scanRow
		rig.Must(t, json.Unmarshal([]byte(line), &row))
		if _, twice := rows[row.Path]; twice {
			t.Errorf("scan lists %s twice", row.Path)
		}
		rows[row.Path] = row
	}
	return rows
}

// adoptScanConfig makes the lines that scan prints the config.
func adoptScanConfig(t *testing.T, cli *rig.CLI, dir string) {
	t.Helper()
	out := cli.Run(suite.Judged(cli, "scan", dir)...).Exits(0).Stdout
	_, lines, _ := strings.Cut(out, "\n# To watch")
	_, lines, _ = strings.Cut(lines, "\n")
	if !strings.HasPrefix(lines, "defaults = true") {
		t.Errorf("the lines would replace the defaults:\n%s", lines)
	}
	suite.Configure(t, cli, lines)
	cli.Run("config", "check").Exits(0)
}

func TestScanFindsRecordsAndItsConfigWatchesThem(t *testing.T) {
	t.Parallel()
	records := map[string]string{
		"app.pid":                        "<pid>\n",
		"redis_6379.pid":                 "<pid>\n",
		"utf8.pid":                       "\ufeff<pid>\r\n",
		"code.lock":                      "<pid>",
		"RUNNING_PID":                    "<pid>",
		"server.pid.txt":                 "<pid>",
		"LCK..ttyUSB0":                   "     <pid>\n",
		"ide/8080.lock":                  `{"pid":<pid>,"authToken":"` + rig.Secret + `"}`,
		"0123456789abcdef_lock.json":     `{"pid":<pid>,"port":3335}`,
		"nested.lock":                    `{"owner":{"pid":<pid>,"host":"<host>"}}`,
		"sessions/<pid>.json":            `{"pid":<pid>,"cwd":"/p"}`,
		"jpserver-<pid>.json":            `{"pid":<pid>,"port":8888,"hostname":"localhost"}`,
		"d/server-process.json":          `{"processId":<pid>,"socketPath":"/s"}`,
		".in_use/<pid>":                  `{"pid":<pid>}`,
		"inuse.<pid>.lock":               "",
		"soft.lock":                      "<pid>\n<host>\n98765\n",
		"labelled.lock":                  "name: x\npid: <pid>\n",
		".git/gc.pid":                    "<pid> <host>",
		".git/index~pid.lock":            "pid <pid>\n",
		"build.lock/pid":                 "<pid>\n",
		"0123456789abcd.lock/meta.json":  `{"pid":<pid>,"token":"` + rig.Secret + `"}`,
		"odd [1] ${NAME}/it's [odd].pid": "<pid>\n",
	}
	if runtime.GOOS != "windows" {
		records[".lock-session.<pid>/"] = ""
		records["profile/SingletonLock"] = "-><host>-<pid>"
		records["profile/lock"] = "->127.0.1.1:+<pid>"
		records[".#notes.txt"] = "->me@<host>.<pid>:1790000000"
	}
	cli, owner, dir := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t), rig.TempDir(t)
	fill := strings.NewReplacer("<pid>", fmt.Sprint(owner.PID), "<host>", suite.Hostname(t)).Replace
	var paths []string
	for name, content := range records {
		path := suite.Plant(t, dir, fill(name), fill(content))
		if filepath.Ext(filepath.Dir(path)) == ".lock" {
			path = filepath.Dir(path)
		}
		paths = append(paths, path)
	}
	untouched := rig.Untouched(t, dir)
	wantAll := func(verdict string, watched bool) {
		t.Helper()
		rows := scanRows(t, cli, dir)
		for _, path := range paths {
			if row := rows[path]; row.Verdict != verdict || row.PID != owner.PID || row.Watched != watched || (row.Config == "") != watched {
				t.Errorf("%s: got %+v, want %s", path, row, verdict)
			}
		}
		if len(rows) != len(paths) {
			t.Errorf("got %d rows, want %d", len(rows), len(paths))
		}
	}
	wantAll("alive", false)
	owner.Kill()
	wantAll("dead", false)
	if got := scanRows(t, cli, dir)[filepath.Join(dir, "app.pid")].Source; got != "pidfile" {
		t.Errorf("app.pid has the format %q", got)
	}

	adoptScanConfig(t, cli, dir)
	status := cli.Rows()
	for _, path := range paths {
		if status[path].Verdict != "dead" {
			t.Errorf("status has %+v for %s", status[path], path)
		}
	}
	wantAll("dead", true)
	cli.Sweep().Exits(0)
	untouched()
}

func TestScanLeavesOutOrdinaryFiles(t *testing.T) {
	t.Parallel()
	cli, dir := rig.NewCLI(t), rig.TempDir(t)
	for name, content := range map[string]string{
		"package-lock.json": `{"lockfileVersion":3}`, "yarn.lock": "", "Cargo.lock": "version = 3\n", "poetry.lock": "[[package]]\n",
		"flake.lock": `{"version":7}`, "uv.lock": "version = 1\n", "Gemfile.lock": "GEM\n", "other.lock": "[[package]]\nname = 'a'\n",
		".nvmrc": "22\n", "VERSION": "4242\n", "version.lock": "12\n", "server.port": "8080\n", "data/4242": "4242\n",
		"users.json": `{"pid":4242,"port":1}`, "products/4242.json": `{"pid":4242,"price":3}`, "pid.json": `{"pid":4242,"gain":3}`,
		"server.json": `{"pid":4242,"hostname":"box","msg":"hi"}`, "server-8080.json": `{"pid":4242}`,
		"lock.go": "package lock\n", "pid.c": "", "lock/lock.go": "", "pid/": "", "empty/lock/": "", "spin_lock": "", "lock-1.2.300/": "",
		"big.pid": "4242\n" + strings.Repeat(" ", 1<<20), "node_modules/a/app.pid": "4242\n",
	} {
		suite.Plant(t, dir, name, content)
	}
	if runtime.GOOS != "windows" {
		elsewhere := filepath.Dir(suite.Put(t, filepath.Join(rig.TempDir(t), "app.pid"), "4242\n"))
		suite.Plant(t, dir, "linked", "->"+elsewhere)
		suite.Plant(t, dir, "linked.pid", "->"+elsewhere+"/app.pid")
	}
	if rows := scanRows(t, cli, dir); len(rows) > 0 {
		t.Errorf("scan lists %v", rows)
	}
	suite.WantText(t, cli.Run("scan", dir).Exits(0).Stdout, "no records")
	suite.WantText(t, cli.Run("scan", filepath.Join(dir, "missing")).Exits(1).Stderr, "missing")
}

func TestScanSuggestsNoRemovalOfOwnerlessOrProtectedLocks(t *testing.T) {
	t.Parallel()
	cli, dir := rig.NewCLI(t), rig.TempDir(t)
	ownerless := map[string]string{
		".git/index.lock": "DIRC\x00", ".git/refs/heads/main.lock": "4242\n", "state.json.lock/": "", "db/LOCK": "",
		"server-8080.lock": "", "v1.22.333.lock": "", "reload.lock": "1790000000000", "empty.pid": "",
	}
	for name, content := range ownerless {
		suite.Plant(t, dir, name, content)
	}
	suite.Plant(t, dir, "postmaster.pid", suite.PIDLine(rig.StartOwner(t).Identity)+"/data\n1790000000\n5432\n")
	rows := scanRows(t, cli, dir)
	for name := range ownerless {
		if row := rows[filepath.Join(dir, name)]; !row.Ownerless || row.Verdict != "unknown" || row.Config != "" {
			t.Errorf("%s: got %+v", name, row)
		}
	}
	out := cli.Run("scan", dir).Exits(0).Stdout
	suite.WantText(t, out, "Ownerless", "index.lock", "never removed, as PostgreSQL")
	if strings.Contains(out, `"remove"`) {
		t.Error("scan suggests a removal")
	}
}

func TestScanDefaultsToTheProjectAndHiddenFolders(t *testing.T) {
	t.Parallel()
	cli, owner, user := rig.NewCLI(t), rig.StartOwner(t), rig.TempDir(t)
	cli.Env = []string{"HOME=" + user, "USERPROFILE=" + user} // the working directory is now a project
	lease := filepath.Join(user, ".prime", "agent", "session-leases", "a.lock")
	writePrime(t, lease, owner.Identity)
	line := suite.PIDLine(owner.Identity)
	suite.Plant(t, user, "Documents/app.pid", line)
	want := []string{lease, suite.Plant(t, user, ".tool/app.pid", line), suite.Plant(t, user, ".tool.pid", line), suite.Plant(t, cli.Home, "run/app.pid", line)}
	rows := scanRows(t, cli)
	for _, path := range want {
		if row := rows[path]; row.Verdict != "alive" || row.Watched != (path == lease) {
			t.Errorf("%s: got %+v", path, row)
		}
	}
	if len(rows) != len(want) || rows[lease].Source != "prime-agent" {
		t.Errorf("scan lists %v", rows)
	}
}

func TestScanKnowsLeaseDirectoriesAnywhere(t *testing.T) {
	t.Parallel()
	cli, owner, dir := rig.NewCLI(t), rig.StartOwner(t), rig.TempDir(t)
	own, prime := filepath.Join(dir, "job"), filepath.Join(dir, "a.lock")
	cli.Run("acquire", own, "--pid", fmt.Sprint(owner.PID)).Exits(0)
	writePrime(t, prime, owner.Identity)
	if rows := scanRows(t, cli, dir); len(rows) != 2 || rows[own].Source != "leasereap" || rows[own].Verdict != "alive" || rows[prime].Verdict != "alive" {
		t.Errorf("scan lists %v", rows)
	}
}

func TestScanAddsNoDefaultsToAConfigWithSources(t *testing.T) {
	t.Parallel()
	cli, dir := rig.NewCLI(t), rig.TempDir(t)
	suite.Configure(t, cli, suite.Source("pidfile", rig.TempDir(t)))
	suite.Plant(t, dir, "app.pid", "4242\n")
	if out := cli.Run("scan", dir).Exits(0).Stdout; strings.Contains(out, "defaults") || !strings.Contains(out, "[[source]]") {
		t.Errorf("scan prints:\n%s", out)
	}
}

func TestStatusPointsToScan(t *testing.T) {
	t.Parallel()
	cli, dir := rig.NewCLI(t), rig.TempDir(t)
	suite.WantText(t, cli.Status(dir).Exits(0).Stdout, dir, "leasereap scan")
	var sources string
	for i := range 100 {
		sources += suite.Source("pidfile", filepath.Join(dir, fmt.Sprint(i)))
	}
	suite.Configure(t, cli, sources)
	out := cli.Status().Exits(0).Stdout
	suite.WantText(t, out, "100 places", "config check", "leasereap scan")
	if strings.Count(out, "\n") > 2 {
		t.Errorf("status prints:\n%s", out)
	}
}

// The rig fails any output that shows the secret.
func TestScanTakesNoSecretForAHost(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t), rig.DeadOwner(t)
	path := suite.Put(t, cli.Path("app/d.lock"), fmt.Sprintf("%d\n%stoken\n", dead.PID, rig.Secret))
	out := cli.Run(suite.Judged(cli, "scan", "--json", filepath.Dir(path))...).Exits(0).Stdout
	suite.WantText(t, out, "d.lock", `"unknown"`)
}

func TestScanNamesAPresetThatIsOff(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t).VouchingOnWindows()
	suite.Configure(t, cli, suite.Source("pidfile", "~/elsewhere"))
	path := suite.Put(t, cli.Path(".pm2/pids/app-0.pid"), suite.PIDLine(rig.DeadOwner(t)))
	suite.WantText(t, cli.Run(suite.Judged(cli, "scan", "--json", filepath.Dir(path))...).Exits(0).Stdout, `"source":"pm2"`)
}
