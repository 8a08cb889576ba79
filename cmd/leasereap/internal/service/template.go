package service

import (
	"embed"
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
)

// The templates use plain placeholders. Package text/template would make the linker keep every
// exported method, which adds 3 MB to the binary and 2 MB to an idle sidecar's memory.
//
//go:embed templates
var templates embed.FS

// templateData is what a template in templates/ is filled from.
type templateData struct {
	Command      []string
	Dir          string
	Env          map[string]string
	System       bool
	Prefix, User string
	Stderr       string // a file or a folder, for managers that do not collect stderr
}

// values has the text of each {{placeholder}}. One whose name ends in "lines" stands for
// whole lines, of which there may be none.
type values map[string]string

func (d *templateData) render(name string) (string, error) {
	text, err := templates.ReadFile("templates/" + name)
	if err != nil {
		return "", err
	}
	valuesFor := map[string]func() values{"systemd": d.systemd, "launchd": d.launchd, "termux": d.termux, "termux-log": d.termux, "windows": d.windows}
	var pairs []string
	for key, value := range valuesFor[name]() {
		placeholder := "{{" + key + "}}"
		if strings.HasSuffix(key, " lines") {
			placeholder += "\n"
		}
		pairs = append(pairs, placeholder, value)
	}
	return strings.NewReplacer(pairs...).Replace(string(text)), nil
}

const systemEnvironment = `# User=root would set HOME too, but with SystemCallFilter it needs CAP_SYS_ADMIN, which podman withholds.
Environment=HOME=%h
# The config is /etc/leasereap/config.toml.
Environment=XDG_CONFIG_HOME=/etc
`

func (d *templateData) systemd() values {
	v := values{
		"program": systemdWord(d.Command[0]), "arguments": join(d.Command[1:], systemdArgument, " "), "target": "default",
		"directory lines":   d.directory("WorkingDirectory=%s/\n", systemdPath), // the slash protects a trailing backslash or space
		"environment lines": d.environment(func(name, value string) string { return "Environment=" + systemdWord(name+"="+value) + "\n" }),
	}
	if d.System {
		v["target"], v["environment lines"] = "multi-user", systemEnvironment+v["environment lines"]
	}
	return v
}

func (d *templateData) launchd() values {
	element := func(tag, text string) string {
		return fmt.Sprintf("\t\t<%s>%s</%[1]s>\n", tag, html.EscapeString(text))
	}
	return values{
		"stderr":            html.EscapeString(d.Stderr),
		"command lines":     join(d.Command, func(word string) string { return element("string", word) }, ""),
		"directory lines":   d.directory("\t<key>WorkingDirectory</key>\n\t<string>%s</string>\n", html.EscapeString),
		"environment lines": d.environment(func(name, value string) string { return element("key", name) + element("string", value) }),
	}
}

func (d *templateData) termux() values {
	return values{
		"prefix": d.Prefix, "stderr": shellWord(d.Stderr), "command": join(d.Command, shellWord, " "),
		"directory lines":   d.directory("cd %s || exit\n", shellWord),
		"environment lines": d.environment(func(name, value string) string { return "export " + name + "=" + shellWord(value) + "\n" }),
	}
}

func (d *templateData) windows() values {
	word := func(s string) string { return html.EscapeString(windowsWord(s)) }
	return values{
		"user": html.EscapeString(d.User), "program": word(d.Command[0]), "arguments": join(d.Command[1:], word, " "),
		"priority":        "4", // normal; the default of 7 is below normal, and 5 and 6 lower the memory priority
		"directory lines": d.directory("      <WorkingDirectory>%s</WorkingDirectory>\n", html.EscapeString),
	}
}

func (d *templateData) directory(format string, quote func(string) string) string {
	if d.Dir == "" {
		return ""
	}
	return fmt.Sprintf(format, quote(d.Dir))
}

func (d *templateData) environment(line func(name, value string) string) string {
	return join(slices.Sorted(maps.Keys(d.Env)), func(name string) string { return line(name, d.Env[name]) }, "")
}

func join(words []string, format func(string) string, separator string) string {
	formatted := make([]string, len(words))
	for i, word := range words {
		formatted[i] = format(word)
	}
	return strings.Join(formatted, separator)
}
