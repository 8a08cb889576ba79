package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/hold"
	"github.com/leasereap/leasereap/leases/owner"
)

func pidFlag(command *cobra.Command, pid *int) {
	command.Flags().IntVar(pid, "pid", 0, "the owner (default: the nearest ancestor that is not a shell or a similar wrapper)")
}

// candidateOwners returns the process of --pid, or else our ancestors up to the
// agent.
func candidateOwners(command *cobra.Command, pid int) ([]leases.Owner, error) {
	if !command.Flags().Changed("pid") {
		return upToAgent()
	}
	if pid < 1 {
		return nil, usage(fmt.Errorf("--pid: expected a pid above 0, got %d", pid))
	}
	o, err := owner.Identify(pid)
	return []leases.Owner{o}, err
}

func newAcquire() *cobra.Command {
	var pid int
	var flags leaseFlags
	command := &cobra.Command{
		Use:   "acquire PATH [--pid N]",
		Short: "Take a lease on behalf of a longer-lived process",
		Long: `Take the lease PATH on behalf of a longer-lived process, as a hook does for its
agent. It lasts until 'leasereap release', or until that process exits. The exit
code is 75 if another process holds it.`,
		Example: "  leasereap acquire ~/.cache/session.lock || exit",
		RunE: action(func(command *cobra.Command, args []string) error {
			path, err := flags.path(args)
			if err != nil {
				return err
			}
			owners, err := candidateOwners(command, pid)
			if err != nil {
				return err
			}
			return refusal(hold.Claim(context.Background(), path, owners[len(owners)-1], flags.options))
		}),
	}
	pidFlag(command, &pid)
	flags.register(command)
	return command
}

func newRelease() *cobra.Command {
	var pid int
	var flags target
	command := &cobra.Command{
		Use:   "release PATH [--pid N]",
		Short: "Give up a lease that acquire took",
		Long: `Give up the lease PATH that acquire took for the same process. A dead lease is
removed too, and none at all is no error. The exit code is 75 if another process
holds it.`,
		Example: "  leasereap release ~/.cache/session.lock",
		RunE: action(func(command *cobra.Command, args []string) error {
			path, err := flags.path(args)
			if err != nil {
				return err
			}
			owners, err := candidateOwners(command, pid) // a dead lease can be removed even if no owner is found
			if _, misused := errors.AsType[exitError](err); misused {
				return err
			}
			err = hold.Unclaim(path, owners...)
			if other, ok := errors.AsType[*hold.BusyError](err); ok && other.Claimed && pid == 0 {
				err = fmt.Errorf("%w; if acquire took it for that process, say --pid %d", err, other.Holder.PID)
			} else if ok && !other.Claimed {
				err = fmt.Errorf("%w, and ends when its command does", err)
			}
			return refusal(err)
		}),
	}
	flags.register(command)
	pidFlag(command, &pid)
	return command
}
