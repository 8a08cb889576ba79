package config

import (
	"bytes"
	"fmt"
)

// The TOML decoder keeps the whole path of every key, so its memory grows with the square of
// a config's depth. These limits are checked before it runs.
const (
	maxDepth  = 16
	maxKey    = 80 // bytes, in one part of a dotted key
	maxString = 8 << 10
	maxKeys   = 20_000
)

// tokenLength measures the string, comment, bare word or other character at the start of text.
func tokenLength(text []byte) int {
	switch text[0] {
	case '"', '\'':
		return stringLength(text)
	case '#':
		comment, _, _ := bytes.Cut(text, []byte{'\n'})
		return len(comment)
	}
	if end := bytes.IndexAny(text, " \t\r\n\"'#[]{}.=,"); end >= 0 {
		return max(end, 1)
	}
	return len(text)
}

// stringLength lets a string that is never closed run to the end of its line, or of the text.
func stringLength(text []byte) int {
	quote := text[:1]
	if triple := bytes.Repeat(quote, 3); bytes.HasPrefix(text, triple) {
		quote = triple
	}
	for i := len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\' && quote[0] == '"':
			i++
		case len(quote) == 1 && (text[i] == '\n' || text[i] == quote[0]):
			return i + 1
		case bytes.HasPrefix(text[i:], quote): // a long string may end with quotes of its own
			return len(text) - len(bytes.TrimLeft(text[i:], string(quote[:1])))
		}
	}
	return len(text)
}

// checkLimits reads just enough of TOML to bound the path of every key, and leaves mistakes
// to the decoder. A table's header and the keys below it each get the whole of maxDepth.
func checkLimits(text []byte) error {
	var open []int // the depth inside each open bracket or brace
	var word []byte
	depth, keys, line := 0, 0, 1
	for len(text) > 0 {
		token := text[:tokenLength(text)]
		text = text[len(token):]
		endsKey := false
		switch token[0] {
		case '[', '{':
			depth++
			open = append(open, depth)
		case ']', '}':
			// Only a header's bracket opens at the first level, as a value's follows a key.
			endsKey = len(open) > 0 && open[0] == 1
			open = open[:max(len(open)-1, 0)]
		case '.', '=':
			depth, endsKey = depth+1, true
		case ',', '\n':
			depth = 0
			if len(open) > 0 {
				depth = open[len(open)-1]
			}
		case '#', ' ', '\t', '\r':
			continue
		default:
			word = token
		}
		if endsKey {
			keys++
		}
		switch {
		case depth > maxDepth:
			return fmt.Errorf("line %d: expected keys and lists at most %d levels deep", line, maxDepth)
		case endsKey && len(word) > maxKey:
			return fmt.Errorf("line %d: expected a key of at most %d bytes", line, maxKey)
		case len(word) > maxString:
			return fmt.Errorf("line %d: expected a value of at most 8 KiB", line)
		case keys > maxKeys:
			return fmt.Errorf("line %d: expected at most %d keys", line, maxKeys)
		}
		line += bytes.Count(token, []byte{'\n'})
	}
	return nil
}
