// Package config reads the config file, and turns it and the command line's SOURCE
// and PATH arguments into sources for the reaper.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/reaper"
)

// Config is a checked config file. The zero Config means that there is no file.
type Config struct {
	path    string
	formats map[string]*formats.Format
	sources []reaper.Source
	// keepsDefaults has the default presets served beside the sources, but for those
	// that are disabled, or replaced by a source with the same format and no path.
	keepsDefaults      bool
	disabled, replaced []string
	projects           []string
	// unexpanded are the sources' paths and hook programs as they were written.
	unexpanded []string
}

// DefaultPath is where the config is if no flag names one, or "" if there is no home.
func DefaultPath() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "leasereap", "config.toml")
}

// Load reads the file at path, or the default one if that exists.
func Load(path string) (*Config, error) {
	named := path != ""
	if !named {
		path = DefaultPath()
	}
	text, err := readConfig(path)
	if !named && errors.Is(err, fs.ErrNotExist) {
		return &Config{}, nil
	} else if err != nil {
		return nil, err
	}
	c, err := parseConfig(path, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func readConfig(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a FIFO would block
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() && !isDevNull(info) {
		return nil, fmt.Errorf("%s: expected a regular file as the config, not a folder, pipe or device", path)
	}
	// A config chooses what is deleted, and what commands are run.
	if err := checkPrivate(file); err != nil {
		return nil, fmt.Errorf("%s: refusing a config that other users can write: %w", path, err)
	}
	const limit = 1 << 20
	text, err := io.ReadAll(io.LimitReader(file, limit+1))
	if len(text) > limit {
		return nil, fmt.Errorf("%s: expected a config of at most 1 MiB", path)
	}
	return text, err
}

func isDevNull(info fs.FileInfo) bool {
	null, err := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

// Path is the file that the config was read from, or "" if there was none.
func (c *Config) Path() string { return c.path }

// Variables names the environment variables in the paths of the config's sources
// and hooks, and in those of the formats. A name may occur more than once.
func (c *Config) Variables() []string {
	paths := slices.Clone(c.unexpanded)
	for _, format := range c.usable() {
		paths = slices.Concat(paths, format.Paths, format.PathsOn[runtime.GOOS], format.Companions)
	}
	var names []string
	for _, match := range regexp.MustCompile(`\$\{(\w+)`).FindAllStringSubmatch(strings.Join(paths, " "), -1) {
		names = append(names, match[1])
	}
	return names
}
