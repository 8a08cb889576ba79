package service

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	utf "golang.org/x/text/encoding/unicode"

	"github.com/leasereap/leasereap/leases/system"
)

// Install writes the definition, and has the manager start the service.
func (s *Service) Install(definition string) (err error) {
	if s.options.Manager == "windows" { // schtasks reads only UTF-16
		definition, err = utf.UTF16(utf.LittleEndian, utf.UseBOM).NewEncoder().String(definition)
		if err != nil {
			return err
		}
	}
	reinstall := exists(s.manager.file)
	if err := s.writeLogger(); err != nil { // first, as runsv looks for it only once
		return err
	}
	if err := s.write(s.manager.file, definition); err != nil {
		return err
	}
	if reinstall {
		_ = s.runManager(s.manager.replace) // fails if it was not running
		if err := s.awaitUnloaded(); err != nil {
			return err
		}
	}
	return s.runManager(s.manager.start)
}

func (s *Service) write(path, text string) error {
	if err := system.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(text), s.manager.mode); err != nil {
		return err
	}
	fmt.Println("wrote", path)
	system.HandOver(path)
	return nil
}

// Uninstall stops the service and removes its definition, if it has one.
func (s *Service) Uninstall() error {
	if !exists(s.manager.file) {
		fmt.Println("not installed: there is no", s.manager.file)
		return nil
	}
	if s.options.Manager == "termux" {
		return s.removeFromRunit()
	}
	stopped := s.runManager(s.manager.stop)
	stopped = cmp.Or(s.awaitUnloaded(), stopped)
	if err := os.Remove(s.manager.file); err != nil {
		return err
	}
	fmt.Println("removed", s.manager.file)
	return cmp.Or(stopped, s.runManager(s.manager.afterRemoval))
}

// unloadTimeout is longer than the 20 s after which launchd kills a job that it stops.
const unloadTimeout = 30 * time.Second

// awaitUnloaded waits until the manager has unloaded a stopped job. Until then, launchd
// refuses to load one of the same name.
func (s *Service) awaitUnloaded() error {
	query := s.manager.loaded
	if query == nil || s.options.FilesOnly {
		return nil
	}
	for began := time.Now(); system.Adapt(exec.Command(query[0], query[1:]...)).Run() == nil; time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > unloadTimeout {
			return fmt.Errorf("the old job is still there after %v: see `%s`", unloadTimeout, strings.Join(query, " "))
		}
	}
	return nil
}

// runManager runs all the commands, even after one fails, or none with FilesOnly.
func (s *Service) runManager(commands [][]string) error {
	if s.options.FilesOnly {
		return nil
	}
	var failures []error
	for _, argv := range commands {
		command := exec.Command(argv[0], argv[1:]...)
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		if err := system.Adapt(command).Run(); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", strings.Join(argv, " "), err))
		}
	}
	return errors.Join(failures...)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
