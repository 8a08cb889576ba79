package formats

import (
	"bytes"
	"encoding/json"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/leasereap/leasereap/leases/internal/regex"
)

// document is one record's text, from which Values are picked. Problems name
// the cause but never quote the text, which may hold secrets.
type document struct {
	name, text string
	isJSON     bool     // text is a valid JSON object or array
	top        []member // all of a small one's
	problem    string
}

func newDocument(name string, content []byte) *document {
	content = bytes.TrimRight(ToUTF8(content), "\x00\x1a")
	trimmed := bytes.TrimSpace(content)
	structured := len(trimmed) > 0 && (trimmed[0] == '{' || trimmed[0] == '[')
	d := &document{name: name, text: string(content)}
	// gjson is quicker, but recurses as deep as a large record cares to nest.
	if len(trimmed) >= 4096 {
		d.isJSON = structured && json.Valid(trimmed)
	} else if structured && gjson.ValidBytes(trimmed) {
		d.isJSON = true
		d.top = membersOf(d.text, func(string) bool { return true })
	}
	return d
}

// ToUTF8 decodes text as its byte order mark says, such as the UTF-16 that PowerShell writes.
// Text with no mark stays as it is.
func ToUTF8(content []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // bad units become U+FFFD
	return text
}

// HasNUL completes a sentence about text that ToUTF8 could not decode.
const HasNUL = "has NUL bytes, as UTF-16 with no byte order mark does; save it as UTF-8"

func (d *document) fail(problem string) {
	if d.problem == "" {
		d.problem = problem
	}
}

// get returns the first of v's alternatives that is present, and its text.
func (d *document) get(v *Value) (string, *Value) {
	for ; v != nil; v = v.Or {
		if len(v.On) > 0 && !slices.Contains(v.On, runtime.GOOS) {
			continue
		}
		if text := strings.TrimSpace(d.pick(v)); text != "" {
			return text, v
		}
	}
	return "", nil
}

// whole reports whether the text is of a kind that v could be found in.
func (d *document) whole(v *Value) bool {
	torn := v.JSON != "" && !d.isJSON || v.Line != 0 && strings.TrimSpace(d.text) == ""
	return !torn || v.Or != nil && d.whole(v.Or)
}

// maxValue bounds what is kept in memory of a host, a path or a field.
const maxValue = 4 << 10

func (d *document) string(v *Value) string {
	text, _ := d.get(v)
	return strings.Clone(text[:min(len(text), maxValue)]) // or it would keep the whole record in memory
}

func (d *document) holds(c *Condition) bool {
	if c == nil {
		return false
	}
	text, _ := d.get(&c.Value)
	for _, is := range c.Is {
		if text == is {
			return true
		}
	}
	return false
}

func (d *document) pick(v *Value) string {
	var text string
	switch {
	case v.Column != "" && v.JSON != "":
		inner := newDocument(d.name, []byte(d.walk(v.Column)))
		text = inner.walk(v.JSON)
		d.fail(inner.problem)
	case v.JSON != "":
		text = d.walk(v.JSON)
	case v.Column != "":
		text = d.walk(v.Column)
	case v.Name != "":
		text = d.name
	case v.Link != "":
		text = d.text
	default:
		text, _ = cutLine(d.fromLine(v.Line))
	}
	return d.match(v, text)
}

// match returns the group of v's pattern in text, or text if v has no pattern.
func (d *document) match(v *Value, text string) string {
	pattern := v.expression()
	if pattern == "" {
		return text
	}
	re, err := regex.Compile(pattern)
	if err != nil || re.NumSubexp() != 1 { // Check would have said so
		d.fail("the pattern " + pattern + " is not valid")
		return ""
	}
	var found string
	for i, groups := range re.FindAllStringSubmatch(text, 16) {
		if i > 0 && groups[1] != found {
			d.fail("the pattern " + pattern + " matches twice, with different values")
		}
		found = groups[1]
	}
	return found
}

// fromLine returns the text from line n on.
func (d *document) fromLine(n int) string {
	rest := d.text
	for ; n > 1 && rest != ""; n-- {
		_, rest = cutLine(rest)
	}
	return rest
}

// cutLine cuts after the first line, whether that ends in LF, CRLF or CR.
func cutLine(text string) (line, rest string) {
	end := strings.IndexAny(text, "\r\n")
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimPrefix(strings.TrimPrefix(text[end:], "\r"), "\n")
}

// walk follows a JSON path to a string, number or boolean.
func (d *document) walk(path string) string {
	switch at := gjson.Parse(d.rawAt(path)); at.Type {
	case gjson.String:
		return at.Str
	case gjson.Null, gjson.JSON:
		return ""
	default:
		return at.Raw
	}
}

// rawAt returns the JSON text at a path, or "". The empty path is the whole document.
func (d *document) rawAt(path string) string {
	switch {
	case !d.isJSON:
		return ""
	case path == "":
		return d.text
	}
	raw, members := d.text, d.top
	for step := range strings.SplitSeq(path, ".") {
		if members == nil {
			members = membersOf(raw, func(key string) bool { return key == step })
		}
		raw = ""
		for _, m := range members {
			if m.key == step {
				// Parsers disagree on which of two wins, so neither does.
				if raw != "" && raw != m.raw {
					d.fail("the key " + strconv.Quote(path) + " appears twice, with different values")
				}
				raw = m.raw
			}
		}
		members = nil
	}
	return raw
}

// member is an object's or, with its index for a key, an array's.
type member struct{ key, raw string }

func membersOf(raw string, wanted func(key string) bool) []member {
	parent := gjson.Parse(raw)
	if parent.Type != gjson.JSON {
		return nil
	}
	members, index := make([]member, 0, 8), 0
	parent.ForEach(func(key, value gjson.Result) bool {
		if key.Type == gjson.Number {
			key.Str = strconv.Itoa(index)
		}
		index++
		if wanted(key.Str) {
			members = append(members, member{key.Str, value.Raw})
		}
		return true
	})
	return members
}
