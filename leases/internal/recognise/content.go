package recognise

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/regex"
)

// layout says where a record has its owner.
type layout struct {
	pid                  int
	pidAt, hostAt        *formats.Value
	suitsPidfile, isJSON bool
	// describesProcess is set for JSON that has more of a process than a pid.
	describesProcess bool
	// hasData is set if it holds more than who owns it, and since when.
	hasData bool
}

var (
	pidKeys = []string{"pid", "PID", "Pid", "processId", "process_id", "ownerPid", "owner_pid", "owner.pid", "holder.pid"}
	// processKeys are in lower case, with no "_". A host is not among them, since log lines have one.
	processKeys = []string{
		"procstart", "processstartid", "processstarttime", "startedat", "starttime", "acquiredat", "port", "socket", "socketpath", "cwd", "nxversion",
	}
)

func jsonLayout(text string) (layout, bool) {
	if !gjson.Valid(text) {
		return layout{}, false
	}
	for _, key := range pidKeys {
		pid, ok := parsePID(gjson.Get(text, key).String())
		if !ok {
			continue
		}
		l := layout{pid: pid, pidAt: &formats.Value{JSON: key}, suitsPidfile: key == "pid", isJSON: true, hasData: jsonHasData(gjson.Parse(text))}
		l.describesProcess = gjson.Get(text, "format").Str == "leasereap"
		for member := range gjson.Parse(text).Map() {
			l.describesProcess = l.describesProcess || slices.Contains(processKeys, strings.ToLower(strings.ReplaceAll(member, "_", "")))
		}
		for _, name := range []string{"hostname", "host"} {
			name = key[:strings.LastIndex(key, ".")+1] + name
			if host := gjson.Get(text, name).String(); isAddress(host) {
				l.suitsPidfile = false // it would take the address for another machine
			} else if host != "" {
				l.hostAt = &formats.Value{JSON: name}
			}
		}
		return l, true
	}
	return layout{}, false
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost"
}

// pattern finds a pid, and perhaps a host, in a line or in a link's target.
type pattern struct {
	pid  string
	host string
}

func (p pattern) find(text string) (int, bool) {
	if groups := regex.Must(p.pid).FindStringSubmatch(text); groups != nil {
		return parsePID(groups[1])
	}
	return 0, false
}

var (
	labelledPID = pattern{pid: `(?i)\b(?:pid|process(?: id)?)\s*[=:# ]\s*(\d+)\b`}
	emacsOwner  = pattern{`^[^@\s]+@\S+\.(\d+)(?::\d+)?$`, `@(\S+)\.\d+(?::\d+)?$`}

	firstLinePatterns = []pattern{
		{`^(\d+)[ @][A-Za-z][\w.-]*$`, `^\d+[ @](\S+)$`}, // git's gc.pid
		{pid: `^\s*(\d+)(?:[|:]|\s+[A-Za-z])`},
		{`^[A-Za-z][\w.-]*:(\d+)$`, `^(\S+):\d+$`},
		emacsOwner,
	}
	linkPatterns = []pattern{
		{pid: `^(\d+)$`},
		{pid: `^[\d.]+:\+?(\d+)$`}, // Firefox: an address, not a host
		emacsOwner,
		{`^(\d+)@[\w.-]+$`, `@(.+)$`},
		{`^[\w.-]+[-:](\d+)$`, `^(.+)[-:]\d+$`},
	}
)

// maxLines is more than any text record has. postmaster.pid has 8.
const maxLines = 12

func textLayout(text string) (layout, bool) {
	text = strings.TrimRight(text, "\x00\x1a \t\r\n")
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		return jsonLayout(text)
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	if len(lines) > maxLines || strings.ContainsRune(text, 0) {
		return layout{}, false
	}
	l, ok := linesLayout(lines)
	l.hasData = ok && linesHaveData(lines, l)
	return l, ok
}

func linesLayout(lines []string) (layout, bool) {
	barePID := func(line string) (int, bool) { return parsePID(strings.Trim(line, " \t\"'")) }
	if pid, ok := barePID(lines[0]); ok {
		l := layout{pid: pid, pidAt: &formats.Value{Line: 1}}
		l.suitsPidfile = !slices.ContainsFunc(lines, func(line string) bool { _, ok := barePID(line); return !ok })
		switch {
		case l.suitsPidfile:
		case len(lines) == 5 && strings.Count(lines[4], "-") == 4: // QLockFile ends in a boot id
			l.hostAt = &formats.Value{Line: 3}
		case (len(lines) == 2 || len(lines) == 3 && isNumber(lines[2])) && regex.Must(hostName).MatchString(lines[1]): // Python's filelock
			l.hostAt = &formats.Value{Line: 2}
		}
		return l, true
	}
	for i, line := range lines {
		if pid, ok := labelledPID.find(line); ok {
			return layout{pid: pid, pidAt: &formats.Value{Line: i + 1, Pattern: labelledPID.pid}}, true
		}
	}
	if len(lines) > 1 {
		return layout{}, false
	}
	return patternLayout(firstLinePatterns, lines[0], func(re string) *formats.Value { return &formats.Value{Line: 1, Pattern: re} })
}

// hostName leaves out random tokens: a wrong host would hide a verdict.
const hostName = `^(?:[\w.-]*[g-zG-Z][\w.-]*|[0-9a-f]{12})$`

func linkLayout(target string) (layout, bool) {
	return patternLayout(linkPatterns, target, func(re string) *formats.Value { return &formats.Value{Link: re} })
}

func patternLayout(patterns []pattern, text string, value func(re string) *formats.Value) (layout, bool) {
	for _, p := range patterns {
		if pid, ok := p.find(text); ok {
			l := layout{pid: pid, pidAt: value(p.pid)}
			if p.host != "" {
				l.hostAt = value(p.host)
			}
			return l, true
		}
	}
	return layout{}, false
}

func nameLayout(name string) (layout, bool) {
	before, after, ok := pidInName(name)
	if !ok {
		return layout{}, false
	}
	pid, _ := parsePID(name[len(before) : len(name)-len(after)])
	// Only the pid's neighbours are kept, since an id before them changes too.
	re := cmp.Or(regexp.QuoteMeta(before[max(len(before)-1, 0):]), "^") + `(\d+)` + regexp.QuoteMeta(after) + "$"
	return layout{pid: pid, pidAt: &formats.Value{Name: re}}, true
}

// token is a timestamp or a random id, which some locks hold in place of an owner.
const token = `^(?:\d{10,19}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.+Z-]+|locked)?$`

func namesNobody(text string) bool {
	return regex.Must(token).MatchString(strings.Trim(text, "\x00 \t\r\n"))
}
