package plain

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func newSampleMachine(t *testing.T, env ...string) suite.SampleMachine {
	cli := rig.NewCLI(t)
	m := suite.SampleMachine{T: t, Cli: cli, Home: rig.TempDir(t), Project: cli.Home}
	rig.Must(t, os.Mkdir(filepath.Join(m.Project, ".git"), 0o755))
	cli.Env = append([]string{
		"HOME=" + m.Home, "USERPROFILE=" + m.Home, "XDG_CONFIG_HOME=", "XDG_STATE_HOME=", "XDG_CACHE_HOME=",
		"APPDATA=" + filepath.Join(m.Home, "appdata"), "LOCALAPPDATA=" + filepath.Join(m.Home, "localappdata"),
	}, env...)
	return m
}
