package formats

import (
	"embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed presets/*.toml
var presets embed.FS

// Presets names the built-in formats, in order.
func Presets() []string { return slices.Clone(presetNames) }

// PresetText returns a preset's TOML, which is also a valid config file.
func PresetText(name string) (string, error) {
	text, err := presets.ReadFile("presets/" + name + ".toml")
	if err != nil {
		return "", noPreset(name)
	}
	return string(text), nil
}

// Preset returns a built-in format, checked and ready for use.
func Preset(name string) (*Format, error) {
	if f := newPreset(name); f != nil {
		return f, nil
	}
	return nil, noPreset(name)
}

type noPreset string

func (name noPreset) Error() string {
	return fmt.Sprintf("no format is called %q; the presets are %s", string(name), strings.Join(presetNames, ", "))
}

// NamedInConfigOnly is a preset that a long-running leasereap must not have on its command
// line, since agentctl sends SIGTERM to any process that has this word there.
const NamedInConfigOnly = "agentctl-daemon"
