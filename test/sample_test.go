package test

import (
	"cmp"
	"embed"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/leasereap/leasereap/test/internal/rig"
)

//go:embed testdata/samples/*.toml
var sampleFiles embed.FS

// sample is a preset's record, written from the program's layout with invented
// values. testdata/samples/README.md lists the placeholders.
type sample struct {
	// Name is the entry's name, and Text its content.
	Name, Text   string
	TextOffLinux string `toml:"text_off_linux"`
	ReadOnly     bool   `toml:"read_only"`
	// Link makes the entry a symlink to Text.
	Link bool
	// File makes the entry a directory, with Text in this file, and with empty
	// files named by Contents.
	File     string
	Contents []string
	// Query makes the entry a database, and Text its SQL. Once the record has
	// gone, Query gives the one value "stays".
	Query string

	// Siblings get a dead owner's Text, and Lookalikes their own. All must stay.
	Siblings   []string
	Lookalikes map[string]string
	// Companions and Sockets must go with the record.
	Companions, Sockets []string
	// Fields are all that the event may show.
	Fields map[string]string
	// Named is set if the preset is not on by default, and Reports if it removes nothing.
	Named, Reports bool

	Cases []sampleCase `toml:"case"`
}

// sampleCase is one run of leasereap.
type sampleCase struct {
	// On lists the systems where it applies, if not all.
	On []string
	// In lists the folders that each get the record.
	In []string
	// Env and Source are all that leasereap is told.
	Env    []string
	Source string
	// These replace the sample's.
	Name, Text string
	Siblings   []string
}

func loadSample(t *testing.T, preset string) (s sample) {
	t.Helper()
	meta, err := toml.DecodeFS(sampleFiles, "testdata/samples/"+preset+".toml", &s)
	if err != nil || len(meta.Undecoded()) > 0 || len(s.Cases) == 0 {
		t.Fatalf("%s needs a sample with a [[case]]: %v, unknown keys %v", preset, err, meta.Undecoded())
	}
	if !onLinux {
		s.Text = cmp.Or(s.TextOffLinux, s.Text)
	}
	s.Cases = slices.DeleteFunc(s.Cases, func(c sampleCase) bool { return c.On != nil && !slices.Contains(c.On, runtime.GOOS) })
	if runtime.GOOS == "windows" { // Programs use pipes or ports there.
		s.Sockets = nil
	}
	return s
}

const onLinux = runtime.GOOS == "linux" || runtime.GOOS == "android"

func (s sample) with(c sampleCase) sample {
	s.Name, s.Text = cmp.Or(c.Name, s.Name), cmp.Or(c.Text, s.Text)
	if c.Siblings != nil {
		s.Siblings = c.Siblings
	}
	return s
}

// sampleMachine is a scratch home and a git repository, which is the working directory.
type sampleMachine struct {
	t             *testing.T
	cli           *rig.CLI
	home, project string
}

func newSampleMachine(t *testing.T, env ...string) sampleMachine {
	cli := rig.NewCLI(t)
	m := sampleMachine{t: t, cli: cli, home: rig.TempDir(t), project: cli.Home}
	rig.Must(t, os.Mkdir(filepath.Join(m.project, ".git"), 0o755))
	cli.Env = append([]string{
		"HOME=" + m.home, "USERPROFILE=" + m.home, "XDG_CONFIG_HOME=", "XDG_STATE_HOME=", "XDG_CACHE_HOME=",
		"APPDATA=" + filepath.Join(m.home, "appdata"), "LOCALAPPDATA=" + filepath.Join(m.home, "localappdata"),
	}, env...)
	return m
}

// fill replaces the placeholders in text.
func (m sampleMachine) fill(text string, owner rig.Identity) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Only Linux has these two.
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	prefixed, own := "proc:"+nativeStart(owner), "linux:"+nativeStart(owner)
	switch runtime.GOOS {
	case "darwin":
		prefixed, own = "ps:Wed Jan  2 03:04:05 2030", "" // The rig reads no start there.
	case "windows":
		prefixed, own = "win:"+nativeStart(owner), "windows:"+nativeStart(owner)
	}
	machine, _ := os.ReadFile("/etc/machine-id")
	return strings.NewReplacer(
		"{pid}", fmt.Sprint(owner.PID), "{ticks}", nativeStart(owner),
		"{native_start}", nativeStart(owner), "{prefixed_start}", prefixed, "{own_start}", own,
		"{boot}", strings.TrimSpace(string(boot)), "{namespace}", strings.Trim(namespace, "pid:[]"),
		"{machine}", strings.TrimSpace(string(machine)), "{host}", hostname(m.t), "{uid}", fmt.Sprint(os.Getuid()), "{secret}", rig.Secret+"token",
		"{now}", time.Now().UTC().Format(time.RFC3339Nano), "{now_ms}", fmt.Sprint(time.Now().UnixMilli()),
		"{temp}", m.cli.Temp, "{project}", m.project,
	).Replace(text)
}

// path is where name is, if that is in the folder dir or is a full path.
func (m sampleMachine) path(dir, name string, owner rig.Identity) string {
	name = filepath.Clean(m.fill(name, owner))
	if filepath.IsAbs(name) {
		return name
	}
	if rest, ok := strings.CutPrefix(dir, "~"); ok {
		dir = m.home + rest
	}
	return filepath.Join(m.fill(dir, owner), name)
}

// place writes the sample's entry under a name, and returns its path.
func (m sampleMachine) place(s sample, dir, name string, owner rig.Identity) string {
	t, path, text := m.t, m.path(dir, name, owner), m.fill(s.Text, owner)
	switch {
	case s.Link:
		putLink(t, path, text)
	case s.Query != "":
		rig.Must(t, openCodevDB(t, path, text).Close())
	case s.File != "":
		put(t, filepath.Join(path, s.File), text)
		for _, name := range s.Contents {
			put(t, filepath.Join(path, name), "")
		}
	case s.ReadOnly:
		rig.Must(t, os.Chmod(put(t, path, text), 0o444))
	default:
		put(t, path, text)
	}
	return path
}

// placeNeighbours writes what has to stay beside the record.
func (m sampleMachine) placeNeighbours(s sample, dir string, dead rig.Identity) (paths []string) {
	for _, name := range s.Siblings {
		paths = append(paths, m.place(s, dir, name, dead))
	}
	for name, text := range s.Lookalikes {
		paths = append(paths, put(m.t, m.path(dir, name, dead), m.fill(text, dead)))
	}
	return paths
}

// placeCompanions writes what has to go with the record.
func (m sampleMachine) placeCompanions(s sample, dir string, owner rig.Identity) (paths []string) {
	for _, name := range s.Companions {
		paths = append(paths, put(m.t, m.path(dir, name, owner), rig.Secret))
	}
	for _, name := range s.Sockets {
		// A socket's address is short, so it is bound near the root and then moved.
		address := &net.UnixAddr{Name: filepath.Join(m.cli.Temp, "s"), Net: "unix"}
		listener, err := net.ListenUnix("unix", address)
		rig.Must(m.t, err)
		listener.SetUnlinkOnClose(false)
		rig.Must(m.t, listener.Close())
		path := m.path(dir, name, owner)
		rig.Must(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
		rig.Must(m.t, os.Rename(address.Name, path))
		paths = append(paths, path)
	}
	return paths
}
