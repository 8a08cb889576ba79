package config

import (
	"bytes"
	"fmt"

	"github.com/leasereap/leasereap/internal/regex"
)

// The TOML decoder keeps the whole path of every key, so its memory grows with the square of
// a config's depth. These limits are checked before it runs.
const (
	maxDepth  = 16
	maxKey    = 80 // bytes, in one part of a dotted key
	maxString = 8 << 10
	maxKeys   = 20_000
)

// tomlToken matches a string, a comment, a bare word, or one other character.
const tomlToken = `(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*|[\w-]+|[^ \t]`

// checkLimits reads just enough of TOML to bound the path of every key, and leaves mistakes
// to the decoder. A table's header and the keys below it each get the whole of maxDepth.
func checkLimits(text []byte) error {
	if len(text) < 2<<10 { // too short to do harm, so most configs are spared the pattern
		return nil
	}
	var open []int // the depth inside each open bracket or brace
	var word []byte
	depth, keys, line := 0, 0, 1
	for _, token := range regex.Must(tomlToken).FindAll(text, -1) {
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
		case '#':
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
