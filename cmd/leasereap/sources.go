package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/reaper"
)

const sourceHelp = `A SOURCE is FORMAT (its default place), FORMAT=PATH, or a bare DIR of lease
directories. A path may hold wildcards. With none, the default places are used.`

// sourceFlags are the flags of every command that reads records.
type sourceFlags struct {
	pidSpace string
	onePass  bool // the command will not wait for a source to appear
}

func (f *sourceFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.pidSpace, "pid-space", "auto", `"shared" vouches that every writer's process is visible from here`)
}

// sources turns arguments into checked sources.
func (f *sourceFlags) sources(args []string) ([]reaper.Source, error) {
	if f.pidSpace != "auto" && f.pidSpace != "shared" {
		return nil, usage(fmt.Errorf(`--pid-space: expected "auto" or "shared", got %q`, f.pidSpace))
	}
	var sources []reaper.Source
	var err error
	if len(args) == 0 {
		sources, err = defaultSources()
	}
	for _, arg := range args {
		parsed, failure := parseSource(arg)
		if failure != nil {
			return nil, usage(failure)
		}
		sources = append(sources, parsed...)
	}
	if len(args) > 0 && f.onePass {
		warnOfSlips(sources)
	}
	for i := range sources {
		sources[i].SharedPIDSpace = f.pidSpace == "shared"
		err = errors.Join(err, sources[i].Check())
	}
	return sources, usage(err)
}

// warnOfSlips points out named sources in which one pass can find nothing.
func warnOfSlips(sources []reaper.Source) {
	for _, s := range sources {
		if matches, _ := filepath.Glob(s.Path); len(matches) == 0 && !exists(s.Path) {
			warn(fmt.Errorf("%s does not exist", s.Path))
		} else if _, err := os.Lstat(filepath.Join(s.Path, "owner.json")); err == nil {
			warn(fmt.Errorf("%s is a lease: a source is the folder that holds it", s.Path))
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func defaultSources() ([]reaper.Source, error) {
	var sources []reaper.Source
	for _, name := range formats.Presets() {
		format, err := formats.Preset(name)
		if err != nil {
			return nil, err
		}
		if format.Default && !slices.Contains(format.NotOn, runtime.GOOS) {
			placed, err := atDefaultPlaces(reaper.Source{Format: format})
			if err != nil {
				return nil, err
			}
			sources = append(sources, placed...)
		}
	}
	return sources, nil
}

func atDefaultPlaces(source reaper.Source) ([]reaper.Source, error) {
	paths, err := source.Format.DefaultPaths()
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%[1]s has no default place: write %[1]s=PATH", source.Format.Name)
	}
	var sources []reaper.Source
	for _, source.Path = range paths {
		sources = append(sources, source)
	}
	return sources, err
}

func parseSource(arg string) ([]reaper.Source, error) {
	name, path, hasPath := strings.Cut(arg, "=")
	format, err := formats.Preset(name)
	if err != nil {
		// A bare word that is neither a format nor there is most likely a typo.
		if !exists(arg) && !strings.ContainsAny(name, `/\.~*`) {
			return nil, fmt.Errorf("%w; for a folder that does not exist yet, write ./%s", err, arg)
		}
		return []reaper.Source{{Path: arg}}, nil
	}
	if !hasPath {
		return atDefaultPlaces(reaper.Source{Format: format})
	}
	if path == "" {
		return nil, fmt.Errorf("%s: expected a path after the =", arg)
	}
	if strings.HasPrefix(path, "~") { // a shell leaves it alone after the =
		path, err = formats.Expand(path)
	}
	return []reaper.Source{{Format: format, Path: path}}, err
}
