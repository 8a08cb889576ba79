package plain

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func utf16Text(order binary.AppendByteOrder, text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

// spellings are the ways in which people and their tools save one text.
var spellings = map[string]func(string) string{
	"clean":            func(s string) string { return s },
	"CRLF":             crlf,
	"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"BOM":              func(s string) string { return "\ufeff" + s },
	"UTF-16LE":         func(s string) string { return utf16Text(binary.LittleEndian, "\ufeff"+crlf(s)) },
	"UTF-16BE":         func(s string) string { return utf16Text(binary.BigEndian, "\ufeff"+s) },
	"padded":           func(s string) string { return " \t" + strings.ReplaceAll(s, "\n", "  \n") + "\n" },
	"no final newline": strings.TrimSpace,
}

func TestRecordsInEverySpelling(t *testing.T) {
	t.Parallel()
	cli, live, dead := rig.NewCLI(t).VouchingOnWindows(), rig.StartOwner(t).Identity, rig.DeadOwner(t)
	dir, owners := cli.Path("Zoë's 作業 files"), map[string]rig.Identity{}
	for name, spell := range spellings {
		for _, owner := range []rig.Identity{live, dead} {
			for ending, text := range map[string]string{
				".pid":         "%d\n",
				".json":        "{\n  \"sessionId\": \"né 𝄞\",\n  \"pid\": %d\n}\n",
				"-string.json": "{\n  \"sessionId\": \"né 𝄞\",\n  \"pid\": \"%d\"\n}\n",
			} {
				path := filepath.Join(dir, fmt.Sprint("名 ", name, " ", owner.PID, ending))
				owners[suite.Put(t, path, spell(fmt.Sprintf(text, owner.PID)))] = owner
			}
		}
	}
	sources := []string{"pidfile=" + dir, "agentctl=" + dir}
	events := cli.Sweep(sources...).Exits(0).Events()
	rows := cli.Rows(sources...)
	for path, owner := range owners {
		if owner == dead {
			suite.WantReclaimed(t, events, path, suite.ReclaimedMissing)
		} else if row := rows[path]; row.Verdict != "alive" || row.PID != live.PID {
			t.Errorf("status says %+v of %s", row, path)
		}
	}
	for _, e := range events {
		if e.Process.PID != dead.PID || e.Lease.Source == "agentctl" && e.Lease.Fields["session_id"] != "né 𝄞" {
			t.Errorf("misread: %v", e)
		}
	}
}

func TestScanAndStatusDecodeAlike(t *testing.T) {
	t.Parallel()
	cli, dead := rig.NewCLI(t).VouchingOnWindows(), rig.DeadOwner(t)
	verdicts := map[string]string{}
	for name, spell := range spellings {
		verdicts[suite.Put(t, cli.Path("run/"+name+".pid"), spell(suite.PIDLine(dead)))] = "dead"
	}
	unmarked := suite.Put(t, cli.Path("run/unmarked.pid"), utf16Text(binary.LittleEndian, suite.PIDLine(dead)))
	verdicts[unmarked] = "unknown"
	suite.Backdate(t, cli.Path("run"), time.Minute)
	listed := cli.Rows("pidfile=" + cli.Path("run"))
	scanned := map[string]string{}
	for line := range strings.Lines(cli.Run(suite.Judged(cli, "scan", "--json", cli.Path("run"))...).Exits(0).Stdout) {
		var row rig.Row
		rig.Must(t, json.Unmarshal([]byte(line), &row))
		scanned[row.Path] = row.Verdict
	}
	for path, want := range verdicts {
		if listed[path].Verdict != want || scanned[path] != want {
			t.Errorf("%s: status says %q and scan %q, want %s", path, listed[path].Verdict, scanned[path], want)
		}
	}
	owner := rig.StartOwner(t)
	live := suite.Put(t, cli.Path("live.pid"), utf16Text(binary.LittleEndian, suite.PIDLine(owner.Identity)))
	suite.WantText(t, suite.Free(cli, "--yes", live).Exits(1).Stderr, fmt.Sprint("pid ", owner.PID))
	cut := suite.Put(t, cli.Path("cut.pid"), utf16Text(binary.BigEndian, "\ufeff12345")+"\x01")
	suite.WantText(t, cli.Explain("pidfile="+cut).Exits(0).Stdout, "not valid text")
	suite.WantText(t, cli.Explain(unmarked).Exits(0).Stdout, "UTF-16 with no byte order mark")
	suite.WantStory(t, cli.Sweep("pidfile="+unmarked).Exits(0).Events(), unmarked, suite.Unreadable)
}

func TestConfigsInEverySpelling(t *testing.T) {
	t.Parallel()
	for name, spell := range spellings {
		t.Run(name, func(t *testing.T) {
			cli := rig.NewCLI(t).VouchingOnWindows()
			path := suite.Put(t, cli.Path("mes réglages/作業 dir/a.pid"), suite.PIDLine(rig.DeadOwner(t)))
			file := suite.Put(t, cli.Path("mes réglages/my config.toml"), spell("# café"+suite.Source("pidfile", "作業 dir")))
			suite.WantReclaimed(t, cli.Sweep("--config", file).Exits(0).Events(), path, suite.ReclaimedMissing)
		})
	}
}

func TestAmbiguousRecordsAreUnknown(t *testing.T) {
	t.Parallel()
	cli, pid := rig.NewCLI(t).VouchingOnWindows(), fmt.Sprint(rig.DeadOwner(t).PID)
	causes := map[string]string{}
	for name, c := range map[string]struct{ text, cause string }{
		"two.pid":      {"PID 1\n", "not an integer"},
		"grouped.pid":  {"1,PID\n", "not an integer"},
		"hex.pid":      {"0xPID\n", "not an integer"},
		"negative.pid": {"-PID\n", "not an integer"},
		"token.pid":    {rig.Secret + "PID\n", "not an integer"},
		"blank.pid":    {"\ufeff \r\n", "empty"},
		"twice.json":   {`{"pid":PID,"pid":1}`, "twice"},
		"list.json":    {`{"pid":[PID]}`, "no pid"},
		"token.json":   {`{"pid":"` + rig.Secret + `PID"}`, "not an integer"},
		"joined.json":  {`{"pid":PID}{"pid":1}`, "JSON"},
		"torn.json":    {`{"pid":PID,"prompt":"` + rig.Secret, "JSON"},
	} {
		causes[suite.Put(t, cli.Path("run/"+name), strings.ReplaceAll(c.text, "PID", pid))] = c.cause
	}
	suite.Configure(t, cli, suite.Source("pidfile", "~/run")+suite.Source("agentctl", "~/run"))
	defer rig.Untouched(t, suite.Backdate(t, cli.Path("run"), time.Minute))()
	events := cli.Sweep().Exits(0).Events()
	cli.Status().Exits(0)
	for path, cause := range causes {
		suite.WantStory(t, events, path, suite.Unreadable)
		suite.WantText(t, fmt.Sprint(events.Matching("", path)), cause)
		suite.WantText(t, cli.Explain(path).Exits(0).Stdout, "unknown", cause)
	}
}
