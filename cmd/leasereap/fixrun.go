package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/config"
	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/records"
	"github.com/leasereap/leasereap/leases/wording"
)

// maxOthers is how many finds outside the project a terminal is shown.
const maxOthers = 10

// fixRun is one run of fix.
type fixRun struct {
	records.Fixer
	flags *fixFlags
	out   io.Writer
	// freed and left count the finds that the exit code is about.
	freed, left    int
	failures       error
	foundElsewhere bool
}

func (f *fixFlags) begin(out io.Writer) (*fixRun, error) {
	scanner, _, err := f.scanner()
	if err != nil {
		return nil, err
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a closed pipe cannot end a removal half way
	eventStream := os.Stdout
	if f.asJSON || f.hook != "" {
		eventStream = os.Stderr
	}
	run := &fixRun{flags: f, out: out}
	run.Search, run.Yes = records.Search{Scanner: *scanner, Projects: config.WorkingProjects()}, f.yes
	run.FreeOptions = freeOptions(eventStream, scanner.Sources)
	if terminal := openTerminal(); terminal != nil && !f.asJSON && f.hook == "" {
		answers := bufio.NewReader(terminal)
		run.Ask = func(d records.Diagnosis) error {
			output.Obstacle(os.Stderr, d)
			return ask(answers, "  "+wording.Question(d))
		}
	}
	return run, nil
}

// openTerminal returns nil if nobody would see a question. stdin may be the error message.
func openTerminal() *os.File {
	if !output.IsTerminal(os.Stderr) || !output.IsTerminal(os.Stdout) {
		return nil
	}
	if output.IsTerminal(os.Stdin) {
		return os.Stdin
	}
	name := "/dev/tty"
	if runtime.GOOS == "windows" {
		name = "CONIN$"
	}
	terminal, _ := os.Open(name)
	return terminal
}

func (r *fixRun) fixEverywhere() {
	update, finish := output.ScanProgress()
	r.Progress = update
	finds, err := r.Everywhere()
	finish()
	if !r.flags.dryRun {
		err = errors.Join(err, r.Sweep(finds))
	}
	if err != nil { // a place that cannot be read says nothing of the project
		output.Warn(err)
	}
	elsewhere := slices.IndexFunc(finds, func(f *records.Find) bool { return !f.Counts })
	if elsewhere < 0 {
		elsewhere = len(finds)
	}
	r.fix(finds[:elsewhere], records.Query{})
	others, more := finds[elsewhere:], 0
	if output.IsTerminal(os.Stdout) && !r.flags.asJSON && len(others) > maxOthers {
		others, more = others[:maxOthers], len(others)-maxOthers
	}
	if r.foundElsewhere = len(others) > 0; r.foundElsewhere {
		r.say("Outside this project, the newest first:")
	}
	r.fix(others, records.Query{})
	if more > 0 {
		r.say(fmt.Sprintf("and %d older ones; 'leasereap fix | less' lists them all", more))
	}
}

func (r *fixRun) fixArguments(args []string) error {
	queries, ports := map[string]records.Query{}, map[string]int{}
	for _, arg := range args {
		var err error
		if isPort(arg) {
			ports[arg], err = parsePort(arg)
		} else {
			queries[arg], err = r.flags.resolver.Query(arg)
		}
		if err != nil {
			return usage(err)
		}
	}
	// Each argument comes first, or it could be found as the neighbour of another, with less consent.
	for _, arg := range args {
		if isPort(arg) {
			r.fix(r.Port(ports[arg]), records.Query{})
			continue
		}
		finds, err := r.Named(queries[arg])
		if _, err := os.Lstat(queries[arg].Path); errors.Is(err, fs.ErrNotExist) && finds == nil {
			output.Say(arg + ": no such file; for a port, write :NUMBER")
		}
		r.fail(err)
		r.fix(finds, queries[arg])
	}
	for _, arg := range args {
		if !isPort(arg) {
			r.fix(r.Around(queries[arg].Path), records.Query{})
		}
	}
	return nil
}

func parsePort(arg string) (int, error) {
	port, err := strconv.ParseUint(arg[1:], 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%s: expected a port from :1 to :65535; for a file of that name, write ./%[1]s", arg)
	}
	return int(port), nil
}

// fix acts on each find, and tells of it. q is their query, if they came from an argument.
func (r *fixRun) fix(finds []*records.Find, q records.Query) {
	for _, f := range finds {
		if !r.flags.dryRun {
			r.fail(r.Fix(f, q))
		}
		args := r.flags.argsFor(records.Query{Path: wording.Name(f.Path, f.Row), Format: q.Format, SharedPIDSpace: r.SharedPIDSpace})
		if r.flags.asJSON {
			output.FindJSON(r.out, f, args)
		} else {
			output.Find(r.out, f, args, r.flags.dryRun && r.WouldFree(f))
		}
		switch {
		case f.Counts && f.Freed:
			r.freed++
		case f.Counts:
			r.left++
		}
		if f.Freed && f.Format.Kind == "symlink" && f.Format.Record != "" { // its directory is a record of its own now
			r.fix(r.Leftovers(f), records.Query{})
		}
	}
}

func (r *fixRun) fail(err error) {
	if err != nil {
		r.failures = errors.Join(r.failures, err)
	}
}

func (r *fixRun) say(line string) {
	if !r.flags.asJSON {
		fmt.Fprintln(r.out, line)
	}
}

func (r *fixRun) end(searchedEverywhere bool) error {
	lockFiles := ""
	if r.LockFiles > 0 {
		lockFiles = fmt.Sprintf(" (empty lock files, which are mostly meant to stay: %d)", r.LockFiles)
	}
	switch {
	case r.left > 0 || r.failures != nil:
		return exitError{exitFailure, r.failures}
	case r.freed > 0:
		return nil
	case r.foundElsewhere:
		r.say("nothing was found in this project, so the cause may be among those above" + lockFiles)
	case searchedEverywhere:
		r.say("nothing blocks this project" + lockFiles)
	default:
		r.say("nothing there is locked or taken; a bare 'leasereap fix' searches the whole project" + lockFiles)
	}
	return exitError{code: exitNoRecord}
}
