package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/config"
	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/records"
)

const fixHelp = `Find what keeps a program from starting, free it if that is safe, and print the
command for whatever is left. leasereap never ends a process itself.

With no argument, fix looks at this project, at processes in it whose parent has
gone, and at your own locks and sockets elsewhere. Give it PATHs or :PORTs to
look only at those, or - to read an error message and look at what that names.

Unasked, it removes only what 'leasereap sweep' would. On a terminal it asks
about the rest. --yes also removes what is dead and in this project, or named. A
lock that nothing shows to be dead needs both --yes and its own PATH.

The exit code is 0 if something was freed and nothing still blocks, 1 if
something still may, and 4 if nothing was found.`

// maxErrorText bounds what fix reads from stdin.
const maxErrorText = 1 << 20

type fixFlags struct {
	recordFlags
	yes, dryRun, asJSON, remember bool
	hook                          string
}

func newFix() *cobra.Command {
	var f fixFlags
	command := &cobra.Command{
		Use:   "fix [PATH... | :PORT... | -]",
		Short: "Find what blocks a program, and free it or say what to do",
		Long:  fixHelp,
		Example: `  leasereap fix                        # what blocks me here?
  leasereap fix .git/index.lock :3000
  npm run dev 2>&1 | leasereap fix -   # from the error message`,
		RunE: action(func(_ *cobra.Command, args []string) error {
			if err := f.check(args); err != nil {
				return usage(err)
			}
			if f.hook != "" {
				return f.answerClaudeCode()
			}
			return f.run(args)
		}),
	}
	f.sourceFlags.register(command)
	flags := command.Flags()
	flags.BoolVarP(&f.yes, "yes", "y", false, "ask nothing; also remove what is dead and in this project, or is named")
	flags.BoolVar(&f.dryRun, "dry-run", false, "change nothing")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object for each find, and never ask")
	flags.BoolVar(&f.remember, "remember", false, "also add each PATH to the config, so that watch and sweep remove it from now on")
	flags.StringVar(&f.hook, "hook", "", `with -, read and answer a failed tool call of this agent: "claude-code"`)
	return command
}

func (f *fixFlags) check(args []string) error {
	readsText := slices.Contains(args, "-")
	switch {
	case readsText && len(args) > 1:
		return errors.New("expected either - or other arguments")
	case f.remember && (readsText || len(args) == 0 || slices.ContainsFunc(args, isPort)):
		return errors.New("--remember: expected the PATH of each record to remember")
	case f.hook != "" && (f.hook != "claude-code" || !readsText || f.yes || f.asJSON):
		return errors.New(`--hook: expected "claude-code" and -, with neither --yes nor --json`)
	default:
		return nil
	}
}

func isPort(arg string) bool { return strings.HasPrefix(arg, ":") }

func (f *fixFlags) run(args []string) error {
	var mentions *records.Mentions
	if slices.Equal(args, []string{"-"}) {
		text, err := io.ReadAll(io.LimitReader(os.Stdin, maxErrorText+1))
		if err != nil || len(text) > maxErrorText {
			return usage(cmp.Or(err, errors.New("expected an error message of at most 1 MiB; pass it through tail")))
		}
		args = nil
		if m := records.ErrorText(text, config.WorkingProjects()); !m.Nothing() {
			mentions = &m
		}
	}
	if f.remember {
		if err := f.rememberAll(args); err != nil {
			return err
		}
	}
	run, err := f.begin(os.Stdout)
	if err != nil {
		return err
	}
	switch {
	case mentions != nil:
		run.fix(run.Mentioned(*mentions), records.Query{})
	case len(args) == 0:
		run.fixEverywhere()
	default:
		if err := run.fixArguments(args); err != nil {
			return err
		}
	}
	return run.end(mentions == nil && len(args) == 0)
}

// rememberAll checks every record before it changes the config.
func (f *fixFlags) rememberAll(args []string) error {
	path := cmp.Or(f.resolver.ConfigPath, config.DefaultPath())
	for _, write := range []bool{false, true} {
		for _, arg := range args {
			q, err := f.resolver.Query(arg)
			if err != nil {
				return usage(err)
			}
			r, err := q.Remember()
			if err == nil && strings.Contains(r.Path, "${") {
				err = fmt.Errorf("a config cannot hold the path %s", r.Path)
			}
			switch {
			case err != nil:
				return usage(fmt.Errorf("--remember: %w", err))
			case !write:
			case r.Served:
				output.Say("watch and sweep remove " + r.Path + " already")
			case f.dryRun:
				output.Say("would add " + r.Path + " to " + path)
			default:
				if err := config.Append(path, output.RememberedTables(r, q.SharedPIDSpace)); err != nil {
					return err
				}
				output.Say("added " + r.Path + " to " + path + "; a running watch takes it up at its next start or SIGHUP")
			}
		}
	}
	return nil
}

// answerClaudeCode is a PostToolUseFailure hook. It is silent unless it has something to tell.
func (f *fixFlags) answerClaudeCode() error {
	var call struct{ Cwd, Error string }
	if err := json.NewDecoder(io.LimitReader(os.Stdin, 16*maxErrorText)).Decode(&call); err != nil {
		return fmt.Errorf("--hook: expected Claude Code's JSON on stdin: %w", err)
	}
	_ = os.Chdir(call.Cwd) // or else its relative paths lead nowhere
	m := records.ErrorText([]byte(call.Error[max(len(call.Error)-maxErrorText, 0):]), config.WorkingProjects())
	if m.Nothing() {
		return nil
	}
	var report strings.Builder
	run, err := f.begin(&report)
	if err != nil {
		return exitOf(err).err // an exit code of 2 would mean something to Claude Code
	}
	run.fix(run.Mentioned(m), records.Query{})
	switch {
	case run.left > 0:
		report.WriteString("Do not remove these with rm. Run a command above only if you know that what holds or made the lock is no longer wanted; otherwise ask the user.")
	case run.freed > 0:
		report.WriteString("Run the command again.")
	default:
		return run.failures
	}
	output.ToClaudeCode(os.Stdout, "leasereap looked at the locks and ports in this error:\n"+report.String())
	return nil
}
