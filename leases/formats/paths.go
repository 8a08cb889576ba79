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

	"github.com/leasereap/leasereap/leases/internal/git"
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

func gitCommonDir() (string, error) {
	start, err := os.Getwd()
	if _, common, ok := git.Repository(start); ok || err != nil {
		return common, err
	}
	return "", fmt.Errorf("%s is not in a git repository", start)
}
