package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/config"
	"github.com/leasereap/leasereap/cmd/leasereap/internal/output"
	"github.com/leasereap/leasereap/leases/reaper"
)

const sourceHelp = `A SOURCE is FORMAT (its default place), FORMAT=PATH, a bare DIR of lease
directories, or the path of one record. A path may hold wildcards. Write ./rails
for a folder that has a format's name. With none, the sources are the config
file's, or else the presets that 'leasereap formats' lists as the default.
'leasereap config check' lists their places.`

// sourceFlags are the flags of every command that reads records.
type sourceFlags struct {
	resolver config.Resolver
	onePass  bool // the command will not wait for a source to appear
}

func configFlag(command *cobra.Command, path *string) {
	command.Flags().StringVar(path, "config", "", "the config `FILE` (default: leasereap/config.toml in the user's config folder)")
}

// configToInspect is config.ToInspect, with its note on stderr.
func configToInspect(named string) string {
	path, note := config.ToInspect(named)
	if note != nil {
		output.Warn(note)
	}
	return path
}

func (f *sourceFlags) register(command *cobra.Command) {
	f.resolver.Warn, f.resolver.OnePass = output.Warn, f.onePass
	configFlag(command, &f.resolver.ConfigPath)
	command.Flags().StringVar(&f.resolver.PIDSpace, "pid-space", "auto", `"shared" asserts that every writer's process is visible from here`)
	completeFlag(command, "pid-space", "auto", "shared")
	if strings.Contains(command.Use, "SOURCE") {
		command.ValidArgsFunction = func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return slices.DeleteFunc(new(config.Config).FormatNames(), func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveDefault
		}
	}
}

// completeFlag lists a flag's values for shell completion.
func completeFlag(command *cobra.Command, flag string, values ...string) {
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func (f *sourceFlags) sources(args []string) ([]reaper.Source, error) {
	sources, err := f.resolver.Sources(args)
	return sources, usage(err)
}
