//go:build linux && !android

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// idleCase is a sidecar with nothing to free.
type idleCase struct {
	name    string
	sidecar child
	cpu     time.Duration
	turns   int
}

// idle runs its sidecars side by side, on every CPU as users do, for long enough to take
// in two safety passes and the Go runtime's periodic collection.
func idle() {
	defer onAllCPUs()()
	var cases []idleCase
	add := func(name string, argv ...string) {
		cases = append(cases, idleCase{name: name, sidecar: sidecar(argv...)})
	}
	var transcripts []*os.File
	for _, place := range places {
		place.use()
		for _, name := range []string{"a busy user's home", "the same, and 100 appends a second"} {
			h := newHome(busySessions)
			defer h.owners.kill()
			leave := h.enter()
			add(name+", "+place.name, *leasereap, "watch")
			leave()
			if len(cases)%2 == 0 {
				transcripts = append(transcripts, must(os.OpenFile(h.transcript, os.O_WRONLY|os.O_APPEND, 0)))
			}
		}
	}
	places[0].use()
	if *macos != "" {
		h := newHome(0)
		defer h.owners.kill()
		leave := h.enter()
		add("50 projects, with the macOS logic", *macos, "watch")
		leave()
	}
	for _, c := range []struct {
		backend string
		leases  int
	}{{"pidfd", scaled(10_000)}, {"pidfd", 10}, {"poll", 100}} {
		// A parent of its own: a sidecar hears of changes beside its folder.
		dir := must(os.MkdirTemp(newFolder(), "leases"))
		defer newOwnerGroup(c.leases).publishIn(dir).kill()
		add(fmt.Sprint(c.leases, " leases, ", c.backend), guardedDirectory.watch(dir, "--backend", c.backend)...)
	}
	pause(time.Duration(scaled(5000)) * time.Millisecond)
	for i, c := range cases {
		cases[i].cpu, cases[i].turns = usage(c.sidecar.pid)
	}
	began := time.Now()
	for i := range scaled(12_500) {
		for _, transcript := range transcripts {
			must(transcript.WriteString(`{"type":"assistant.message_delta"}` + "\n"))
		}
		pause(max(time.Duration(i+1)*10*time.Millisecond-time.Since(began), 0))
	}
	span := time.Since(began)
	fmt.Printf("over %v:\n", span.Round(time.Second))
	for _, c := range cases {
		cpu, turns := usage(c.sidecar.pid)
		fmt.Printf("%-46s %.4f%% of a core, %5d turns on a CPU, %.1f MiB resident, %d descriptors\n", c.name,
			100*float64(cpu-c.cpu)/float64(span), turns-c.turns, residentMiB(c.sidecar.pid), len(must(filepath.Glob(fmt.Sprint("/proc/", c.sidecar.pid, "/fd/*")))))
	}
	for _, c := range cases {
		c.sidecar.kill()
	}
}
