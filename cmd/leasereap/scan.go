package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/config"
	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/records"
)

func newScan() *cobra.Command {
	var flags sourceFlags
	var asJSON bool
	command := &cobra.Command{
		Use:   "scan [DIR...]",
		Short: "Search folders for any program's lock and pid files, and change nothing",
		Long: `Search folders for whatever looks like a lock or pid file, with or without a
preset. Print each one's verdict, and the config lines that would watch it.
Nothing is changed.

With no DIR, scan searches the project, the home folder's hidden and state
folders, and your own entries in the temporary and runtime folders.
It skips node_modules and the like, follows no link and crosses no mount.`,
		Example: `  leasereap scan
  leasereap scan --json ~/src | jq 'select(.verdict == "dead")'`,
		RunE: action(func(_ *cobra.Command, roots []string) error {
			scanner, c, err := flags.scanner()
			if err != nil {
				return err
			}
			if len(roots) == 0 {
				roots = records.DefaultRoots(config.WorkingProjects())
			}
			update, finish := output.ScanProgress()
			scanner.Progress = update
			findings, counts, err := scanner.Scan(roots)
			finish()
			out := bufio.NewWriter(os.Stdout)
			if asJSON {
				output.ScanJSON(out, findings)
				if counts.Unreadable > 0 {
					output.Warn(fmt.Errorf("folders that could not be read: %d", counts.Unreadable))
				}
			} else if counts.Entries > 0 || err == nil {
				output.ScanTables(out, findings, counts)
				output.ScanConfig(out, findings, cmp.Or(c.Path(), config.DefaultPath(), "a config file"), !c.HasSources() && !c.KeepsDefaults())
			}
			return cmp.Or(err, out.Flush())
		}),
	}
	flags.register(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each record")
	return command
}

// scanner returns a Scanner that knows the config's sources and formats, and that config.
func (f *sourceFlags) scanner() (*records.Scanner, *config.Config, error) {
	sources, err := f.sources(nil)
	if err != nil {
		return nil, nil, err
	}
	c, err := config.Load(f.resolver.ConfigPath)
	if err != nil {
		return nil, nil, usage(err)
	}
	known, err := c.Formats()
	return &records.Scanner{Sources: sources, Formats: known, SharedPIDSpace: f.resolver.PIDSpace == "shared"}, c, err
}
