// Command leasereap frees leases, lock files and pid files the moment that the
// process which owns them exits.
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/child"
	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/system"
)

func main() {
	os.Exit(child.RunReapingOrphans(func() int {
		exit := execute(system.Args())
		if by, ok := errors.AsType[signalExit](exit.err); ok {
			child.EndBy(by.Signal)
		} else if exit.err != nil {
			output.Warn(exit.err)
		}
		return exit.code
	}))
}

func execute(args []string) exitError {
	// Helpers skip the parser, which would delay the start of hold's command.
	if len(args) > 1 {
		if helper := child.Helper(args[0]); helper != nil {
			return exitOf(helper(args[1:]))
		}
	}
	root := newRoot()
	root.SetArgs(args)
	command, err := root.ExecuteC()
	// An error with no code is cobra's: it has refused the command line.
	if _, coded := errors.AsType[exitError](err); err != nil && !coded {
		err = usage(fmt.Errorf("%w\nsee '%s --help'", err, command.CommandPath()))
	}
	return exitOf(err)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "leasereap",
		Short: "Free a lease the moment its owner exits",
		Long: `A killed program leaves its lock, pid file or socket behind, and the next start
fails. leasereap frees such a record once its owner is gone.

It never removes a live owner's record and never ends a process. When it cannot
be sure, it says "unknown" and leaves the record alone.`,
		Example: `  leasereap fix                 # what blocks me here?
  leasereap service install     # free locks by themselves from now on`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(command *cobra.Command, _ []string) {
			// The wrappers pass signals on. GOTRACEBACK asks for Go's dump, to debug a hang.
			switch name := command.Name(); {
			case name == "hold", name == "run", os.Getenv("GOTRACEBACK") != "":
			case name == "check", name == "version": // they are mostly over sooner, and it takes two threads
				time.AfterFunc(10*time.Millisecond, child.EndQuietlyOnSignals)
			default:
				child.EndQuietlyOnSignals()
			}
		},
	}
	cobra.EnableCommandSorting = false
	task := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	task("When something is blocked", newFix(), newExplain(), newFree(), newStatus())
	task("To keep locks cleared", newService(), detachable(newWatch()), newSweep(), newRun())
	task("For scripts", newHold(), newAcquire(), newRelease(), newCheck(), newWait())
	task("To add a program", newScan(), newFormats(), newConfig())
	root.AddCommand(newDoctor(), newVersion(), newIdle(), newManual())
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil { // cobra checks Args, and so rejects an unknown shell, only if there is a RunE
		completion.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	}
	addExamples(root)
	return root
}

// addExamples gives cobra's built-in commands an example, as all of ours have.
func addExamples(parent *cobra.Command) {
	for _, c := range parent.Commands() {
		addExamples(c)
		if c.Example == "" {
			c.Example = "  " + c.CommandPath() + map[string]string{"help": " watch", "completion": " bash"}[c.Name()]
		}
	}
}

// group makes a command that only holds subcommands. Unlike cobra's default, it
// treats an unknown subcommand as an error.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, Example: commands[0].Example, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(commands...)
	return command
}
