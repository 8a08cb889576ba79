package formats

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// DefaultPaths returns the format's default places on this system, expanded as by
// [Expand]. One that needs a variable which is not set is left out; if that leaves
// none, it is an error.
func (f *Format) DefaultPaths() (paths []string, err error) {
	for _, written := range slices.Concat(f.Paths, f.PathsOn[runtime.GOOS]) {
		if path, failure := Expand(written); failure != nil {
			err = cmp.Or(err, fmt.Errorf("%s: %w", f.Name, failure))
		} else if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	if len(paths) > 0 {
		return paths, nil
	}
	return nil, err
}

// Expand replaces ${NAME} and ${NAME:-default} from the environment, and then a
// leading ~ by the home folder. A default may hold variables. A variable that is
// empty and has no default is an error, but for these: ${TMPDIR} is the system's
// temporary folder, ${UID} our user's id, and ${GIT_COMMON_DIR} that of the working
// directory.
func Expand(path string) (string, error) {
	path, err := expandVariables(path)
	if err != nil {
		return "", err
	}
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	return filepath.Clean(path), nil
}

func expandVariables(text string) (string, error) {
	before, rest, _ := strings.Cut(text, "${")
	for end, depth := 0, 1; end < len(rest); end++ {
		if strings.HasPrefix(rest[end:], "${") {
			depth++
		} else if rest[end] == '}' {
			depth--
			if depth == 0 {
				value, err := lookup(rest[:end])
				after, afterErr := expandVariables(rest[end+1:])
				return before + value + after, cmp.Or(err, afterErr)
			}
		}
	}
	return text, nil
}

func lookup(variable string) (string, error) {
	name, fallback, hasFallback := strings.Cut(variable, ":-")
	switch value := os.Getenv(name); {
	case value != "":
		return value, nil
	case hasFallback:
		return expandVariables(fallback)
	case name == "TMPDIR":
		return os.TempDir(), nil
	case name == "UID" && os.Getuid() >= 0:
		return strconv.Itoa(os.Getuid()), nil
	case name == "GIT_COMMON_DIR":
		return gitCommonDir()
	default:
		return "", fmt.Errorf("$%s is not set", name)
	}
}

// gitCommonDir follows gitrepository-layout(5), so that git need not be there.
func gitCommonDir() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		git := filepath.Join(dir, ".git")
		if _, err := os.Stat(git); err == nil {
			git = pointsTo(git, "gitdir:", git) // in a worktree it is a file
			return pointsTo(filepath.Join(git, "commondir"), "", git), nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("%s is not in a git repository", start)
		}
	}
}

// pointsTo returns the path that file holds, or otherwise.
func pointsTo(file, prefix, otherwise string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return otherwise
	}
	text, err := os.ReadFile(file)
	target := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
	switch {
	case err != nil:
		return otherwise
	case filepath.IsAbs(target):
		return target
	default:
		return filepath.Join(filepath.Dir(file), target)
	}
}
