package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// newManual prints leasereap(1) from the commands' own help, for make dist.
// cobra's generator would link a Markdown parser into every binary.
func newManual() *cobra.Command {
	return &cobra.Command{Use: "__manual", Hidden: true, Run: func(command *cobra.Command, _ []string) {
		root := command.Root()
		fmt.Printf(".TH LEASEREAP 1 \"\" \"leasereap %s\"\n.SH NAME\nleasereap \\- %s\n", version(), strings.ToLower(root.Short))
		fmt.Printf(".SH SYNOPSIS\n.B leasereap\n.I COMMAND\n[ARG...]\n.SH DESCRIPTION\n%s\n.SH COMMANDS\n", roff(root.Long))
		manualOf(root)
		fmt.Println(".SH EXIT STATUS\n0 on success, 1 on failure, 2 on bad usage or config, unless the command says otherwise.")
		fmt.Print(manualEnd)
	}}
}

const manualEnd = `.SH ENVIRONMENT
.TP
.B NO_COLOR
Turns colour off.
.TP
.B XDG_CONFIG_HOME
Takes the place of ~/.config.
.SH FILES
.TP
.I ~/.config/leasereap/config.toml
The config. The system unit reads /etc/leasereap/config.toml.
.SH SEE ALSO
flock(1), and the manual in /usr/share/doc/leasereap.
`

func manualOf(parent *cobra.Command) {
	for _, c := range parent.Commands() {
		switch {
		case !c.IsAvailableCommand():
		case c.HasSubCommands() && c.Name() != "completion":
			manualOf(c)
		default:
			fmt.Printf(".SS %s\n%s\n", roff(parent.CommandPath()+" "+c.Use), roff(cmp.Or(c.Long, c.Short+".")))
			if flags := c.LocalFlags().FlagUsagesWrapped(70); flags != "" {
				fmt.Printf(".PP\n.nf\n%s\n.fi\n", roff(flags))
			}
			fmt.Printf(".PP\nExample:\n.PP\n.nf\n%s\n.fi\n", roff(c.Example))
		}
	}
}

func roff(text string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n\n", "\n.PP\n\\&", "\n", "\n\\&").Replace(strings.TrimRight(text, "\n"))
}
