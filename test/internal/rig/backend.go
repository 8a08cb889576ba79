package rig

import (
	"os"
	"slices"
	"testing"
)

// Privileged reports whether a back end works only for root in the machine's
// own pid namespace.
func Privileged(backend string) bool { return backend == "ebpf" || backend == "netlink" }

// NeedBackend gives up on the test where its setting rules the back end out. It
// does not ask the product, so a back end that is broken fails its tests.
func NeedBackend(t testing.TB, backend string) {
	t.Helper()
	if !Privileged(backend) {
		return
	}
	Need(t, Root)
	if defaultPidSpace() != "" {
		Lacking(t, "the machine's own pid namespace")
	}
}

// EachBackend runs test in parallel on each back end of this OS.
func EachBackend(t *testing.T, test func(t *testing.T, backend string)) {
	t.Helper()
	eachOf(t, Backends(), test)
}

// EachPlainBackend leaves out the [Privileged] back ends, for a test that runs
// leasereap under another uid or in a pid namespace.
func EachPlainBackend(t *testing.T, test func(t *testing.T, backend string)) {
	t.Helper()
	eachOf(t, slices.DeleteFunc(Backends(), Privileged), test)
}

// Backends names the back ends to test.
func Backends() []string {
	if name := os.Getenv(backendEnv); name != "" {
		return []string{name}
	}
	return slices.Clone(backends)
}

func eachOf(t *testing.T, names []string, test func(t *testing.T, backend string)) {
	t.Helper()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			NeedBackend(t, name)
			test(t, name)
		})
	}
}
