package recognise

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/leasereap/leasereap/leases/internal/regex"
)

// hint is how strongly a name suggests a record. The weaker it is, the more the
// content has to show.
type hint int

const (
	noHint       hint = iota
	numberHint        // 4242.json: the content must name that same pid
	serverHint        // daemon.json: the content must describe a process
	leftoverHint      // app.lock.recovery: it must name a pid, or be empty
	lockWordHint      // HASH_lock.json, RUNNING_PID: the content must name a pid
	lockHint          // app.lock, app.pid, LOCK: a record even if it is empty
)

var (
	lockWords = []string{"lock", "lck", "flock", "lockfile", "lockdir", "parentlock", "singletonlock", "lease", "pid", "pidfile"}
	// suffixes may follow a lock word, as in server.pid.txt.
	suffixes    = []string{"json", "txt", "owner", "info", "d"}
	serverWords = []string{"daemon", "server", "process", "owner", "supervisor", "runtime", "instance"}

	// dependencyLocks are the stems of STEM.lock files that pin versions. A full one is
	// ruled out by its content, but an empty one only by its name.
	dependencyLocks = []string{
		"berksfile", "brewfile", "buildscript-gradle", "bun", "cargo", "cartfile", "chart", "composer", "conan", "deno", "devbox",
		"flake", "gemfile", "gems", "glide", "gopkg", "gradle", "manifest", "mise", "mix", "module.bazel", "paket", "pdm", "pipfile",
		"pixi", "podfile", "poetry", "pubspec", "rebar", "renv", "requirements", "requirements-dev", "shard", "stack.yaml", "uv",
		"version", "versions", "yarn",
	}
)

const separators = ".-_~@ "

func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune(separators, r) })
}

func isNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }

// maxPID is above every system's pids, and below dates and timestamps.
const maxPID = 1 << 24

func parsePID(text string) (int, bool) {
	pid, err := strconv.Atoi(text)
	return pid, err == nil && isNumber(text) && pid > 0 && pid < maxPID
}

// hintOf runs for every entry of a tree, so it does no I/O and knows no preset.
func hintOf(name string) hint {
	if strings.HasPrefix(name, ".#") || strings.HasPrefix(name, "LCK..") { // Emacs, UUCP
		return lockWordHint
	}
	if isRLock(name) {
		return lockHint
	}
	h := hintOfWords(name)
	if h < leftoverHint && strings.Contains(name, "lock.") && regex.Must(leftover).MatchString(name) && !strings.HasPrefix(name, ".leasereap-") {
		return leftoverHint
	}
	return h
}

// leftover is the name of what a program makes beside its lock, to recover it or to own it.
const leftover = `.[.-]lock\.[\w.-]+$`

// isRLock holds for the directory under which R installs packages. It keeps the old ones there.
func isRLock(name string) bool { return name == "00LOCK" || strings.HasPrefix(name, "00LOCK-") }

func hintOfWords(name string) hint {
	// The last word rules out nearly every name, with no allocation.
	if last := strings.ToLower(name[strings.LastIndexAny(name, separators)+1:]); !isNumber(last) && !slices.Contains(lockWords, last) && !slices.Contains(suffixes, last) {
		return noHint
	}
	all := words(name)
	if strings.HasPrefix(name, ".leasereap-") { // a tombstone
		return noHint
	}
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))
	stem := strings.ToLower(strings.TrimSuffix(name, filepath.Ext(name)))
	if slices.Contains(lockWords, extension) || len(all) == 1 && slices.Contains(lockWords, all[0]) {
		if slices.Contains(dependencyLocks, stem) && extension != "pid" || strings.HasSuffix(stem, ".gemfile") {
			return noHint
		}
		return lockHint
	}
	core := all
	for len(core) > 1 && (isNumber(core[len(core)-1]) || slices.Contains(suffixes, core[len(core)-1])) {
		core = core[:len(core)-1]
	}
	switch last := core[len(core)-1]; {
	case slices.Contains(lockWords, last), all[0] == "lock" && isNumber(all[len(all)-1]):
		return lockWordHint
	case extension == "json" && slices.Contains(serverWords, last):
		return serverHint
	case isNumber(name), extension == "json" && slices.ContainsFunc(all, func(word string) bool { _, ok := parsePID(word); return ok }):
		return numberHint
	}
	return noHint
}

// MayBeRecord reports whether an entry of this name is worth a look.
func MayBeRecord(name string) bool { return hintOf(name) != noHint }

// namesPID reports whether a name says that its file holds a pid, as app.pid and RUNNING_PID do.
func namesPID(name string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool { return word == "pid" || word == "pidfile" })
}

// holdsRecords reports whether a folder's name says that numbers in it are pids.
func holdsRecords(folder string) bool {
	return slices.Contains([]string{"pids", "locks", ".pids", ".locks", ".in_use"}, filepath.Base(folder))
}

// markedPID finds a number that the name itself calls a pid. Any other may be a
// port or a version, unless it is too large for those.
const markedPID = `(?i)(?:^|[._-])(?:pid|inuse|owner|proc|process)[._-]?([1-9]\d*)(?:\.[a-z]+)?$` +
	`|^\.?lock(?:-.*[a-z].*\.|[._-])([1-9]\d{2,})$` +
	`|(?:^|[a-z][._-])([1-9]\d{5,6})\.(?:lock|pid)$`

// pidInName returns the text on each side of the pid in a lock's name.
func pidInName(name string) (before, after string, ok bool) {
	at := regex.Must(markedPID).FindStringSubmatchIndex(name)
	for i := 2; i < len(at); i += 2 {
		if at[i] >= 0 {
			_, ok = parsePID(name[at[i]:at[i+1]])
			return name[:at[i]], name[at[i+1]:], ok
		}
	}
	return "", "", false
}

const varyingWord = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,}|\d+`

// namePattern matches a name and its successors, which have another pid or id in it.
func namePattern(name string, pid int) string {
	return regex.Must(varyingWord).ReplaceAllStringFunc(quoteGlob(name), func(word string) string {
		switch {
		case word == strconv.Itoa(pid):
			return "[0-9]*"
		case len(word) >= 12:
			return "*"
		}
		return word
	})
}

// quoteGlob makes a pattern that matches name. What a pattern or a config cannot
// spell, a backslash or a byte that is not UTF-8, becomes "?".
func quoteGlob(name string) string {
	return globQuoter.Replace(string([]rune(name)))
}

var globQuoter = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", "${", "$[{]", `\`, "?", "\uFFFD", "?")

// genericWords are in the records' names of many programs.
var genericWords = slices.Concat(lockWords, suffixes, serverWords,
	[]string{"agent", "app", "gateway", "service", "session", "sock", "spawn", "state", "update", "worker"})

// isDistinctive reports whether a format's pattern names its program, as SingletonLock
// does and *.lock does not.
func isDistinctive(pattern string) bool {
	plain := regex.Must(wildcards).ReplaceAllString(pattern, ".")
	return pattern == "SingletonLock" || strings.HasPrefix(pattern, "LCK..") ||
		slices.ContainsFunc(words(plain), func(word string) bool { return !slices.Contains(genericWords, word) })
}

const wildcards = `\[[^]]*\]|[*?]`
