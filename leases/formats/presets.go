package formats

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

//go:embed presets/*.toml
var presets embed.FS

// Presets names the built-in formats, in order.
func Presets() []string {
	files, _ := presets.ReadDir("presets") // embedded, so it is there
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = strings.TrimSuffix(file.Name(), ".toml")
	}
	slices.Sort(names)
	return names
}

// PresetText returns a preset's TOML, which is also a valid config file.
func PresetText(name string) (string, error) {
	text, err := presets.ReadFile("presets/" + name + ".toml")
	if err != nil {
		return "", fmt.Errorf("no format is called %q; the presets are %s", name, strings.Join(Presets(), ", "))
	}
	return string(text), nil
}

// Preset returns a built-in format, checked and ready for use.
func Preset(name string) (*Format, error) {
	text, err := PresetText(name)
	if err != nil {
		return nil, err
	}
	var file struct{ Format map[string]Format }
	if _, err := toml.Decode(text, &file); err != nil {
		return nil, err
	}
	f := file.Format[name]
	f.Name = name
	return &f, f.Check()
}
