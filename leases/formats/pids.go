package formats

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/regex"
)

// maxOwners bounds the processes that one record makes us look at.
const maxOwners = 4096

// parsePID takes a pid that may be in quotes.
func parsePID(text string) (int, bool) {
	if n := len(text); n > 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		text = text[1 : n-1]
	}
	pid, err := strconv.ParseInt(text, 10, 32)
	return int(pid), err == nil && pid > 0
}

// otherOwners reads one value of OtherPIDs.
func (d *document) otherOwners(v *Value) (owners []leases.Owner) {
	if v.Repeat && d.isJSON {
		return nil
	}
	if list, rest, each := strings.Cut(v.JSON, "*"); each && d.isJSON {
		gjson.Parse(d.rawAt(strings.TrimSuffix(list, "."))).ForEach(func(index, element gjson.Result) bool {
			if index.Type != gjson.Number { // it is no list
				return false
			}
			inner := &document{name: d.name, text: "[" + element.Raw + "]", isJSON: true}
			owners = append(owners, inner.otherOwners(&Value{JSON: "0" + rest})...)
			d.fail(inner.problem)
			if len(owners) > maxOwners {
				d.fail("the record names over " + strconv.Itoa(maxOwners) + " pids")
			}
			return d.problem == ""
		})
		return owners
	}
	if !v.Repeat {
		if text, from := d.get(v); from != nil {
			owners = append(owners, leases.Owner{PID: d.pid(text)})
		}
		return owners
	}
	for line, rest := cutLine(d.fromLine(v.Line)); line != "" || rest != ""; line, rest = cutLine(rest) {
		// After a path, numbers are of another kind, as in postmaster.pid.
		line, _, _ = strings.Cut(d.match(v, line), "#")
		if strings.ContainsAny(line, `/\`) {
			break
		}
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ',' || r == ' ' || !unicode.IsPrint(r) }) {
			if pid, ok := parsePID(word); ok {
				owners = append(owners, leases.Owner{PID: pid})
			}
		}
		if len(owners) > maxOwners {
			d.fail("the record names over " + strconv.Itoa(maxOwners) + " pids")
			return nil
		}
	}
	return owners
}

const (
	jsonNumber = `([\w-]+)["']?\s*:\s*(\[[^\]]*|["']?\d+)`
	bareNumber = `\b\d+\b`
)

// mentionedOwners guesses at the pids in a record that cannot be understood. They
// can only keep it from expiring. In JSON, whole or torn, they are the numbers
// under a key that sounds like a pid. In any other text, every number is one.
func (f *Format) mentionedOwners(d *document) (owners []leases.Owner) {
	recorded, _ := d.get(f.PID)
	texts, text := []string{recorded}, strings.ReplaceAll(d.text, "\x00", "")
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		for _, member := range regex.Must(jsonNumber).FindAllStringSubmatch(text, maxOwners) {
			key := strings.ToLower(member[1])
			if strings.Contains(key, "pid") || strings.Contains(key, "process") || strings.HasSuffix("."+f.PID.JSON, "."+member[1]) {
				texts = append(texts, regex.Must(bareNumber).FindAllString(member[2], maxOwners)...)
			}
		}
	} else {
		texts = append(texts, regex.Must(bareNumber).FindAllString(text, maxOwners)...)
	}
	texts = texts[:min(len(texts), maxOwners)]
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		if pid, ok := parsePID(text); ok {
			owners = append(owners, leases.Owner{PID: pid})
		}
	}
	return owners
}
