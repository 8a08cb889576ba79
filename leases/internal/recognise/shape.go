package recognise

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/git"
)

// shape is what an entry that looks like a record is made of.
type shape struct {
	kind    string // as in a format
	record  string // the file in a directory that has the owner
	others  []string
	content []byte
	layout  // zero for a lock that names no owner
	// undecodable is set for a pid file whose text we cannot decode.
	undecodable bool
}

// recordAt returns the record that the entry at path is or, for an owner.json, belongs
// to. Such a file makes a lease of a directory with any name.
func recordAt(path string, mode fs.FileMode) (string, shape, bool) {
	if filepath.Base(path) == "owner.json" {
		if s, ok := directoryShape(filepath.Dir(path)); ok && s.record == "owner.json" && s.describesProcess {
			return filepath.Dir(path), s, true
		}
	}
	s, ok := shapeOf(path, mode)
	return path, s, ok
}

// shapeOf reports whether the entry at path looks like a record.
func shapeOf(path string, mode fs.FileMode) (shape, bool) {
	switch h := hintOf(filepath.Base(path)); {
	case h == noHint:
		return shape{}, false
	case mode.IsRegular():
		return fileShape(path, h)
	case h >= leftoverHint && mode.IsDir():
		s, ok := directoryShape(path)
		return s, ok && LinkTo(path) == ""
	case h >= lockWordHint && mode.Type() == fs.ModeSymlink:
		return linkShape(path)
	}
	return shape{}, false
}

func fileShape(path string, h hint) (shape, bool) {
	name, s := filepath.Base(path), shape{kind: "file"}
	if git.IsLock(path) { // it holds the next content of the file that it locks
		return s, true
	}
	if isPermanent(path) {
		return s, false
	}
	inRecordFolder := holdsRecords(filepath.Dir(path))
	if isNumber(name) && !inRecordFolder {
		return s, false
	}
	var ok bool
	s.content, ok = dirfd.ReadSmall(path, maxRecordSize)
	if !ok {
		return s, false
	}
	text := string(formats.ToUTF8(s.content))
	s.layout, ok = textLayout(text)
	if ok {
		switch {
		case h == numberHint:
			return s, slices.Contains(words(name), strconv.Itoa(s.pid)) && (s.describesProcess || inRecordFolder)
		case h == serverHint:
			return s, s.describesProcess
		case strings.EqualFold(name, "pid.json"): // also a controller's gains, or a product's id
			return s, s.describesProcess || strings.Count(text, ":") == 1
		}
		return s, s.isJSON || !strings.HasSuffix(name, ".json")
	}
	if h == lockHint && namesPID(name) && strings.ContainsRune(strings.Trim(text, "\x00"), 0) {
		s.undecodable = true
		return s, true
	}
	if h == leftoverHint {
		return s, text == "" && strings.Contains(name, ".lock.")
	}
	if h < lockWordHint || !namesNobody(text) {
		return s, false
	}
	s.layout, ok = nameLayout(name)
	return s, ok || h == lockHint
}

func linkShape(path string) (shape, bool) {
	target, err := os.Readlink(path)
	if err != nil {
		return shape{}, false
	}
	if inner := filepath.Join(filepath.Dir(path), filepath.Base(target)); LinkTo(inner) == path {
		s, ok := directoryShape(inner)
		if !ok || s.record == "" {
			s = shape{}
		}
		s.kind, s.others = "symlink", nil
		return s, true
	}
	l, ok := linkLayout(target)
	if ok {
		_, err = os.Lstat(filepath.Join(filepath.Dir(path), target)) // a lock's target is only text
	}
	return shape{kind: "symlink", content: []byte(target), layout: l}, ok && err != nil
}

// LinkTo returns the lock that leads to a directory, as job.lock does to job.lock.owner.Xy12, or "".
// The link is then the record: without its directory it would block for ever.
func LinkTo(directory string) string {
	for link := directory; ; {
		extension := filepath.Ext(link)
		if extension == "" || extension == filepath.Base(link) {
			return ""
		}
		link = strings.TrimSuffix(link, extension)
		if target, err := os.Readlink(link); err == nil && filepath.Base(target) == filepath.Base(directory) {
			return link
		}
	}
}

// ownerFiles are the names under which a lock directory has its owner.
var ownerFiles = []string{"owner.json", "pid", "PID", "owner", "owner.pid", "lock.pid", "pid.txt", "meta.json", "info.json", "lock.json", "holder", "info"}

// lockFiles are all that a lock directory holds if it has none of its program's data.
var lockFiles = slices.Concat(ownerFiles, []string{"heartbeat", "lock", "token", "acquired", "timestamp", "hostname", "host"})

// maxLockEntries is more than a lock directory holds.
const maxLockEntries = 6

func directoryShape(path string) (shape, bool) {
	name, s := filepath.Base(path), shape{kind: "directory"}
	dir, err := dirfd.OpenNoFollow(path)
	if err != nil {
		return s, false
	}
	defer dir.Close()
	entries, err := dir.ReadDir(maxLockEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return s, false
	}
	mayHoldAnything := isRLock(name) || strings.HasSuffix(name, ".lock")
	if len(entries) > maxLockEntries || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !e.Type().IsRegular() }) {
		return s, mayHoldAnything
	}
	onlyLockFiles := true
	for _, entry := range entries {
		s.others = append(s.others, entry.Name())
		onlyLockFiles = onlyLockFiles && slices.Contains(lockFiles, entry.Name())
	}
	slices.Sort(s.others)
	for _, file := range ownerFiles {
		// In a folder named pid, such a file is a record by itself.
		if i := slices.Index(s.others, file); i >= 0 && name != "pid" {
			s.content, _ = dirfd.ReadSmall(filepath.Join(path, file), maxRecordSize)
			if l, ok := textLayout(string(formats.ToUTF8(s.content))); ok {
				s.layout, s.record, s.others = l, file, slices.Delete(s.others, i, i+1)
				return s, true
			}
		}
	}
	var named bool
	s.content = nil
	s.layout, named = nameLayout(name)
	// A plain "lock" is more often a package, or a folder for lock files.
	isLock := slices.ContainsFunc([]string{".lock", ".lck", "-lock", "_lock", "lockdir", ".lock.d"}, func(end string) bool { return strings.HasSuffix(name, end) })
	return s, mayHoldAnything || onlyLockFiles && (named || isLock || strings.Contains(name, ".lock."))
}

// maxRecordSize is well above any record that was seen.
const maxRecordSize = 16 << 10
