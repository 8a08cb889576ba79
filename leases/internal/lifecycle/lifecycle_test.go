package lifecycle

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

var (
	written = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	first   = process.Identity{PID: 11, Start: 1}
	second  = process.Identity{PID: 12, Start: 2}
)

// content is a version of a record. With no owners, it is torn.
func content(version byte, owners ...process.Identity) Input {
	e := &store.Entry{Name: "x", Format: &formats.Format{}, Sum: store.Sum{version}}
	e.Written = written
	if len(owners) == 0 {
		e.Problem = "it is torn"
	}
	for i, id := range owners {
		if i == 0 {
			e.Owner.PID = id.PID
		} else {
			e.AddOwners(leases.Owner{PID: id.PID})
		}
	}
	return Input{Kind: Content, Entry: e}
}

func evidence(running ...process.Identity) Input {
	facts := &leases.Facts{Site: leases.Site{OS: "linux"}}
	for _, id := range running {
		facts.Processes = append(facts.Processes, leases.Process{PID: id.PID, Outer: id.PID, Start: id.Start, Started: written, Hidden: hidden(id)})
	}
	return Input{Kind: Evidence, Facts: facts}
}

func partial(in Input) Input {
	in.Partial = true
	return in
}

// vouched is evidence in an exposed folder, under --pid-space shared.
func vouched(in Input, sibling bool) Input {
	in.Facts.Sharing, in.Facts.PIDSpace = leases.BeyondContainer, leases.SharedPIDSpace
	if sibling {
		in.Facts.Siblings = leases.Sibling
	}
	return in
}

func locked(in Input) Input {
	in.Facts.Lock = leases.Held
	return in
}

func exited(id process.Identity, unsure bool) Input {
	return Input{Kind: Exited, Exit: &process.Exit{Identity: id, At: written, Unsure: unsure}}
}

func TestMainRows(t *testing.T) {
	type row struct {
		in      Input
		state   State
		actions []ActionKind
	}
	then := func(in Input, state State, actions ...ActionKind) row { return row{in, state, actions} }
	watching := func(owners ...process.Identity) []row {
		return []row{
			then(Input{Kind: Changed}, Judging, Read),
			then(content(1, owners...), Judging, Gather),
			then(evidence(owners...), Judging, Pin),
			then(Input{Kind: Pinned}, Watching),
		}
	}
	for name, c := range map[string]struct {
		policy Policy
		rows   []row
	}{
		"the last exit frees the name": {rows: append(watching(first, second),
			then(exited(first, false), Watching),
			then(exited(second, false), Removing, Capture),
			then(Input{Kind: Removed}, Captured, Report),
			then(Input{Kind: Written}, Deleting, Delete),
			then(Input{Kind: Absent}, Gone),
		)},
		"an unsure exit is looked into": {rows: append(watching(first),
			then(exited(first, true), Judging, Gather),
			then(evidence(first), Judging, Pin),
		)},
		"containers are searched before a removal": {rows: []row{
			then(content(1, first), Judging, Gather),
			then(partial(evidence()), Judging, Search),
			then(evidence(), Removing, Capture),
		}},
		"a grace delays the removal": {Policy{Grace: time.Second}, append(watching(first),
			then(exited(first, false), Dead),
			then(Input{Kind: Timer}, Removing, Capture),
		)},
		"a kept record is reported once": {Policy{Keep: Keep{Why: SourceReports}}, append(watching(first),
			then(exited(first, false), Removing, Check),
			then(Input{Kind: Unused}, Reported, Report),
			then(Input{Kind: Recheck}, Judging, Read),
			then(content(1, first), Judging, Gather),
			then(evidence(), Removing, Check),
			then(Input{Kind: Unused}, Reported),
		)},
		"a torn record settles before it is reported": {rows: append(watching(first),
			then(content(2), Judging, Gather),
			then(evidence(), Settling),
			then(Input{Kind: Timer}, Judging, Read),
			then(content(2), Judging, Gather),
			then(evidence(), Unknown, Report),
		)},
		"a busy guard is waited for, and a successor is read": {rows: append(watching(first),
			then(exited(first, false), Removing, Capture),
			then(Input{Kind: Busy}, Removing),
			then(Input{Kind: Timer}, Removing, Capture),
			then(Input{Kind: Replaced}, Judging),
			then(Input{Kind: Timer}, Judging, Read),
		)},
		"a sibling that has left is given time to die": {rows: []row{
			then(content(1, first), Judging, Gather),
			then(vouched(evidence(), true), Unknown, Report),
			then(Input{Kind: Timer}, Judging, Read),
			then(content(1, first), Judging, Gather),
			then(vouched(evidence(), false), Unknown),
			then(Input{Kind: Timer}, Judging, Read),
			then(content(1, first), Judging, Gather),
			then(vouched(evidence(), false), Removing, Capture),
		}},
		"a sibling beside a live record does not count against the next": {rows: []row{
			then(content(1, first), Judging, Gather),
			then(locked(vouched(evidence(first), true)), Judging, Pin),
			then(Input{Kind: Pinned}, Watching),
			then(content(2, first), Judging, Gather),
			then(vouched(evidence(first), false), Watching),
		}},
		"a record that goes is unpinned": {rows: append(watching(first),
			then(Input{Kind: Absent}, Gone, Unpin),
		)},
	} {
		t.Run(name, func(t *testing.T) {
			r, now := NewRecord("x"), written
			for i, want := range c.rows {
				if want.in.Kind == Timer {
					now = r.Due
					if now.IsZero() {
						t.Fatalf("row %d: no timer is set", i)
					}
				}
				var actions []Action
				r, actions = Step(r, want.in, c.policy, now)
				if r.State != want.state || !slices.EqualFunc(actions, want.actions, func(a Action, kind ActionKind) bool { return a.Kind == kind }) {
					t.Fatalf("row %d: got state %#x and %+v, want %#x and %v", i, r.State, actions, want.state, want.actions)
				}
			}
		})
	}
}

func pick[T Input | InputKind | Record | Policy | time.Duration | leases.Sharing](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}

// randomInput makes any input of these kinds, even one that no caller would give now.
func randomInput(random *rand.Rand, kinds InputKind) Input {
	var kind InputKind
	for kind&kinds == 0 {
		kind = 1 << random.IntN(32)
	}
	unseen := process.Identity{PID: first.PID}
	switch kind {
	case Content:
		return pick(random, content(1, first), content(2, first, second), content(3, second), content(4))
	case Evidence:
		in := pick(random, evidence(), evidence(), evidence(first), evidence(first, second), evidence(unseen))
		in.Partial, in.Facts.Sharing = random.IntN(4) == 0, pick(random, leases.BeyondContainer, 0, 0, 0)
		return in
	case Pinned:
		return pick(random, Input{Kind: kind}, Input{Kind: kind, Gone: []process.Identity{first}}, Input{Kind: kind, Unpinned: []process.Identity{second}})
	case Exited:
		return pick(random, exited(first, false), exited(second, false), exited(unseen, false), exited(first, true))
	default:
		return Input{Kind: kind, Err: store.ErrRefused}
	}
}

// Each row of the table leads to the states of its third column, and to no other.
func TestHandlersKeepToTheTable(t *testing.T) {
	reached := make([]State, len(table))
	for seed := range uint64(30_000) {
		random := rand.New(rand.NewPCG(seed, 0))
		policy := pick(random, Policy{}, Policy{Keep: Keep{Why: SourceReports}}, Policy{Grace: time.Minute, Linger: time.Second}, Policy{ExpireAfter: time.Second})
		policy.PollInterval, policy.Once, policy.Notes = time.Second, random.IntN(4) == 0, random.IntN(2) == 0
		r, now := pick(random, NewRecord("x"), NewRecord("x"), NewTombstone()), written
		for range 200 {
			i := random.IntN(len(table))
			if table[i].from&r.State == 0 {
				continue
			}
			in := randomInput(random, table[i].on)
			now = now.Add(pick(random, 0, 0, time.Millisecond, 3*time.Second, 10*time.Second))
			next, actions := Step(r, in, policy, now)
			reached[i] |= next.State
			if next.State&(table[i].to|r.State) == 0 {
				t.Fatalf("seed %d: row %d led from state %#x to %#x", seed, i, r.State, next.State)
			}
			for _, a := range actions[:max(len(actions)-1, 0)] {
				if hasResult(a) {
					t.Fatalf("seed %d: in row %d, an action with a result is not the last: %+v", seed, i, actions)
				}
			}
			r = next
		}
	}
	for i, row := range table {
		if missing := row.to &^ reached[i]; missing != 0 || reached[i] == 0 {
			t.Errorf("row %d never led to the states %#x", i, missing)
		}
	}
}

// hasResult leaves out NoRoom, which any Report may meet.
func hasResult(a Action) bool {
	return a.Kind != Unpin && a.Kind != Note && (a.Kind != Report || a.Report == ReportReclaimed || a.Report == ReportRecovered)
}
