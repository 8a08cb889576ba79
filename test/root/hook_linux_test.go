package root

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestConfigThatOthersCanChangeIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		loosen func(path string) error
		cause  string
	}{
		"group":  {func(path string) error { return os.Chmod(path, 0o664) }, "0664"},
		"others": {func(path string) error { return os.Chmod(path, 0o646) }, "0646"},
		"folder": {func(path string) error { return os.Chmod(filepath.Dir(path), 0o777) }, "its folder"},
		"owner":  {func(path string) error { return os.Chown(path, rig.User, rig.User) }, "another user"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "owner" {
				rig.Need(t, rig.Root)
			}
			dir, cli := rig.NewFolder(t), rig.NewCLI(t)
			lease := dir.Take("session", rig.DeadOwner(t))
			config := suite.Configure(t, cli, suite.Source("prime-agent", dir.Path))
			rig.Must(t, c.loosen(config))
			suite.WantText(t, cli.Sweep().Exits(2).Stderr, config, c.cause)
			dir.HoldsOnly(lease)
		})
	}
}
