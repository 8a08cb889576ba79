// Package doctor tries each back end, and reports what limits the verdicts on this
// machine.
package doctor

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/config"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/records"
	"github.com/leasereap/leasereap/watcher"
	"github.com/leasereap/leasereap/watcher/process"
)

// Run prints the report.
func Run(version string) error {
	machine, err := process.Here()
	if err != nil {
		return err
	}
	row := func(label, text string) { fmt.Printf("  %-14s %s\n", label, events.Escape(text)) }
	fmt.Printf("leasereap %s on %s/%s\n\nBack ends\n", version, runtime.GOOS, runtime.GOARCH)
	chosen := false
	for _, name := range watcher.Backends() {
		latency, err := tryBackend(name)
		switch {
		case err != nil:
			row(name, "does not work: "+errors.Unwrap(err).Error())
		case chosen:
			row(name, "works, "+latency)
		default:
			chosen = true
			row(name, "works, "+latency+"; auto takes it")
		}
	}
	fmt.Println("  One that works is enough; the others are fallbacks.\n\nThis machine")
	row("clock drift", describeDrift(process.Now()))
	row("pid namespace", describeNamespace(machine))
	row("descriptors", describeDescriptors())
	if c, err := config.Load(""); err == nil { // 'config check' tells of a bad one
		sources, _ := c.DefaultSources()
		for _, folder := range records.Closed(sources) {
			row("skipped", folder+", which we may not read")
		}
	}
	return nil
}
