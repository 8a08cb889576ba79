package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "write the reference of commands")

func TestReferenceMatchesTheHelp(t *testing.T) {
	const page = "../../docs/reference/commands.md"
	var text strings.Builder
	text.WriteString("<!-- Generated from the commands' help by `make reference`. -->\n# Commands\n\n" +
		"A SOURCE is [a format, a path or both](config.md#sources). A flag is described where it first appears.\n")
	describe(&text, newRoot(), map[string]bool{})
	if *update {
		if err := os.WriteFile(page, []byte(text.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(page); err != nil || string(got) != text.String() {
		t.Errorf("%s is out of date: run `make reference` (%v)", page, err)
	}
}

// describe leaves out the flags that are in described, and the help that several commands share.
func describe(w io.Writer, parent *cobra.Command, described map[string]bool) {
	for _, c := range parent.Commands() {
		if !c.IsAvailableCommand() {
			continue
		}
		if c.HasSubCommands() && c.Name() != "completion" {
			describe(w, c, described)
			continue
		}
		about := cmp.Or(c.Long, c.Short+".")
		for _, shared := range []string{sourceHelp, recordHelp} {
			about = strings.ReplaceAll(about, shared, "")
		}
		fmt.Fprintf(w, "\n## %s\n\n`%s %s`\n\n%s\n", strings.TrimPrefix(c.CommandPath(), "leasereap "), parent.CommandPath(), c.Use, strings.TrimSpace(about))
		var own, earlier []string
		c.LocalFlags().VisitAll(func(f *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(f)
			switch {
			case f.Hidden:
			case described[f.Name+usage]:
				earlier = append(earlier, "`--"+f.Name+"`")
			case slices.Contains([]string{"", "false", "0", "0s"}, f.DefValue):
				own = append(own, fmt.Sprintf("- `%s`: %s\n", strings.TrimSpace("--"+f.Name+" "+value), usage))
			default:
				own = append(own, fmt.Sprintf("- `--%s %s`: %s (default `%s`)\n", f.Name, value, usage, f.DefValue))
			}
			described[f.Name+usage] = true
		})
		if earlier != nil {
			own = append(own, "- As above: "+strings.Join(earlier, ", ")+"\n")
		}
		if own != nil {
			fmt.Fprint(w, "\n", strings.Join(own, ""))
		}
	}
}
