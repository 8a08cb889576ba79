package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/service"
)

func newService() *cobra.Command {
	var o service.Options
	sub := func(use, short, example string, body func(s *service.Service, definition string) error) *cobra.Command {
		command := &cobra.Command{
			Use: use, Short: short, Example: "  leasereap service " + example,
			RunE: action(func(command *cobra.Command, args []string) error {
				s, definition, err := defineService(o, args, command.Name() == "install")
				if err != nil {
					return usage(err)
				}
				return body(s, definition)
			}),
		}
		command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
			return usage(fmt.Errorf("%w; watch's own flags go after --", err))
		})
		command.Flags().StringVar(&o.Manager, "manager", service.NativeManager(), "systemd, launchd, termux or windows")
		completeFlag(command, "manager", "systemd", "launchd", "termux", "windows")
		command.Flags().BoolVar(&o.System, "system", false, "a unit of the system's systemd, not the user's")
		return command
	}
	show := sub("print [-- WATCH-ARG...]", "Print the definition of a service that runs watch", "print -- --metrics 9464",
		func(_ *service.Service, definition string) error { _, err := fmt.Print(definition); return err })
	install := sub("install [-- WATCH-ARG...]", "Install that service, and start it", "install -- prime-agent harmon", (*service.Service).Install)
	uninstall := sub("uninstall", "Stop that service, and remove it", "uninstall",
		func(s *service.Service, _ string) error { return s.Uninstall() })
	status := sub("status", "Say whether that service runs, which projects it serves, and its last events", "status", func(s *service.Service, _ string) error {
		if !s.Status(os.Stdout) {
			return exitError{code: exitFailure}
		}
		return nil
	})
	uninstall.Args, status.Args = cobra.NoArgs, cobra.NoArgs
	for _, command := range []*cobra.Command{show, install} {
		command.Flags().StringVar(&o.Program, "program", "", "the `PATH` of leasereap in the definition (default: this one)")
	}
	for _, command := range []*cobra.Command{install, uninstall} {
		command.Flags().BoolVar(&o.FilesOnly, "files-only", false, "change the file, but do not call the service manager")
	}
	return group("service", "Keep watch running, under this system's service manager", show, install, status, uninstall)
}

// detachable gives watch the hidden flag with which the logon task starts it.
func detachable(watch *cobra.Command) *cobra.Command {
	log := watch.Flags().String(service.DetachFlag, "", "leave the console, and append diagnostics to `FILE`")
	_ = watch.Flags().MarkHidden(service.DetachFlag)
	watch.PreRunE = func(*cobra.Command, []string) error {
		if *log == "" {
			return nil
		}
		return usage(service.DetachConsole(*log))
	}
	run := watch.RunE
	watch.RunE = func(command *cobra.Command, args []string) error {
		err := run(command, args)
		if *log != "" && exitOf(err).code == exitUsage {
			service.DisableTask()
		}
		return err
	}
	return watch
}

// defineService parses watch's arguments and returns the service that runs them. If
// it is to run on this machine, its config and sources are checked too.
func defineService(o service.Options, args []string, runsHere bool) (s *service.Service, definition string, err error) {
	s, err = service.New(o)
	if err != nil {
		return nil, "", err
	}
	var flags reapFlags
	watch := &cobra.Command{}
	flags.register(watch)
	if err = watch.ParseFlags(args); errors.Is(err, pflag.ErrHelp) {
		err = errors.New("`leasereap watch --help` lists its arguments")
	}
	parsed := watch.Flags()
	restorePath := s.CaptureEnvironment(flags.resolver.ConfigPath)
	defer restorePath()
	if err == nil && runsHere {
		_, err = flags.check(parsed.Args())
	}
	if err != nil {
		return nil, "", fmt.Errorf("watch: %w", err)
	}
	definition, err = s.Definition(service.Watch{
		Args:       args,
		SetsEvents: parsed.Changed("events"),
		HasPaths:   parsed.NArg() > 0 || parsed.Changed("config") || parsed.Changed("events"),
	})
	return s, definition, err
}
