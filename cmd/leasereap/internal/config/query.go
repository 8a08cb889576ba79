package config

import (
	"fmt"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/reaper"
	"github.com/leasereap/leasereap/leases/records"
)

// Query resolves a PATH or FORMAT=PATH argument. It reads no record.
func (r *Resolver) Query(arg string) (records.Query, error) {
	q := records.Query{Path: arg, SharedPIDSpace: r.PIDSpace == "shared"}
	var err error
	q.Configured, err = r.resolve(func(c *Config) (sources []reaper.Source, err error) {
		name, rest, _ := strings.Cut(arg, "=")
		if format, err := c.format(name); err == nil && rest != "" {
			q.Format = format
			q.Path, err = formats.Expand(rest)
			return nil, err
		}
		q.Known = c.usable
		sources, _ = c.DefaultSources() // having none is no error here
		return sources, nil
	})
	if err == nil {
		q.Path, err = records.Locate(q.Path)
	}
	return q, err
}

// recordSource returns the source for a bare path that is one record, and not a folder of
// leases. What an argument once was it stays, since a reload may find the record gone.
func (r *Resolver) recordSource(c *Config, arg string) (reaper.Source, bool) {
	if s, ok := r.records[arg]; ok {
		return s, true
	}
	path, _ := records.Locate(arg)
	s, ok := records.Query{Path: path, Known: c.usable}.Source()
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
