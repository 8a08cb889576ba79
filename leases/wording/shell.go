package wording

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/internal/regex"
)

const plainArgument = `^[\w./-][\w./:@+=-]*$|^[A-Za-z]:\\[\w.\\~-]*$`

// Command writes a command so that it is safe both on a terminal and pasted into a shell.
func Command(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = quote(arg)
	}
	return strings.Join(words, " ")
}

func quote(arg string) string {
	switch escaped := events.Escape(arg); {
	case regex.Must(plainArgument).MatchString(arg):
		return arg
	case runtime.GOOS == "windows": // for PowerShell
		return "'" + strings.NewReplacer("'", "''", "\u2018", "\u2018\u2018", "\u2019", "\u2019\u2019").Replace(escaped) + "'"
	case escaped == arg:
		return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	var text strings.Builder
	for _, b := range []byte(arg) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&text, `\%03o`, b)
		} else {
			text.WriteByte(b)
		}
	}
	return "$'" + text.String() + "'"
}
