package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/reaper"
	"github.com/leasereap/leasereap/leases/system"
)

// untilStopped returns a context that SIGINT and SIGTERM end.
func untilStopped() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}

func newWatch() *cobra.Command {
	var flags reapFlags
	command := &cobra.Command{
		Use:   "watch [SOURCE...]",
		Short: "Free each record the moment its owner exits",
		Long: `Free each record the moment its owner exits, until SIGINT or SIGTERM.
SIGHUP reloads the config and reopens the event file.

` + sourceHelp,
		Example: `  leasereap watch
  leasereap watch --dry-run /run/app/leases pidfile=/run/app`,
		RunE: action(func(_ *cobra.Command, args []string) error {
			ctx, stop := untilStopped()
			defer stop()
			onTerminal := output.IsTerminal(os.Stdout)
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			s, err := flags.sidecar(args, os.Stdout)
			if exit := exitOf(err); exit.code == exitUsage && system.UnderLaunchd() { // it would retry any other code for ever
				return exitError{0, exit.err}
			} else if err != nil {
				return err
			}
			s.NotifySystemd()
			go s.ReloadOnHangup(hangups, func() ([]reaper.Source, error) {
				if onTerminal && !output.IsTerminal(os.Stdout) { // the terminal has closed, so this SIGHUP is no request to reload
					stop()
				}
				return flags.sources(args)
			})
			return s.Watch(ctx)
		}),
	}
	flags.register(command)
	return command
}

func newSweep() *cobra.Command {
	flags := reapFlags{sourceFlags: sourceFlags{onePass: true}}
	command := &cobra.Command{
		Use:     "sweep [SOURCE...]",
		Short:   "Free the records whose owners are dead now, and exit",
		Long:    "Free the records whose owners are dead now, and exit. It waits up to 8 seconds\nfor a record that is busy or half written.\n\n" + sourceHelp,
		Example: "  leasereap sweep --dry-run prime-agent",
		RunE: action(func(_ *cobra.Command, args []string) error {
			ctx, stop := untilStopped()
			defer stop()
			s, err := flags.sidecar(args, os.Stdout)
			if err != nil {
				return err
			}
			defer s.ShowProgress()()
			return s.Sweep(ctx)
		}),
	}
	flags.register(command)
	return command
}
