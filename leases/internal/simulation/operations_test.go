package simulation

import (
	"strconv"
	"strings"
	"time"

	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
)

// verb is one kind of operation.
type verb struct {
	name string
	// weight is how often a seed picks it. Each seed leaves out some of the optional verbs.
	weight   int
	optional bool
	// choices has the words that each argument can be. A repeated word is picked more often.
	choices [][]string
	// apply returns false, and changes nothing, if the operation is not possible now.
	apply func(w *world, args []string) bool
}

func choices(arguments ...string) (words [][]string) {
	for _, argument := range arguments {
		words = append(words, strings.Fields(argument))
	}
	return words
}

const (
	anyProcess  = "A B C"
	anyOwners   = "A A B B C A+B A+C B+A"
	anyFolder   = "a a b"
	anyPath     = "a/x a/x a/x a/x a/y a/y a/z b/x b/x b/y"
	anyForm     = "bare bare exact full"
	anyNumber   = "new-number last-number first-number"
	anyDuration = "1ms 30ms 100ms 1s 3s 13s"

	usual    = false
	optional = true
)

var verbs = []*verb{
	// The configuration.
	{"folder", 0, usual, choices(anyFolder, "pidfile pidfile pidfile pidfile directory directory lease lease git-lock socket", "local exposed exposed vouched project"), setFolder},
	{"run-as", 0, usual, choices("sidecar host entrypoint entrypoint"), func(w *world, a []string) bool { return w.setRole(a[0]) }},
	{"toggle-dry-run", 1, optional, nil, func(w *world, _ []string) bool { w.crash(); return set(&w.dryRun, !w.dryRun) }},
	{"policy", 2, optional, choices(anyFolder, "remove remove remove report", "grace=0s grace=0s grace=100ms grace=9s", "expire=0s expire=12s"), setPolicy},

	// Processes.
	{"start", 14, usual, choices(anyProcess, "11 11 11 11 12 12 13 1", "here here here here here container container sandbox hidden hidden outside other-user sibling sibling sibling"), func(w *world, a []string) bool {
		return w.startProcess(a[0], a[1], a[2])
	}},
	{"start-twins", 3, optional, choices(anyProcess, anyProcess, "11 12"), func(w *world, a []string) bool { return w.startTwins(a[0], a[1], a[2]) }},
	{"kill", 9, usual, choices(anyProcess), withProcess(func(w *world, p *proc) { w.kill(p); w.freePIDs() })},
	{"reuse-pid", 4, optional, choices(anyProcess), withProcess((*world).reusePID)},
	{"begin-exit", 2, optional, choices(anyProcess), withProcess((*world).kill)},
	{"become-zombie", 2, optional, choices(anyProcess), withProcess(func(w *world, p *proc) { w.kill(p); p.zombie = !p.hidden })},
	{"lose-parent", 3, optional, choices(anyProcess), withProcess(func(_ *world, p *proc) { p.orphan = true })},
	{"end-exits", 2, usual, nil, func(w *world, _ []string) bool { return w.freePIDs() }},

	// Containers and boots.
	{"restart-container", 2, optional, choices(anyNumber), func(w *world, a []string) bool { return w.restartContainer(a[0]) }},
	{"start-sibling", 3, optional, choices("entrypoint sidecar", anyNumber), func(w *world, a []string) bool { return w.startSibling(a[0], a[1]) }},
	{"sibling-notes", 6, optional, choices(anyFolder), func(w *world, a []string) bool { return w.writeSiblingNotes(w.folder(a[0])) }},
	{"stop-sibling-sidecar", 3, optional, nil, func(w *world, _ []string) bool { return w.stopSiblingSidecar() }},
	{"start-sibling-sidecar", 1, optional, nil, func(w *world, _ []string) bool { return w.startSiblingSidecar() }},
	{"kill-sibling", 2, optional, nil, func(w *world, _ []string) bool { return w.killSibling() }},
	{"reboot", 1, optional, nil, func(w *world, _ []string) bool { w.reboot(); return true }},
	{"reboot-and-repeat", 1, optional, nil, func(w *world, _ []string) bool { w.rebootAndRepeat(); return true }},
	{"cut-power", 1, optional, choices(anyPath), func(w *world, a []string) bool { return w.cutPower(a[0]) }},
	{"lose-note", 2, optional, choices(anyPath), func(w *world, a []string) bool { return set(&w.folder(a[0]).notes[slot(a[0])], nil) }},

	// What programs do to records.
	{"publish", 24, usual, choices(anyPath, anyOwners, anyForm), func(w *world, a []string) bool {
		f := w.folder(a[0])
		return w.publish(f, recordNames[slot(a[0])], w.compose(f, w.processesNamed(a[1]), a[2]))
	}},
	{"rewrite", 10, optional, choices(anyPath, anyOwners, anyForm), func(w *world, a []string) bool {
		return w.edit(a[0], func(f *folder, _ *version) *version { return w.compose(f, w.processesNamed(a[1]), a[2]) })
	}},
	{"tear", 6, optional, choices(anyPath, "empty with-pids"), func(w *world, a []string) bool {
		return w.edit(a[0], func(_ *folder, old *version) *version { return w.tear(old, a[1] == "with-pids") })
	}},
	{"make-skipped", 3, optional, choices(anyPath), func(w *world, a []string) bool { return w.edit(a[0], w.skip) }},
	{"remove", 2, optional, choices(anyPath), func(w *world, a []string) bool {
		f := w.folder(a[0])
		if f.files[slot(a[0])] == nil {
			return false
		}
		w.setName(f, recordNames[slot(a[0])], nil)
		return true
	}},
	{"open", 3, optional, choices(anyPath), withFile(func(f *file) bool {
		if f.open {
			return false
		}
		f.open, f.locker = true, nil
		return true
	})},
	{"flock", 4, optional, choices(anyPath, anyProcess), func(w *world, a []string) bool {
		f, p := w.folder(a[0]), w.living(a[1])
		file := f.files[slot(a[0])]
		if file == nil || p == nil || file.open || f.format.Locked != nil {
			return false
		}
		file.open, file.locker = true, p
		return true
	}},
	{"take-ownerless", 4, optional, choices(anyPath, anyProcess, "git heartbeat"), func(w *world, a []string) bool { return w.takeOwnerless(a[0], a[1], sign(a[2])) }},
	{"take-learned", 8, usual, choices(anyPath, anyProcess), func(w *world, a []string) bool { return w.takeLearned(a[0], a[1]) }},
	{"close-lock", 3, optional, choices(anyPath), func(w *world, a []string) bool { return w.closeLock(a[0]) }},
	{"inherit", 6, usual, choices(anyPath, anyProcess), func(w *world, a []string) bool { return w.inherit(a[0], a[1]) }},
	{"close", 3, usual, choices(anyPath), withFile(func(f *file) bool { return set(&f.open, false) })},
	{"refuse", 1, optional, choices(anyPath), withFile(func(f *file) bool { return set(&f.refused, true) })},
	{"take-guard", 2, optional, choices(anyFolder), withFolder(func(f *folder) bool { return f.format.Guard != nil && set(&f.guardHeld, true) })},
	{"drop-guard", 2, usual, choices(anyFolder), withFolder(func(f *folder) bool { return set(&f.guardHeld, false) })},

	// Races with the removal of a record that has no guard.
	{"race-capture", 3, optional, choices(anyFolder, anyOwners), func(w *world, a []string) bool {
		f, racers := w.folder(a[0]), w.processesNamed(a[1])
		if racers == nil || !store.Unguarded(f.format) {
			return false
		}
		f.racers, f.fixed = racers, true
		return true
	}},
	{"open-tombstone", 8, optional, choices(anyFolder), func(w *world, a []string) bool {
		t := w.justCaptured(w.folder(a[0]))
		return t != nil && set(&t.open, true)
	}},
	{"write-tombstone", 12, optional, choices(anyFolder, anyProcess), func(w *world, a []string) bool {
		return w.writeToTombstone(w.folder(a[0]), w.processesNamed(a[1]))
	}},

	// Faults.
	{"fail", 3, optional, choices(anyFolder, "open watch list read content capture recover delete presence descriptors", "once always"), func(w *world, a []string) bool {
		return set(w.folder(a[0]).fault(a[1]), faultsByName[a[2]])
	}},
	{"fail-pins", 1, optional, choices("once always"), func(w *world, a []string) bool { return set(&w.pinFault, faultsByName[a[0]]) }},
	{"repair", 1, optional, nil, func(w *world, _ []string) bool { w.repair(); return true }},
	{"stall", 1, optional, choices(anyFolder), withFolder(func(f *folder) bool { return set(&f.stalled, true) })},
	{"resume", 4, usual, choices(anyFolder), withFolder(func(f *folder) bool { return set(&f.stalled, false) })},
	{"unsure-exit", 6, optional, choices(anyProcess), withSidecar(func(s *sidecar, a []string) bool { return s.processes.loseTrack(a[0]) })},
	{"lose-notices", 4, optional, choices(anyFolder), withServer((*server).loseNotices)},
	{"overflow", 1, optional, choices(anyFolder), withServer((*server).overflow)},
	{"sink-room", 2, optional, choices("1 1 2 1000"), func(w *world, a []string) bool { return set(&w.sinkRoom, number(a[0])) }},
	{"break-sink", 2, optional, nil, withSidecar(func(s *sidecar, _ []string) bool { return s.shared.Once && set(&s.outbox.gaveUp, true) })},

	// The sidecar. watch and sweep kill one that runs.
	{"watch", 1, usual, nil, func(w *world, _ []string) bool { w.startSidecar(false); return true }},
	{"sweep", 1, optional, nil, func(w *world, _ []string) bool { w.startSidecar(true); return true }},
	{"crash", 1, optional, nil, withSidecar(func(s *sidecar, _ []string) bool { s.world.crash(); return true })},
	{"stop", 1, optional, nil, withWatcher(func(s *sidecar, _ []string) { s.stop() })},
	{"safety-listing", 1, optional, choices(anyFolder), withWatcher(func(s *sidecar, a []string) { s.serving(s.world.folder(a[0])).worker.List() })},
	{"recheck", 1, optional, choices(anyFolder), withWatcher(func(s *sidecar, a []string) { s.serving(s.world.folder(a[0])).worker.Recheck() })},

	// A blocked user.
	{"explain", 5, optional, choices(anyPath), func(w *world, a []string) bool { _, found := w.explain(a[0]); return found }},
	{"begin-free", 4, optional, choices(anyPath), func(w *world, a []string) bool { return w.beginFree(a[0]) }},
	{"try-free", 6, usual, nil, func(w *world, _ []string) bool {
		if w.request == nil {
			return false
		}
		w.tryFree()
		return true
	}},
	{"follow-advice", 1, optional, choices(anyPath), func(w *world, a []string) bool {
		if w.folder(a[0]).files[slot(a[0])] == nil {
			return false
		}
		w.followAdvice(a[0])
		return true
	}},

	// What happens next. Nothing reaches the sidecar, and it does nothing, but by these.
	{"step", 22, usual, choices(anyFolder, "1 1 2 3 4 5 7 12"), withSidecar(func(s *sidecar, a []string) (stepped bool) {
		for range number(a[1]) {
			stepped = s.serving(s.world.folder(a[0])).step() || stepped
		}
		return stepped
	})},
	{"deliver-notices", 12, usual, choices(anyFolder), withServer((*server).deliverNotices)},
	{"deliver-exits", 12, usual, nil, withSidecar(func(s *sidecar, _ []string) bool { return s.processes.deliverExits() })},
	{"deliver-searches", 12, usual, nil, withSidecar(func(s *sidecar, _ []string) bool { return s.processes.deliverSearches() })},
	{"write-event", 5, optional, nil, withSidecar(func(s *sidecar, _ []string) bool { return s.outbox.writeEvent() })},
	{"run", 9, usual, nil, withSidecar(func(s *sidecar, _ []string) bool { return s.run() })},
	{"run-for", 2, optional, choices(anyDuration), withSidecar(func(s *sidecar, a []string) bool {
		end := s.world.now.Add(duration(a[0]))
		s.runFor(duration(a[0]))
		s.world.setClock(end)
		return true
	})},
	{"advance-clock", 3, optional, choices(anyDuration), func(w *world, a []string) bool { w.setClock(w.now.Add(duration(a[0]))); return true }},
	{"settle", 1, optional, nil, func(w *world, _ []string) bool { w.settle(); return true }},
}

func setFolder(w *world, args []string) bool {
	f := w.folder(args[0])
	if !f.fixed {
		f.format, f.site = formatsByName[args[1]], args[2]
	}
	return !f.fixed
}

// setPolicy reconfigures a watcher that runs.
func setPolicy(w *world, args []string) bool {
	f, s := w.folder(args[0]), w.sidecar
	policy := lifecycle.Policy{Grace: duration(args[2]), ExpireAfter: duration(args[3])}
	if args[1] == "report" {
		policy.Keep.Why = lifecycle.SourceReports
	}
	if !set(&f.policy, policy) {
		return false
	}
	if s != nil && s.watching() {
		s.serving(f).worker.Reconfigure(s.serving(f).newFolder())
	}
	return true
}

// skip edits a directory so that its format skips it.
func (w *world) skip(f *folder, old *version) *version {
	if f.format.Kind != "directory" || old.skipped {
		return nil
	}
	v := w.newVersion(old.owners)
	v.skipped = true
	return v
}

func (s *sidecar) watching() bool { return !s.shared.Once && !s.stopping }

func withProcess(do func(*world, *proc)) func(*world, []string) bool {
	return func(w *world, args []string) bool {
		p := w.living(args[0])
		if p != nil {
			do(w, p)
		}
		return p != nil
	}
}

func withFolder(do func(*folder) bool) func(*world, []string) bool {
	return func(w *world, args []string) bool { return do(w.folder(args[0])) }
}

func withFile(do func(*file) bool) func(*world, []string) bool {
	return func(w *world, args []string) bool {
		file := w.folder(args[0]).files[slot(args[0])]
		return file != nil && do(file)
	}
}

func withSidecar(do func(*sidecar, []string) bool) func(*world, []string) bool {
	return func(w *world, args []string) bool { return w.sidecar != nil && do(w.sidecar, args) }
}

func withWatcher(do func(*sidecar, []string)) func(*world, []string) bool {
	return withSidecar(func(s *sidecar, args []string) bool {
		if !s.watching() {
			return false
		}
		do(s, args)
		return true
	})
}

func withServer(do func(*server) bool) func(*world, []string) bool {
	return withSidecar(func(s *sidecar, args []string) bool { return do(s.serving(s.world.folder(args[0]))) })
}

// set reports whether it changed anything.
func set[T comparable](field *T, value T) bool {
	changed := *field != value
	*field = value
	return changed
}

// number and duration cannot fail: every argument is one of its verb's choices.
func number(word string) int {
	n, _ := strconv.Atoi(word)
	return n
}

func duration(word string) time.Duration {
	d, _ := time.ParseDuration(word[strings.IndexByte(word, '=')+1:])
	return d
}
