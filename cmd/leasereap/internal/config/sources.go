package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/reaper"
)

// Resolver turns arguments into sources. It reads the config anew on each call.
// Every error that it returns is a mistake in the arguments or in the config.
type Resolver struct {
	// ConfigPath is the value of --config, and PIDSpace that of --pid-space.
	ConfigPath, PIDSpace string
	// Warn, if not nil, is told of each source that cannot match what it seems to. With
	// OnePass, that includes a SOURCE argument whose path does not exist yet.
	Warn    func(error)
	OnePass bool

	narrowed bool                     // at the last call of Sources, the config had sources or disabled a preset
	records  map[string]reaper.Source // by SOURCE argument
}

// Sources turns SOURCE arguments into checked sources.
func (r *Resolver) Sources(args []string) ([]reaper.Source, error) {
	sources, err := r.resolve(func(c *Config) (sources []reaper.Source, err error) {
		if len(args) == 0 {
			// An editor may empty the file while it saves. A reload at that moment
			// must not start removing the default sources' records.
			narrowed := len(c.sources)+len(c.disabled) > 0
			if r.narrowed && !narrowed && !c.keepsDefaults {
				return nil, errors.New("the config is gone or has no source any more; to watch the defaults, restart or write defaults = true")
			}
			r.narrowed = narrowed
			return c.DefaultSources()
		}
		for _, arg := range args {
			parsed, err := c.parseSource(arg)
			if err != nil {
				return nil, err
			}
			if strings.Contains(arg, formats.NamedInConfigOnly) && r.Warn != nil && !r.OnePass {
				r.Warn(fmt.Errorf("agentctl ends any process that has %s on its command line; name that source in the config instead", formats.NamedInConfigOnly))
			}
			if parsed[0].Format == nil {
				if record, ok := r.recordSource(c, arg); ok {
					parsed[0] = record
				}
			}
			sources = append(sources, parsed...)
			if r.Warn != nil && r.OnePass {
				r.warnIfEmpty(parsed)
			}
		}
		return sources, nil
	})
	for _, s := range sources {
		err = cmp.Or(err, s.Check())
	}
	return sources, err
}

// resolve loads the config, calls pick to choose sources, and applies --pid-space to them.
func (r *Resolver) resolve(pick func(*Config) ([]reaper.Source, error)) ([]reaper.Source, error) {
	shared, err := parseChoice("--pid-space", r.PIDSpace, "auto", "shared")
	if err != nil {
		return nil, err
	}
	c, err := Load(r.ConfigPath)
	if err != nil {
		return nil, err
	}
	sources, err := pick(c)
	for i, s := range sources {
		sources[i].SharedPIDSpace = s.SharedPIDSpace || shared
		if err == nil && r.Warn != nil {
			if why := IgnoredFiles(s); why != nil {
				r.Warn(why)
			}
		}
	}
	return sources, err
}

// parseSource takes a bare name for a format, even if a folder has that name too.
func (c *Config) parseSource(arg string) ([]reaper.Source, error) {
	name, path, hasPath := strings.Cut(arg, "=")
	format, err := c.format(name)
	switch {
	case err != nil && !exists(arg) && !strings.ContainsAny(name, `/\.~*`): // most likely a typo
		return nil, fmt.Errorf("%w; for a path that does not exist yet, write ./%s", err, arg)
	case err != nil:
		return []reaper.Source{{Path: arg}}, nil
	case !hasPath:
		return atDefaultPaths(reaper.Source{Format: format}, c.allProjects())
	case path == "":
		return nil, fmt.Errorf("%s: expected a path after the =", arg)
	case strings.HasPrefix(path, "~"): // a shell does not expand ~ after the =
		path, err = formats.Expand(path)
	}
	return []reaper.Source{{Format: format, Path: path}}, err
}

// warnIfEmpty warns if an argument's path does not exist, or is a lease instead of a
// folder of leases.
func (r *Resolver) warnIfEmpty(sources []reaper.Source) {
	path := sources[0].Path
	if sources[0].InProjects {
		return
	}
	if _, err := os.Lstat(filepath.Join(path, "owner.json")); err == nil && !sources[0].OneRecord {
		r.Warn(fmt.Errorf("%s is a lease: a source is the folder that holds it", path))
	}
	if !slices.ContainsFunc(sources, func(s reaper.Source) bool {
		matches, _ := filepath.Glob(s.Path)
		return len(matches) > 0 || exists(s.Path)
	}) {
		r.Warn(fmt.Errorf("%s does not exist", path))
	}
}

// IgnoredFiles explains why a pattern such as DIR/* passes over a file that it matches
// and that reads as a record. It returns nil if there is no such file now.
func IgnoredFiles(s reaper.Source) error {
	pattern := filepath.Base(s.Path)
	if s.Format == nil || !s.Format.AnyName || s.InProjects || !strings.ContainsAny(pattern, "*?[") || s.Format.NamesFiles(pattern) || s.Format.Matches(pattern) {
		return nil
	}
	matches, _ := filepath.Glob(s.Path)
	i := slices.IndexFunc(matches, func(path string) bool {
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 || s.Format.Matches(info.Name()) {
			return false
		}
		content, _ := os.ReadFile(path) // unreadable counts as empty
		reading, ok := s.Format.Decode(filepath.Base(path), content)
		return ok && reading.Problem == ""
	})
	if i < 0 {
		return nil
	}
	return fmt.Errorf("%s=%s takes only folders and files called %s, since any file might hold a number; for %s, give its name or a pattern with a fixed extension, such as *.lock; lock.* and pid.* work too",
		s.Format.Name, s.Path, strings.Join(s.Format.Match, " or "), filepath.Base(matches[i]))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
