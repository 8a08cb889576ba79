package presence

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/leasereap/leasereap/watcher/process"
)

// Own is the ID of our pid namespace.
var Own = sync.OnceValue(func() ID {
	m, _ := process.Here()
	return ID(hash(fmt.Sprint(m.Namespace, " ", process.Inspect(1).Start), idBits))
})

// hash returns the first bits of a text's SHA-256.
func hash(text string, bits int) int64 {
	sum := sha256.Sum256([]byte(text))
	return int64(binary.BigEndian.Uint64(sum[:]) >> (64 - bits))
}

// wrappers are the inits that start one child, and exit when that does.
var wrappers = []string{"tini", "tini-static", "docker-init", "catatonit", "podman-init", "dumb-init"}

// EndsNamespace reports whether our exit ends every process of our pid namespace: we are
// its pid 1, or pid 1 is a wrapper that exits when we do.
var EndsNamespace = sync.OnceValue(func() bool {
	if os.Getpid() == 1 {
		return true
	}
	if os.Getppid() != 1 || !slices.Contains(wrappers, process.Inspect(1).Name) {
		return false
	}
	// We may be an orphan that pid 1 adopted. The child that it started is listed first,
	// unless it started none, as under "catatonit -P".
	children, _ := os.ReadFile("/proc/1/task/1/children")
	command, _ := os.ReadFile("/proc/1/cmdline")
	return strings.HasPrefix(string(children), strconv.Itoa(os.Getpid())+" ") && !strings.HasSuffix(string(command), "\x00-P\x00")
})
