package leases

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults, which -rapid.seed and -rapid.checks override.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "5000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// world is a Linux machine on which one record gets written. It keeps the truth,
// and derives from it what a reader would be able to see.
type world struct {
	up      time.Duration // since boot
	booted  time.Time     // the wall time of boot, which steps move
	mounted time.Time     // booted, as it was when /proc was mounted
	startup time.Duration // from the start of pid 1 until then; 0 in a fresh pid namespace
	boots   int
	steady  time.Time

	record  Record
	holder  *task // has the record's pid now
	alive   bool  // and is the owner
	atWrite time.Time
}

type task struct {
	start  time.Duration
	shift  time.Duration // of its time namespace
	thread bool
}

// setting is what stays the same through a history.
type setting struct {
	where   string // of the owner: "here", "below", "outside" or "remote"
	hidepid bool
	dumps   bool // the owner stays visible under hidepid
	setuid  bool
}

func (w *world) now() time.Time { return w.booted.Add(w.up) }

func ticks(d time.Duration) uint64 { return uint64(d / (10 * time.Millisecond)) }

func span(t *rapid.T, label string) time.Duration {
	unit := rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour}).Draw(t, label+" unit")
	return time.Duration(rapid.IntRange(1, 90).Draw(t, label)) * unit
}

func (w *world) passTime(t *rapid.T) {
	for range rapid.IntRange(0, 3).Draw(t, "events") {
		w.up += span(t, "wait")
		switch rapid.IntRange(0, 3).Draw(t, "event") {
		case 0:
			step := span(t, "step") * time.Duration(rapid.SampledFrom([]int{1, -1}).Draw(t, "sign"))
			if w.startup > 0 && rapid.Bool().Draw(t, "step by the start-up time") {
				step = w.startup // brings the drift to zero, which chance would seldom do
			}
			w.booted = w.booted.Add(step)
			if !w.steady.IsZero() {
				w.steady = w.now()
			}
		case 1:
			w.steady = w.now() // leasereap starts
		}
	}
}

func (w *world) write(t *rapid.T, s setting) {
	w.holder, w.alive = &task{start: w.up}, true
	if rapid.Bool().Draw(t, "time namespace") {
		w.holder.shift = span(t, "shift")
	}
	w.passTime(t)
	w.atWrite = w.booted
	lag := time.Duration(rapid.IntRange(0, 10).Draw(t, "mtime lag")) * time.Millisecond
	w.record = Record{Owner: Owner{PID: 42}, Written: w.now().Add(-lag), Mine: true, SelfWritten: !s.setuid && rapid.Bool().Draw(t, "self-written")}
	if rapid.Bool().Draw(t, "fingerprint") {
		w.record.Owner.Start = Fingerprint{"linux", ticks(w.holder.start + w.holder.shift)}
	}
	if rapid.Bool().Draw(t, "boot and host") {
		w.record.Owner.Boot, w.record.Owner.Host = "boot 0", "box"
		if s.where == "remote" {
			w.record.Owner.Boot, w.record.Owner.Host = "their boot", rapid.SampledFrom([]string{"box", "theirs"}).Draw(t, "host")
		}
	}
}

func (w *world) befall(t *rapid.T) {
	switch rapid.SampledFrom([]string{"nothing", "nothing", "exit", "reuse", "reboot"}).Draw(t, "fate") {
	case "exit":
		w.holder, w.alive = nil, false
	case "reuse":
		w.up += 30 * time.Millisecond
		w.holder, w.alive = &task{start: w.up, thread: rapid.Bool().Draw(t, "thread")}, false
	case "reboot":
		w.booted, w.up, w.steady = w.now().Add(time.Second), time.Hour, time.Time{}
		w.mounted, w.alive, w.boots = w.booted, false, w.boots+1
		w.holder = &task{start: w.holder.start % time.Hour} // pid and ticks may both recur
	}
}

func (w *world) facts(s setting) Facts {
	f := Facts{
		Site: Site{
			OS: "linux", Host: "box", Boot: fmt.Sprint("boot ", w.boots),
			Sharing: map[string]Sharing{"outside": BeyondContainer, "remote": OverNetwork}[s.where],
		},
		Clock: Clock{
			Drift: w.booted.Sub(w.mounted) - w.startup, DriftKnown: !s.hidepid, DriftIsMinimum: w.startup > 0,
			Steady: w.steady,
		},
	}
	switch h := w.holder; {
	case h == nil:
	case s.where == "outside" || s.where == "remote": // a stranger here has the pid
		f.Processes = []Process{{PID: 42, Start: 1 << 30, Started: w.now()}}
	case s.hidepid && (!w.alive || s.setuid || !s.dumps):
		if s.where == "here" {
			f.Processes = []Process{{PID: 42, Hidden: true, Foreign: !w.alive || s.setuid}}
		}
	default:
		f.Processes = []Process{{
			PID: 42, Start: ticks(h.start), Started: w.booted.Add(h.start.Truncate(10 * time.Millisecond)),
			Shifts: []time.Duration{h.shift}, Thread: h.thread,
		}}
	}
	return f
}

// undetectable is the list in docs/internals/verdicts.md, as far as this world can show it.
func (w *world) undetectable(s setting) bool {
	hiddenInContainer := s.where == "below" && s.hidepid && (s.setuid || !s.dumps)
	setBackThenForward := w.record.Owner.Start.OS == "" && w.atWrite.Before(w.mounted) && w.booted.After(w.atWrite)
	return hiddenInContainer || setBackThenForward
}

func TestALivingOwnerIsNeverDead(t *testing.T) {
	seen := map[Reason]bool{}
	rapid.Check(t, func(t *rapid.T) {
		s := setting{
			where:   rapid.SampledFrom([]string{"here", "here", "below", "outside", "remote"}).Draw(t, "where"),
			hidepid: rapid.Bool().Draw(t, "hidepid"), dumps: rapid.Bool().Draw(t, "dumpable"), setuid: rapid.Bool().Draw(t, "setuid"),
		}
		w := &world{up: time.Minute, booted: noon, mounted: noon}
		if rapid.Bool().Draw(t, "booted machine") {
			w.startup = time.Duration(rapid.IntRange(1, 59).Draw(t, "start-up")) * time.Second
		}
		w.passTime(t)
		w.write(t, s)
		w.passTime(t)
		w.befall(t)
		w.passTime(t)

		got := Judge(w.record, w.facts(s))
		seen[got.Reason] = true
		if w.alive && got.State == Dead && !w.undetectable(s) {
			t.Fatalf("a living owner is %v\nrecord %+v\nfacts %+v", got, w.record, w.facts(s))
		}
		// Saying "unknown" to everything would pass the check above.
		provable := s.where == "here" && !s.hidepid && w.boots == 0 && (w.holder == nil || w.record.Owner.Start.OS != "")
		if !w.alive && provable && got.State != Dead && (w.holder == nil || ticks(w.holder.start) != w.record.Owner.Start.Value) {
			t.Fatalf("a dead owner is %v\nrecord %+v\nfacts %+v", got, w.record, w.facts(s))
		}
	})
	for _, reason := range []Reason{Confirmed, Unconfirmed, OwnerMissing, PIDReused, Rebooted, OtherHost, OtherNamespace, SharedVolume, Hidden, ClockUncertain} {
		if !seen[reason] {
			t.Errorf("no history led to %s", reason)
		}
	}
}
