package events

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// maxLine is PIPE_BUF on Linux: a write to a pipe is atomic up to this size.
const maxLine = 4096

// JSON returns a Sink that writes each event as one line, in one call to w. A
// line has at most 4 KiB: longer text is cut, and ends in an ellipsis.
func JSON(w io.Writer) Sink { return &lineWriter{w: w} }

type lineWriter struct {
	w           io.Writer
	endsMidLine bool // the last write ended within a line
}

func (l *lineWriter) Write(e Event) error {
	line, err := e.line()
	if err != nil {
		return err
	}
	return l.write(line)
}

func (l *lineWriter) write(line []byte) error {
	if l.endsMidLine {
		line = append([]byte{'\n'}, line...)
	}
	n, err := l.w.Write(line)
	if n > 0 {
		l.endsMidLine = line[n-1] != '\n'
	}
	return err
}

func (e Event) line() ([]byte, error) {
	e.Time = e.Time.UTC()
	for limit := maxLine / 2; ; limit /= 2 {
		line, err := json.Marshal(&e)
		if err != nil {
			return nil, err
		}
		// One byte is for the newline, and one for ending a line that a short write
		// left unfinished.
		line = EscapeJSON(line)
		if len(line) <= maxLine-2 || limit == 0 {
			return append(line, '\n'), nil
		}
		e.clip(limit)
	}
}

func (e *Event) clip(limit int) {
	for _, s := range []*string{&e.Message, &e.Error.Message, &e.File.Path, &e.Lease.Row, &e.Host.Name} {
		*s = clip(*s, limit)
	}
	e.Lease.Fields = maps.Clone(e.Lease.Fields)
	for name, value := range e.Lease.Fields {
		e.Lease.Fields[name] = clip(value, limit/4) // they matter less than the path
	}
}

func clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

func unprintable(r rune) bool { return (r < ' ' || r > '~') && !unicode.IsGraphic(r) }

// EscapeJSON escapes the characters that encoding/json leaves alone but a terminal acts
// on, such as the C1 controls and the marks that reverse text.
func EscapeJSON(line []byte) []byte {
	if !slices.ContainsFunc(line, func(c byte) bool { return c < ' ' || c > '~' }) { // the usual line, in a quicker loop
		return line
	}
	var out []byte
	for _, r := range string(line) {
		if !unprintable(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// Escape makes text from a record safe to show on a terminal, by writing control
// characters and invalid UTF-8 as Go would. Other text is unchanged.
func Escape(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, unprintable) {
		return s
	}
	quoted := strconv.QuoteToGraphic(s)
	return quoted[1 : len(quoted)-1]
}
