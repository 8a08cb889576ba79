package service

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// writeLogger writes runit's log service, without which diagnostics are lost.
func (s *Service) writeLogger() error {
	if s.manager.logger == "" {
		return nil
	}
	script, err := s.data.render("termux-log")
	if err != nil {
		return err
	}
	return s.write(s.manager.logger, script)
}

// removeFromRunit stops the service and removes its folder. It first renames the folder
// to a hidden name, or runsvdir would restart the stopped service.
func (s *Service) removeFromRunit() error {
	dir := filepath.Dir(s.manager.file)
	hidden := filepath.Join(filepath.Dir(dir), ".leasereap-removed")
	if err := os.RemoveAll(hidden); err != nil { // left by an interrupted removal
		return err
	}
	if err := os.Rename(dir, hidden); err != nil {
		return err
	}
	fmt.Println("removed", dir)
	var stopped error
	if exists(filepath.Join(hidden, "supervise", "ok")) { // sv fails if runsv never ran in the folder
		stopped = s.runManager([][]string{{"sv", "-w", "30", "shutdown", hidden}})
	}
	return cmp.Or(stopped, os.RemoveAll(hidden))
}
