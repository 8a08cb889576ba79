package suite

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// Explanation is the object of explain --json.
type Explanation struct {
	rig.Row
	Holders  []ListedHolder
	Blockers []struct {
		Kind, Message string
		PID           int
	}
	Next []string
}

// ListedHolder is an entry of an Explanation's holders.
type ListedHolder struct {
	PID   int
	Holds []string
	Cwd   string
}

// explainJSON also checks that no list is null.
func explainJSON(t *testing.T, cli *rig.CLI, path string) (e Explanation) {
	t.Helper()
	rig.Must(t, json.Unmarshal([]byte(cli.Run(Judged(cli, "explain", "--json", path)...).Stdout), &e))
	if e.Holders == nil || e.Blockers == nil || e.Next == nil {
		t.Errorf("a list is null or missing: %+v", e)
	}
	return e
}

// WantAdvice checks the kinds of the blockers, and the verb of the next command, or "" for none.
func WantAdvice(t *testing.T, cli *rig.CLI, path, verb string, kinds ...string) Explanation {
	t.Helper()
	e, next := explainJSON(t, cli, path), []string{}
	if verb != "" {
		next = append([]string{"leasereap"}, Judged(cli, verb, path)...)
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

// Judged is the start of a command line that sees the rig's owners.
func Judged(cli *rig.CLI, verb string, args ...string) []string {
	if cli.PidSpace != "" {
		return append([]string{verb, "--pid-space", cli.PidSpace}, args...)
	}
	return append([]string{verb}, args...)
}

// Free runs `leasereap free`.
func Free(cli *rig.CLI, args ...string) rig.Result { return cli.Run(Judged(cli, "free", args...)...) }

// WantFreedByUser checks the one event of a free, and that nothing is left of the record.
func WantFreedByUser(t *testing.T, r rig.Result, path, source string) {
	t.Helper()
	events := r.Exits(0).Events()
	if len(events) != 1 || events[0].Event.Action != rig.Reclaimed || events[0].Event.Reason != "freed-by-user" || events[0].File.Path != path || events[0].Lease.Source != source {
		t.Errorf("want one event for %s of %s, got %+v", path, source, events)
	}
	if litter, _ := filepath.Glob(filepath.Join(filepath.Dir(path), ".leasereap-*")); rig.Exists(path) || len(litter) > 0 {
		t.Errorf("%s is still there, or %q", path, litter)
	}
}

// NextCommand returns the last line of explain.
func NextCommand(cli *rig.CLI, path string) string {
	lines := strings.Split(strings.TrimSpace(cli.Explain(path).Exits(0).Stdout), "\n")
	return strings.TrimSpace(lines[len(lines)-1])
}

// WantNextCommand checks that explain ends with this command on the path.
func WantNextCommand(t *testing.T, cli *rig.CLI, verb, path string) {
	t.Helper()
	if got, want := NextCommand(cli, path), "leasereap "+strings.Join(Judged(cli, verb, path), " "); got != want {
		t.Errorf("explain ends with %q, want %q", got, want)
	}
}

// Find is an object of fix --json.
type Find struct {
	Explanation
	Port  int
	Freed bool
}

// Fix runs `leasereap fix --json`, with this error text as its input unless that is "".
func Fix(t *testing.T, cli *rig.CLI, code int, text string, args ...string) (finds []Find) {
	t.Helper()
	if cli = new(*cli); text != "" {
		cli.Stdin, args = text, append(args, "-")
	}
	for line := range strings.Lines(cli.Run(Judged(cli, "fix", append(args, "--json")...)...).Exits(code).Stdout) {
		var find Find
		rig.Must(t, json.Unmarshal([]byte(line), &find))
		finds = append(finds, find)
	}
	return finds
}
