package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/lookup"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/reaper"
)

// Record resolves a PATH or FORMAT=PATH argument. It reads no record.
func (r *Resolver) Record(arg string) (lookup.Lookup, error) {
	l := lookup.Lookup{SharedPIDSpace: r.PIDSpace == "shared"}
	var err error
	l.Configured, err = r.resolve(func(c *Config) (_ []reaper.Source, err error) {
		name, rest, _ := strings.Cut(arg, "=")
		if format, err := c.format(name); err == nil && rest != "" {
			l.Format = format
			if l.Path, err = formats.Expand(rest); err == nil {
				l.Path, err = filepath.Abs(l.Path)
			}
			return nil, err
		}
		l.Known = c.usable
		l.Path, err = filepath.Abs(arg)
		if _, absent := os.Lstat(filepath.Join(filepath.Dir(l.Path), "owner.json")); absent == nil && filepath.Base(l.Path) == "lock" && isEmptyFile(l.Path) {
			l.Path = filepath.Dir(l.Path) // the lock file of a lease stands for the lease
		}
		sources, _ := c.DefaultSources() // having none is no error here
		return sources, err
	})
	return l, err
}

func isEmptyFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == 0
}

// recordSource returns the source for a bare path that is one record, and not a folder of
// leases. What an argument once was it stays, since a reload may find the record gone.
func (r *Resolver) recordSource(c *Config, arg string) (reaper.Source, bool) {
	if s, ok := r.records[arg]; ok {
		return s, true
	}
	path, _ := filepath.Abs(arg)
	s, ok := lookup.Lookup{Path: path, Known: c.usable}.Source()
	if ok && r.records == nil {
		r.records = map[string]reaper.Source{}
	}
	if ok {
		r.records[arg] = s
	}
	if ok && s.Action == "report" && s.Format != nil && s.Format.Name == "pidfile" && r.Warn != nil {
		r.Warn(fmt.Errorf("%[1]s is only reported, as it may be no pid file; if it is one, write pidfile=%[1]s", arg))
	}
	return s, ok
}
