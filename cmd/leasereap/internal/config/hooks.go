package config

import (
	"fmt"

	"github.com/leasereap/leasereap/leases/reaper"
	"github.com/leasereap/leasereap/leases/system"
)

// FindHooks returns an error for the first hook whose program cannot be started from here.
func FindHooks(sources []reaper.Source) error {
	for _, s := range sources {
		if len(s.Hook.Command) == 0 {
			continue
		}
		if _, err := system.LookPath(s.Hook.Command[0]); err != nil {
			return fmt.Errorf("hook.command of the source %s: %w", s.Path, err)
		}
	}
	return nil
}
