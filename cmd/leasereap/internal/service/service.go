// Package service defines, installs and removes the service that runs `leasereap
// watch` under systemd, launchd, termux-services or the Windows task scheduler.
package service

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/config"
	"github.com/leasereap/leasereap/leases/system"
)

// Options chooses a service manager, and how to use it.
type Options struct {
	// Manager is systemd, launchd, termux or windows.
	Manager string
	// Program is the absolute path of leasereap. The default is this executable.
	Program string
	// System selects the system's systemd instead of the user's.
	System bool
	// FilesOnly changes the definition's file without calling the manager.
	FilesOnly bool
}

// Service is leasereap's service under one manager.
type Service struct {
	options Options
	manager manager
	data    templateData
}

// New checks the options. It changes nothing.
func New(o Options) (*Service, error) {
	s := &Service{options: o, data: templateData{System: o.System}}
	var err error
	s.manager, err = managerFor(o.Manager, &s.data)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// systemdSearchPath is the PATH that systemd gives a system unit.
const systemdSearchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// CaptureEnvironment copies variables into the definition: those used in the paths of the config
// and the formats, and PATH for the hooks. A system unit gets none of ours. For one, this
// process's environment is changed to match the unit's instead, so that the caller can check the
// config as the service will see it. Call restorePath after that check.
func (s *Service) CaptureEnvironment(configPath string) (restorePath func()) {
	path := os.Getenv("PATH")
	if s.options.System { // as the unit does
		_ = os.Setenv("XDG_CONFIG_HOME", "/etc")
	}
	c, err := config.Load(configPath)
	if err != nil { // the caller's check of watch's arguments reports it
		c = &config.Config{}
	}
	s.data.Env = map[string]string{}
	for _, name := range append(c.Variables(), "XDG_CONFIG_HOME", "LEASEREAP_PROJECT_ROOTS") {
		switch value := os.Getenv(name); {
		case s.options.System && name != "XDG_CONFIG_HOME" && name != "HOME":
			_ = os.Unsetenv(name)
		case value != "" && !s.options.System:
			s.data.Env[name] = value
		}
	}
	if s.options.System {
		_ = os.Setenv("PATH", systemdSearchPath)
	} else if folders := absoluteFolders(path); folders != "" {
		s.data.Env["PATH"] = folders
	}
	return func() { _ = os.Setenv("PATH", path) }
}

// absoluteFolders drops the entries of a PATH that depend on the working directory.
func absoluteFolders(path string) string {
	folders := slices.DeleteFunc(filepath.SplitList(path), func(folder string) bool { return !filepath.IsAbs(folder) })
	return strings.Join(folders, string(filepath.ListSeparator))
}

// Watch is the `leasereap watch` command line that a service runs.
type Watch struct {
	Args []string
	// SetsEvents is set if Args has --events, and HasPaths if it has any path.
	SetsEvents, HasPaths bool
}

// absolute matches a full path of any OS: a definition may be printed for another.
const absolute = `^(/|\\\\|[A-Za-z]:[\\/])`

// Definition returns the text of the unit, plist, script or task that runs w.
func (s *Service) Definition(w Watch) (string, error) {
	program, err := s.program()
	if err != nil {
		return "", err
	}
	data := s.data
	data.Command = append([]string{program, "watch"}, s.manager.watchFlags...)
	if s.manager.events != "" && !w.SetsEvents {
		data.Command = append(data.Command, "--events", s.manager.events)
	}
	data.Command = append(data.Command, w.Args...)
	if w.HasPaths { // they may be relative
		data.Dir, err = os.Getwd()
		if err != nil {
			return "", err
		}
	}
	texts := slices.Concat([]string{data.Dir}, data.Command, slices.Collect(maps.Values(data.Env)))
	if text := strings.Join(texts, " "); strings.ContainsFunc(text, unicode.IsControl) || !utf8.ValidString(text) {
		return "", errors.New("a service's arguments and paths must be UTF-8, with no control characters")
	}
	return data.render(s.options.Manager)
}

func (s *Service) program() (path string, err error) {
	path = s.options.Program
	if path == "" {
		path, err = system.Executable()
		if err != nil {
			return "", err
		}
	}
	if !regexp.MustCompile(absolute).MatchString(path) {
		return "", fmt.Errorf("--program: expected an absolute path, got %q", path)
	}
	if s.options.Manager == "systemd" && runtime.GOOS != "windows" && strings.ContainsAny(path, `"'\`) {
		return "", fmt.Errorf("systemd cannot run a program with a quote or a backslash in its path: %q", path)
	}
	return path, nil
}
