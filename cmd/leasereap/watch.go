package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/leases/reaper"
	"github.com/leasereap/leasereap/watcher"
)

// reapFlags are the flags of every command that reclaims.
type reapFlags struct {
	sourceFlags
	options reaper.Options
}

func (f *reapFlags) register(command *cobra.Command) {
	f.sourceFlags.register(command)
	flags := command.Flags()
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "report dead records as lease-stale, and change nothing")
	flags.StringVar(&f.options.Backend, "backend", "auto", "how to hear of exits: auto, "+strings.Join(watcher.Backends(), ", "))
	flags.BoolVar(&f.options.Early, "early", false, "with --backend ebpf: reclaim as an owner begins to exit, while it may still hold ports and kernel locks")
	flags.DurationVar(&f.options.PollInterval, "poll-interval", time.Second, "how often to look at owners and folders that have to be polled")
}

func (f *reapFlags) reaper(args []string, out *os.File) (*reaper.Reaper, error) {
	o := f.options
	if o.PollInterval <= 0 {
		return nil, usage(errors.New("--poll-interval: expected a duration above zero"))
	}
	var err error
	if o.Sources, err = f.sources(args); err != nil {
		return nil, err
	}
	// A reader that closes the pipe must not stop leases from being freed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	o.Events, o.Version = sinkFor(out), version()
	o.Warn = func(err error) {
		warn(fmt.Errorf("cannot write events: %w; leases are still freed, and their events wait in tombstones", err))
	}
	r, err := reaper.New(o)
	return r, usage(err)
}

func (f *reapFlags) reload(ctx context.Context, r *reaper.Reaper, args []string) {
	sources, err := f.sources(args)
	if err == nil {
		err = r.Reload(ctx, sources)
	}
	if err != nil {
		warn(fmt.Errorf("not reloaded, and the old config stays in force: %w", err))
	} else {
		fmt.Fprintln(os.Stderr, "leasereap: reloaded")
	}
}

// untilStopped returns a context that SIGINT and SIGTERM end.
func untilStopped() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}

func newWatch() *cobra.Command {
	var flags reapFlags
	command := &cobra.Command{
		Use:   "watch [SOURCE...]",
		Short: "Free each record the moment its owner exits",
		Long:  "Free each record the moment its owner exits, until SIGINT or SIGTERM.\nSIGHUP reloads the config.\n\n" + sourceHelp,
		Example: `  leasereap watch
  leasereap watch --dry-run /run/app/leases`,
		RunE: action(func(_ *cobra.Command, args []string) error {
			ctx, stop := untilStopped()
			defer stop()
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			r, err := flags.reaper(args, os.Stdout)
			if err != nil {
				return err
			}
			go func() {
				for range hangups {
					flags.reload(ctx, r, args)
				}
			}()
			return r.Watch(ctx)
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
		Long:    "Free the records whose owners are dead now, and exit.\n\n" + sourceHelp,
		Example: "  leasereap sweep --dry-run prime-agent",
		RunE: action(func(_ *cobra.Command, args []string) error {
			ctx, stop := untilStopped()
			defer stop()
			r, err := flags.reaper(args, os.Stdout)
			if err != nil {
				return err
			}
			return r.Sweep(ctx)
		}),
	}
	flags.register(command)
	return command
}
