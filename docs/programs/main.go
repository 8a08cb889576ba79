// Command programs writes docs/programs.md from the presets: `make presets`.
package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/leasereap/leasereap/leases/formats"
)

//go:embed page.tmpl
var pageTemplate string

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: programs FILE")
	}
	text, err := render()
	if err == nil {
		err = os.WriteFile(os.Args[1], text, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// row is a preset, as its first lines describe it.
type row struct {
	Preset, Program, BlockedBy, Cures, Removes, Checked, Note string
	isDefault                                                 bool
}

var header = regexp.MustCompile(`^# Program: (.+)\n# Blocked by: (.+)\n# Cures: (.+)\n# Removes: (.+)\n# Checked: (read .+|ran .+|reports)\n(?:# Note: (.+)\n)?\[`)

func describe(preset string) (row, error) {
	format, err := formats.Preset(preset)
	if err != nil {
		return row{}, err
	}
	text, _ := formats.PresetText(preset) // Preset has just read it
	lines := header.FindStringSubmatch(text)
	if lines == nil {
		return row{}, fmt.Errorf("%s: expected first lines that match %s", preset, header)
	}
	r := row{preset, lines[1], lines[2], lines[3], lines[4], lines[5], lines[6], format.Default}
	switch removes := cmp.Or(format.Action, "remove") == "remove"; {
	case removes == strings.HasPrefix(r.Removes, "Reports "):
		return row{}, fmt.Errorf(`%s: "# Removes:" starts with "Reports" exactly if the preset removes nothing`, preset)
	case removes && r.Checked == "reports":
		return row{}, fmt.Errorf("%s: a preset that only public reports back may not remove", preset)
	}
	return r, nil
}

// table is the rows in order of program.
type table []row

// Programs counts the different programs.
func (t table) Programs() int {
	return len(slices.CompactFunc(slices.Clone(t), func(a, b row) bool { return a.Program == b.Program }))
}

func render() ([]byte, error) {
	var rows []row
	for _, preset := range formats.Presets() {
		r, err := describe(preset)
		if err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(strings.ToLower(a.Program), strings.ToLower(b.Program)) })
	var page struct{ Default, Named table }
	for _, r := range rows {
		if r.isDefault {
			page.Default = append(page.Default, r)
		} else {
			page.Named = append(page.Named, r)
		}
	}
	var out bytes.Buffer
	err := template.Must(template.New("page").Parse(pageTemplate)).Execute(&out, page)
	return out.Bytes(), err
}
