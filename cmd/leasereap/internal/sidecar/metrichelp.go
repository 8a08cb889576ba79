package sidecar

import (
	"cmp"
	"fmt"
	"io"
	"strings"
)

// help has the HELP text for each of our metrics by name, and for the library's by prefix.
var help = map[string]string{
	"leasereap_backend":                       "1 for the back end in use, and for its first fallback.",
	"leasereap_build_info":                    "Always 1. The labels give the versions of leasereap and of Go.",
	"leasereap_config_last_reload_successful": "0 if the last reload failed, so that an older config is in force.",
	"leasereap_event_backlog":                 "Events that are not written yet.",
	"leasereap_events_total":                  "Events, by action.",
	"leasereap_folder_stalled":                "1 while the filesystem of a folder does not answer.",
	"leasereap_leases":                        "Records now, by verdict.",
	"leasereap_loop_up":                       "0 if the sidecar did not answer, so that its gauges are old.",
	"leasereap_reclaim_latency_seconds":       "The time from hearing of an exit until the name was free, with any grace.",
	"leasereap_reclaims_total":                "Records freed in this run, by source and reason.",

	"go":      "A figure of the Go runtime.",
	"process": "A figure of the operating system for this process.",
}

// writeWithHelp copies a page of metrics, and rewrites its HELP and TYPE lines so that
// promtool accepts them. Prometheus's own library would not need this, but lacks some
// metric names that we have already released.
func writeWithHelp(w io.Writer, page string) {
	for line := range strings.Lines(page) {
		switch words := strings.Fields(line); {
		case len(words) < 3 || words[0] != "#":
		case words[1] == "HELP":
			prefix, _, _ := strings.Cut(words[2], "_")
			line = fmt.Sprintln("# HELP", words[2], cmp.Or(help[words[2]], help[prefix]))
		case strings.HasSuffix(words[2], "_total"): // the library calls some of them gauges
			line = fmt.Sprintln("# TYPE", words[2], "counter")
		case strings.HasSuffix(words[2], "_count"): // Prometheus forbids this suffix on a counter or gauge, but the name is released
			line = fmt.Sprintln("# TYPE", words[2], "untyped")
		}
		fmt.Fprint(w, line)
	}
}
