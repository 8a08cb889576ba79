package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/reaper"
)

type configFile struct {
	Defaults bool                       `toml:"defaults"`
	Disable  []string                   `toml:"disable"`
	Projects []string                   `toml:"projects"`
	Format   map[string]*formats.Format `toml:"format"`
	Source   []sourceTable              `toml:"source"`
}

type sourceTable struct {
	Path               string            `toml:"path"`
	OneRecord          bool              `toml:"one_record"`
	Format             string            `toml:"format"`
	Name               string            `toml:"name"`
	Action             string            `toml:"action"`
	Grace              *formats.Duration `toml:"grace"`
	PIDSpace           string            `toml:"pid_space"`
	Contents           string            `toml:"contents"`
	ExpireUnknownAfter formats.Duration  `toml:"expire_unknown_after"`
	Hook               *hookTable        `toml:"hook"`
}

type hookTable struct {
	Command     []string         `toml:"command"`
	Timeout     formats.Duration `toml:"timeout"`
	Concurrency int              `toml:"concurrency"`
}

func parseConfig(path string, text []byte) (*Config, error) {
	// PowerShell writes UTF-16 or a byte order mark, and old Mac tools a bare CR.
	text = formats.ToUTF8(text)
	if bytes.ContainsRune(text, 0) {
		return nil, errors.New("it " + formats.HasNUL)
	}
	if !bytes.ContainsRune(text, '\n') {
		text = bytes.ReplaceAll(text, []byte{'\r'}, []byte{'\n'})
	}
	if err := checkLimits(text); err != nil {
		return nil, err
	}
	var file configFile
	meta, err := toml.Decode(string(text), &file)
	if err != nil {
		return nil, inTOMLTerms(err)
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		if key := unknown[0]; len(key) > 1 && slices.Contains([]string{"defaults", "disable", "projects"}, key[len(key)-1]) {
			return nil, fmt.Errorf("%s: unknown key; %s belongs at the top of the file, before any table", key, key[len(key)-1])
		}
		return nil, fmt.Errorf("%s: unknown key; %s", unknown[0], knownKeys(unknown[0]))
	}
	c := &Config{path: path, formats: file.Format}
	for _, name := range slices.Sorted(maps.Keys(file.Format)) {
		file.Format[name].Name = name
		if meta.IsDefined("format", name, "grace") { // a Grace of zero would ask for the default
			file.Format[name].Grace = max(file.Format[name].Grace, 1)
		}
		if err := file.Format[name].Check(); err != nil {
			return nil, err
		}
	}
	if err := c.setDefaults(file, meta.IsDefined("defaults")); err != nil {
		return nil, err
	}
	for i, table := range file.Source {
		sources, err := c.sourcesOf(table)
		if err != nil {
			return nil, fmt.Errorf("source %d: %w", i+1, err)
		}
		c.sources, c.unexpanded = append(c.sources, sources...), append(c.unexpanded, table.Path)
		if table.Path == "" {
			c.replaced = append(c.replaced, table.Format)
		}
		if table.Hook != nil {
			c.unexpanded = append(c.unexpanded, table.Hook.Command[0])
		}
	}
	return c, nil
}

// setDefaults takes the keys that say where the default presets are served.
func (c *Config) setDefaults(file configFile, defaultsGiven bool) error {
	if defaultsGiven && !file.Defaults && len(file.Source) == 0 {
		return errors.New("defaults: with false, expected a [[source]]")
	}
	c.keepsDefaults, c.disabled = file.Defaults, file.Disable
	for _, name := range file.Disable {
		if _, err := c.format(name); err != nil {
			return fmt.Errorf("disable: %w", err)
		}
	}
	for _, written := range file.Projects {
		path, err := formats.Expand(written)
		if err == nil && written == "" {
			err = errors.New(`expected a folder or a glob, such as "~/src/*"`)
		}
		if err != nil {
			return fmt.Errorf("projects: %w", err)
		}
		c.projects, c.unexpanded = append(c.projects, c.absolutePath(path)), append(c.unexpanded, written)
	}
	return nil
}

func (c *Config) sourcesOf(t sourceTable) (sources []reaper.Source, err error) {
	s := reaper.Source{
		OneRecord: t.OneRecord, Name: t.Name, Action: t.Action, Grace: (*time.Duration)(t.Grace), ExpireUnknownAfter: time.Duration(t.ExpireUnknownAfter),
	}
	s.SharedPIDSpace, err = parseChoice("pid_space", t.PIDSpace, "auto", "shared")
	if err != nil {
		return nil, err
	}
	s.AnyContents, err = parseChoice("contents", t.Contents, "expected", "any")
	if err != nil {
		return nil, err
	}
	if h := t.Hook; h != nil {
		if len(h.Command) == 0 || h.Command[0] == "" {
			return nil, errors.New(`hook.command: expected a program and its arguments, such as ["logger", "-t", "leases"]`)
		}
		s.Hook = reaper.Hook{Command: slices.Clone(h.Command), Timeout: time.Duration(h.Timeout), Concurrency: h.Concurrency}
		s.Hook.Command[0], err = formats.Expand(h.Command[0])
		if err != nil {
			return nil, fmt.Errorf("hook.command: %w", err)
		}
		if strings.HasPrefix(h.Command[0], "./") || filepath.Base(s.Hook.Command[0]) != s.Hook.Command[0] {
			s.Hook.Command[0] = c.absolutePath(s.Hook.Command[0])
		}
	}
	if t.Format != "" {
		s.Format, err = c.format(t.Format)
		if err != nil {
			return nil, fmt.Errorf("format: %w", err)
		}
	}
	switch {
	case strings.HasPrefix(t.Path, "$") && !strings.HasPrefix(t.Path, "${"):
		err = errors.New("expected a variable in braces, as in ${HOME}")
	case t.Path != "":
		s.Path, err = formats.Expand(t.Path)
		s.Path = c.absolutePath(s.Path)
		sources = []reaper.Source{s}
	case s.Format != nil && !s.OneRecord:
		sources, err = atDefaultPaths(s, c.allProjects())
	default:
		err = errors.New("expected a path, or a format that has a default place")
	}
	if err != nil {
		return nil, fmt.Errorf("path: %w", err)
	}
	return sources, sources[0].Check()
}

// absolutePath resolves a relative path against the config file's folder.
func (c *Config) absolutePath(path string) string {
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(filepath.Dir(c.path), path))
	}
	return path
}

// parseChoice reads a setting that has a default and one alternative.
func parseChoice(key, got, normal, other string) (isOther bool, err error) {
	if got != "" && got != normal && got != other {
		return false, fmt.Errorf("%s: expected %q or %q, got %q", key, normal, other, got)
	}
	return got == other, nil
}
