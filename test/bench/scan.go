//go:build linux && !android

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// scan searches a tree in which a tenth of the entries are folders, a tenth are
// files that scan has to read, and one in a thousand is a dead record.
func scan() {
	root, entries := newFolder(), scaled(200_000)
	for i := range entries / 10 {
		dir := filepath.Join(root, fmt.Sprint("p", i/100), fmt.Sprint("d", i))
		check(os.MkdirAll(dir, 0o700))
		check(os.WriteFile(filepath.Join(dir, fmt.Sprint(i+1, ".json")), []byte(`{"pid":7}`), 0o600))
		for j := range 8 {
			check(os.WriteFile(filepath.Join(dir, fmt.Sprint("source_file", j, ".go")), nil, 0o600))
		}
		if i%100 == 0 {
			check(os.WriteFile(filepath.Join(dir, "app.pid"), []byte("4194303\n"), 0o600))
		}
	}
	fmt.Printf("%d entries, in the page cache:\n", entries)
	compare(5,
		variant{"find(1)", timeOf(must(exec.LookPath("find")), root, "-xdev", "-name", "*.pid", "-o", "-name", "*.lock")},
		variant{"scan", timeOf(*leasereap, "scan", root)},
		variant{"fix", timeOf("/bin/sh", "-c", `cd "$0"; "$1" fix --dry-run; [ $? = 1 ]`, root, *leasereap)})
}

// hook times what an agent pays for each failed tool call whose error names no lock.
func hook() {
	dir := newFolder()
	check(os.WriteFile(filepath.Join(dir, "main.go"), nil, 0o600))
	check(os.WriteFile(filepath.Join(dir, "app.pid"), fmt.Appendln(nil, os.Getpid()), 0o600))
	check(os.WriteFile(filepath.Join(dir, "call.json"), fmt.Appendf(nil, `{"cwd":%q,"error":"Exit code 1\n./main.go:7:2: undefined: x"}`, dir), 0o600))
	run := func(args string) func() time.Duration {
		return timeOf("/bin/sh", "-c", `cd "$0"; exec "$1" `+args+" <call.json", dir, *leasereap)
	}
	compare(scaled(500), variant{"check", run("check app.pid")}, variant{"fix --hook", run("fix --hook claude-code -")})
}
