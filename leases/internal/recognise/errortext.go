package recognise

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/git"
	"github.com/leasereap/leasereap/leases/internal/regex"
)

// This file finds what an error message names. The text is untrusted: it only ever says where to look.

const (
	colours = `\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))`
	// ports follow an address, the word "port", or a host in Python's notation. A file's line number does not.
	ports = `(?i)(?:(?:^|[\s"'(=])(?:\*|::)?|localhost|\]|\b\d+\.\d+\.\d+\.\d+|::1?):(\d{2,5})\b` +
		`|\bport\b["']?[\s:=#]*["']?(\d{2,5})\b|\(["'][\w.:]*["'], (\d{2,5})[,)]`
	// taken tells a port that could not be bound from one that a client connects to.
	taken = `(?i)in use|addrinuse|\bbind|already|\btaken\b|occupied|not available|only one usage`
	// around are the characters that a program may put before and after a path.
	around = "\"'`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u2039\u203a\u300c\u300d()[]{}<>,;"
	// maxWords is how many words a path may have, and maxPaths how many paths a text.
	maxWords = 8
	maxPaths = 1000
)

// Mentions is what an error message names.
type Mentions struct {
	Ports []int
	// Paths are absolute. Each exists, or has a lock beside it.
	Paths []string
	// Elsewhere are the relative paths of locks that none of the folders has.
	Elsewhere []string
}

// Nothing reports whether the text has neither a path nor a port.
func (m Mentions) Nothing() bool { return len(m.Ports)+len(m.Paths)+len(m.Elsewhere) == 0 }

// ErrorText reads a message. A relative path may start in any of the folders.
func ErrorText(message []byte, folders []string) (m Mentions) {
	text := regex.Must(colours).ReplaceAllString(string(formats.ToUTF8(message)), "")
	text = strings.NewReplacer(`":"`, `": "`, `","`, `", "`).Replace(text) // compact JSON
	for _, found := range regex.Must(ports).FindAllStringSubmatch(text, maxPaths) {
		if port, _ := strconv.Atoi(strings.Join(found[1:], "")); port > 0 && port < 1<<16 && !slices.Contains(m.Ports, port) {
			m.Ports = append(m.Ports, port)
		}
	}
	if len(m.Ports) > 0 && !regex.Must(taken).MatchString(text) {
		m.Ports = nil
	}
	tried := map[string]bool{}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		words := strings.Split(strings.ReplaceAll(line, "\t", " "), " ")
		for i, word := range words {
			if !strings.ContainsAny(word, `/\.`) && !MayBeRecord(strings.Trim(word, around)) && !startsQuote(word) {
				continue
			}
			// A path may have spaces, with or without quotes.
			for end := i + 1; end <= min(i+maxWords, len(words)) && len(tried) < maxWords*maxPaths; end++ {
				if path := pathIn(strings.Join(words[i:end], " ")); !tried[path] {
					tried[path] = true
					m.add(path, end == i+1, folders)
				}
			}
		}
	}
	return m
}

func startsQuote(word string) bool { return strings.TrimLeft(word, around) != word }

// pathIn strips what is around a path, such as the label of path='/a' or unix:///a.
func pathIn(words string) string {
	path := strings.TrimRight(words, around+".:!?")
	path = regex.Must(`^(?:[\w.-]*(?:[=(]|\w\w:(?://)?))+`).ReplaceAllString(strings.TrimLeft(path, around), "")
	path = strings.TrimLeft(path, around)
	if runtime.GOOS != "windows" { // as a Windows program prints it in WSL
		path = strings.ReplaceAll(path, `\`, "/")
		if len(path) > 2 && path[1:3] == ":/" {
			path = "/mnt/" + strings.ToLower(path[:1]) + path[2:]
		}
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	return path
}

// add takes a plain word for a path only if it is a record: "tmp" and "lock" are words too.
func (m *Mentions) add(path string, oneWord bool, folders []string) {
	if strings.Trim(path, `/\.`) == "" || len(path) > 4096 {
		return
	}
	plain := !strings.ContainsAny(path, `/\.`)
	if filepath.IsAbs(path) {
		folders = []string{""}
	}
	for _, folder := range folders {
		full := git.Follow(filepath.Join(folder, path))
		info, err := os.Lstat(full)
		_, noLock := os.Lstat(full + ".lock")
		if err == nil && (!plain || !info.IsDir() && MayBeRecord(path) || isRLock(path)) || noLock == nil && !plain {
			m.Paths = append(m.Paths, full)
			return
		}
	}
	if oneWord && !filepath.IsAbs(path) && hintOf(filepath.Base(path)) >= lockWordHint && (!plain || strings.Contains(path, "_")) {
		m.Elsewhere = append(m.Elsewhere, filepath.Clean(path))
	}
}
