//go:build linux && !android

package main

import "time"

// gitLoop times git in two repositories that are alike, of which a bare watch serves one.
func gitLoop() {
	defer onAllCPUs()()
	loop := func(dir string) func() time.Duration {
		timeOf("/bin/sh", "-c", `cd "$0"; git init -qb main; git config user.name test; git config user.email test@example.org; git config gc.auto 0
			for i in $(seq 20); do echo $i >$i; done; git add .; git commit -qm first`, dir)()
		return timeOf("/bin/sh", "-c", `cd "$0"; for i in 1 2 3 4 5; do echo $i >>$i; git status -s; git commit -qam next; done`, dir)
	}
	watched := newFolder()
	variants := []variant{{"git status and commit, 5 times", loop(newFolder())}, {"the same, beside watch", loop(watched)}}
	defer sidecar("/bin/sh", "-c", `cd "$0"; LEASEREAP_PROJECT_ROOTS=$0 exec "$1" watch`, watched, *leasereap).kill()
	compare(scaled(300), variants...)
}
