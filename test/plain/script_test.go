package plain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// TestCommandLine runs the scripts in testdata. $WORK is the scratch home, and $HELPER a
// program. Beside testscript's own commands they have:
//
//	leasereap ARG...            run it, and expect the exit code 0
//	exits CODE ARG...           run it, and expect that code
//	input TEXT                  give the next command this stdin
//	says STREAM TEXT...         stdout or stderr has each text; with ! it has none
//	story PATH [EVENT...]       the last command wrote exactly these events on the path
//	live NAME, dead NAME        set $NAME to the pid of a running or a killed process
//	put PATH [LINE...]          write a file, and the folders above it
//	holds PATH [LINE...]        the file is still as put wrote it
//	empty PATH                  the folder has no entry
//	backdate PATH DURATION      make all under the path that old
//	configure FILE              make the file the config, and set $CONFIG
func TestCommandLine(t *testing.T) {
	t.Parallel()
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range scriptCommands {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			s := ts.Value(script{}).(script)
			s.TestScript, s.negated = ts, negated
			if negated && name != "says" {
				ts.Fatalf("%s takes no !", name)
			}
			command(s, args)
		}
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: commands, Setup: func(env *testscript.Env) error {
		t := env.T().(testing.TB)
		cli := rig.NewCLI(t)
		cli.Home = env.WorkDir
		env.Setenv("HELPER", suite.HelperCommand()[0])
		env.Values[script{}] = script{t: t, cli: cli}
		return nil
	}})
}

type script struct {
	*testscript.TestScript
	t       testing.TB
	cli     *rig.CLI
	negated bool
}

var scriptCommands = map[string]func(s script, args []string){
	"leasereap": func(s script, args []string) { s.run("0", args) },
	"exits":     func(s script, args []string) { s.run(args[0], args[1:]) },
	"input":     func(s script, args []string) { s.cli.Stdin = args[0] },
	"says": func(s script, args []string) {
		for _, text := range args[1:] {
			if strings.Contains(filepath.ToSlash(s.ReadFile(args[0])), filepath.ToSlash(text)) == s.negated {
				s.Fatalf("%s has %q: %v", args[0], text, s.negated)
			}
		}
	},
	"story": func(s script, args []string) {
		if got := rig.ParseEvents(s.t, s.ReadFile("stdout")).About(s.MkAbs(args[0])); !slices.Equal(got, args[1:]) {
			s.Fatalf("got the events %q", got)
		}
	},
	"live": func(s script, args []string) { s.Setenv(args[0], strconv.Itoa(rig.StartOwner(s.t).PID)) },
	"dead": func(s script, args []string) {
		s.cli.VouchingOnWindows()
		s.Setenv(args[0], strconv.Itoa(rig.DeadOwner(s.t).PID))
	},
	"put": func(s script, args []string) { suite.Put(s.t, s.MkAbs(args[0]), linesOf(args[1:])) },
	"holds": func(s script, args []string) {
		if got := s.ReadFile(args[0]); got != linesOf(args[1:]) {
			s.Fatalf("it holds %q", got)
		}
	},
	"empty": func(s script, args []string) { rig.MakeFolder(s.t, s.MkAbs(args[0])).HoldsOnly() },
	"backdate": func(s script, args []string) {
		age, err := time.ParseDuration(args[1])
		s.Check(err)
		suite.Backdate(s.t, s.MkAbs(args[0]), age)
	},
	"configure": func(s script, args []string) { s.Setenv("CONFIG", suite.Configure(s.t, s.cli, s.ReadFile(args[0]))) },
}

func (s script) run(code string, args []string) {
	if slices.Contains([]string{"sweep", "status", "scan", "explain", "free", "check", "wait", "fix"}, args[0]) {
		args = suite.Judged(s.cli, args[0], args[1:]...)
	}
	s.cli.Dir = s.MkAbs(".")
	r := s.cli.Run(args...)
	s.cli.Stdin = ""
	fmt.Fprint(s.Stdout(), r.Stdout)
	fmt.Fprint(s.Stderr(), r.Stderr)
	if strconv.Itoa(r.Code) != code {
		s.Fatalf("the exit code is %d", r.Code)
	}
}

func linesOf(lines []string) string { return strings.Join(append(slices.Clip(lines), ""), "\n") }
