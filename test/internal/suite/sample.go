package suite

import (
	"cmp"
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
	"github.com/leasereap/leasereap/test/samples"
)

// Sample is a preset's record, written from the program's layout with invented
// values. test/samples/README.md lists the placeholders.
type Sample struct {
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

	Cases []SampleCase `toml:"case"`
}

// SampleCase is one run of leasereap.
type SampleCase struct {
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

// LoadSample reads a preset's sample.
func LoadSample(t *testing.T, preset string) (s Sample) {
	t.Helper()
	meta, err := toml.DecodeFS(samples.Files, preset+".toml", &s)
	if err != nil || len(meta.Undecoded()) > 0 || len(s.Cases) == 0 {
		t.Fatalf("%s needs a sample with a [[case]]: %v, unknown keys %v", preset, err, meta.Undecoded())
	}
	if !OnLinux {
		s.Text = cmp.Or(s.TextOffLinux, s.Text)
	}
	s.Cases = slices.DeleteFunc(s.Cases, func(c SampleCase) bool { return c.On != nil && !slices.Contains(c.On, runtime.GOOS) })
	if runtime.GOOS == "windows" { // Programs use pipes or ports there.
		s.Sockets = nil
	}
	return s
}

// OnLinux includes Android.
const OnLinux = runtime.GOOS == "linux" || runtime.GOOS == "android"

// With returns the sample with a case's changes.
func (s Sample) With(c SampleCase) Sample {
	s.Name, s.Text = cmp.Or(c.Name, s.Name), cmp.Or(c.Text, s.Text)
	if c.Siblings != nil {
		s.Siblings = c.Siblings
	}
	return s
}

// SampleMachine is a scratch home and a git repository, which is the working directory.
type SampleMachine struct {
	T             *testing.T
	Cli           *rig.CLI
	Home, Project string
}

// Fill replaces the placeholders in text.
func (m SampleMachine) Fill(text string, owner rig.Identity) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Only Linux has these two.
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	prefixed, own := "proc:"+NativeStart(owner), "linux:"+NativeStart(owner)
	switch runtime.GOOS {
	case "darwin":
		prefixed, own = "ps:Wed Jan  2 03:04:05 2030", "" // The rig reads no start there.
	case "windows":
		prefixed, own = "win:"+NativeStart(owner), "windows:"+NativeStart(owner)
	}
	machine, _ := os.ReadFile("/etc/machine-id")
	return strings.NewReplacer(
		"{pid}", fmt.Sprint(owner.PID), "{ticks}", NativeStart(owner),
		"{native_start}", NativeStart(owner), "{prefixed_start}", prefixed, "{own_start}", own,
		"{boot}", strings.TrimSpace(string(boot)), "{namespace}", strings.Trim(namespace, "pid:[]"),
		"{machine}", strings.TrimSpace(string(machine)), "{host}", Hostname(m.T), "{uid}", fmt.Sprint(os.Getuid()), "{secret}", rig.Secret+"token",
		"{now}", time.Now().UTC().Format(time.RFC3339Nano), "{now_ms}", fmt.Sprint(time.Now().UnixMilli()),
		"{temp}", m.Cli.Temp, "{project}", m.Project,
	).Replace(text)
}

// path is where name is, if that is in the folder dir or is a full path.
func (m SampleMachine) path(dir, name string, owner rig.Identity) string {
	name = filepath.Clean(m.Fill(name, owner))
	if filepath.IsAbs(name) {
		return name
	}
	if rest, ok := strings.CutPrefix(dir, "~"); ok {
		dir = m.Home + rest
	}
	return filepath.Join(m.Fill(dir, owner), name)
}

// Place writes the sample's entry under a name, and returns its path.
func (m SampleMachine) Place(s Sample, dir, name string, owner rig.Identity) string {
	t, path, text := m.T, m.path(dir, name, owner), m.Fill(s.Text, owner)
	switch {
	case s.Link:
		PutLink(t, path, text)
	case s.Query != "":
		rig.Must(t, OpenCodevDB(t, path, text).Close())
	case s.File != "":
		Put(t, filepath.Join(path, s.File), text)
		for _, name := range s.Contents {
			Put(t, filepath.Join(path, name), "")
		}
	case s.ReadOnly:
		rig.Must(t, os.Chmod(Put(t, path, text), 0o444))
	default:
		Put(t, path, text)
	}
	return path
}

// PlaceNeighbours writes what has to stay beside the record.
func (m SampleMachine) PlaceNeighbours(s Sample, dir string, dead rig.Identity) (paths []string) {
	for _, name := range s.Siblings {
		paths = append(paths, m.Place(s, dir, name, dead))
	}
	for name, text := range s.Lookalikes {
		paths = append(paths, Put(m.T, m.path(dir, name, dead), m.Fill(text, dead)))
	}
	return paths
}

// PlaceCompanions writes what has to go with the record.
func (m SampleMachine) PlaceCompanions(s Sample, dir string, owner rig.Identity) (paths []string) {
	for _, name := range s.Companions {
		paths = append(paths, Put(m.T, m.path(dir, name, owner), rig.Secret))
	}
	for _, name := range s.Sockets {
		// A socket's address is short, so it is bound near the root and then moved.
		address := &net.UnixAddr{Name: filepath.Join(m.Cli.Temp, "s"), Net: "unix"}
		listener, err := net.ListenUnix("unix", address)
		rig.Must(m.T, err)
		listener.SetUnlinkOnClose(false)
		rig.Must(m.T, listener.Close())
		path := m.path(dir, name, owner)
		rig.Must(m.T, os.MkdirAll(filepath.Dir(path), 0o755))
		rig.Must(m.T, os.Rename(address.Name, path))
		paths = append(paths, path)
	}
	return paths
}
