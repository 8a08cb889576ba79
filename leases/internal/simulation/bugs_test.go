//go:build rig

package simulation

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
)

// bug is a replacement in the real source.
type bug struct{ File, Old, New string }

// TestDeliberateBugs shows that the simulation can fail.
func TestDeliberateBugs(t *testing.T) {
	var bugs map[string]bug
	if _, err := toml.DecodeFile(filepath.Join("testdata", "bugs.toml"), &bugs); err != nil || len(bugs) == 0 {
		t.Fatal("no bugs: ", err)
	}
	for _, name := range slices.Sorted(maps.Keys(bugs)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			simulation := bugs[name].build(t, dir)

			output, _ := exec.Command(simulation, "-test.run=^TestSeeds$", "-histories=200000", "-save", dir).CombinedOutput()
			caught := regexp.MustCompile(`seed (\d+): [^:\n]*`).FindStringSubmatch(string(output))
			if caught == nil {
				t.Fatalf("no seed caught it:\n%s", output)
			}
			t.Log("caught by", caught[0])

			script := filepath.Join("testdata", name+".txt")
			if _, err := os.Stat(script); errors.Is(err, fs.ErrNotExist) {
				write(t, script, read(t, filepath.Join(dir, "seed-"+caught[1]+".txt")))
				t.Errorf("wrote %s: say in its comment what it checks", script)
			}
			if exec.Command(simulation, "-test.run=^TestScripts$/^"+name+"$").Run() == nil {
				t.Errorf("%s passes with the bug", script)
			}
		})
	}
}

// build returns the path of this package's test binary, with the bug in it.
func (b bug) build(t *testing.T, dir string) string {
	original, err := filepath.Abs(filepath.Join("..", "..", b.File))
	if err != nil {
		t.Fatal(err)
	}
	source := read(t, original)
	if n := strings.Count(source, b.Old); n != 1 {
		t.Fatalf("%s has %q %d times, want once", b.File, b.Old, n)
	}
	changed, overlay, binary := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "simulation.exe")
	write(t, changed, strings.Replace(source, b.Old, b.New, 1))
	replacements, _ := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: changed}})
	write(t, overlay, string(replacements))
	if output, err := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", overlay, "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}
