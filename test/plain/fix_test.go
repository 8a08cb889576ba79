package plain

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestFixReadsErrorTextAsProgramsPrintIt(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t).VouchingOnWindows()
	path := suite.Backdate(t, suite.Put(t, cli.Path("my app/run/a.pid"), suite.PIDLine(rig.DeadOwner(t))), time.Minute)
	cli.Dir = cli.Path("my app")
	for _, text := range []string{
		"fatal: Unable to create '" + path + "': File exists.",
		"\x1b[31mError:\x1b[0m \x1b[1m" + path + "\x1b[22m exists\r\n",
		"remove \u201c" + path + "\u201d, or \u00abrun/b.pid\u00bb",
		"A server is already running. Check " + path + ".\r\nExiting",
		"Error: Already running on PID 7 (or pid file 'run/a.pid' is stale)",
		`cannot lock .\run\a.pid`,
		"open(path=`~/my app/run/a.pid`)",
		`{"level":"error","path":"run/a.pid","code":1}`,
		"Lock file is already being held\n    at /usr/lib/x.js:3:4",
		"locked: " + filepath.Dir(path),
		"$(touch pwned); `touch pwned` ./run/a.pid",
	} {
		if finds := suite.Fix(t, cli, 1, text); len(finds) != 1 || finds[0].Path != path || finds[0].Verdict != "dead" || finds[0].Freed {
			t.Errorf("%q: got %+v", text, finds)
		}
	}
	if rig.Exists(cli.Path("my app/pwned")) {
		t.Error("the text has reached a shell")
	}
	suite.Fix(t, cli, 2, strings.Repeat(path+"\n", 1<<16), "--yes")
	suite.WantKept(t, path)
}

func TestFixAnswersClaudeCode(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t).VouchingOnWindows()
	path := suite.Put(t, cli.Path("app/a.pid"), suite.PIDLine(rig.DeadOwner(t)))
	answer := func(text string) string {
		input, err := json.Marshal(map[string]string{"hook_event_name": "PostToolUseFailure", "cwd": cli.Path("app"), "error": text})
		rig.Must(t, err)
		cli.Stdin = string(input)
		return cli.Run(suite.Judged(cli, "fix", "--hook", "claude-code", "-")...).Exits(0).Stdout
	}
	suite.WantText(t, answer("Exit code 1\na.pid exists"), `"hookEventName":"PostToolUseFailure"`, "additionalContext", "fix --yes")
	suite.WantKept(t, path)
	for _, text := range []string{"Exit code 1", "main.go:3000: undefined: x", "Exit code 127\n./missing.sh: not found"} {
		if got := answer(text); got != "" {
			t.Errorf("%q: it says %s", text, got)
		}
	}
}

func TestFixNamesWhoHasAPort(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer listener.Close()
	cli, port := rig.NewCLI(t), listener.Addr().(*net.TCPAddr).Port
	suite.Fix(t, cli, 4, fmt.Sprintf("GET http://localhost:%d/api returned 500", port))
	for _, format := range []string{
		"Error: listen EADDRINUSE: address already in use :::%d", "listen tcp 127.0.0.1:%d: bind: address already in use",
		"[ERROR] Connection in use: ('0.0.0.0', %d)", "Port %d is already in use", "bind() to [::]:%d failed",
	} {
		finds := suite.Fix(t, cli, 1, fmt.Sprintf(format, port))
		if len(finds) != 1 || finds[0].Port != port || len(finds[0].Next) > 0 || !slices.ContainsFunc(finds[0].Holders, func(h suite.ListedHolder) bool { return h.PID == os.Getpid() }) {
			t.Errorf("%q: want this process, and no command, got %+v", format, finds)
		}
	}
}
