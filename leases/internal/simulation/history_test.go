package simulation

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
)

// operation is one line of a script.
type operation struct {
	*verb
	args []string
}

func (o operation) String() string { return strings.Join(append([]string{o.name}, o.args...), " ") }

type history []operation

func (h history) String() string {
	var text strings.Builder
	for _, o := range h {
		text.WriteString(o.String() + "\n")
	}
	return text.String()
}

func verbNamed(name string) *verb {
	if i := slices.IndexFunc(verbs, func(v *verb) bool { return v.name == name }); i >= 0 {
		return verbs[i]
	}
	return nil
}

// parse reads a script, in which # begins a comment.
func parse(script string) (h history, err error) {
	for line := range strings.Lines(script) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		v := verbNamed(words[0])
		if v == nil {
			return nil, fmt.Errorf("no such verb: %s", words[0])
		}
		if !slices.EqualFunc(v.choices, words[1:], slices.Contains) {
			return nil, fmt.Errorf("%s: want arguments from %v", strings.Join(words, " "), v.choices)
		}
		h = append(h, operation{v, words[1:]})
	}
	return h, nil
}

// play runs the operations and the final checks, and returns the first violation.
func (w *world) play(operations func()) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = violation{panicked, fmt.Sprintf("%v\n%s", p, debug.Stack())}
		}
	}()
	operations()
	if w.err == nil {
		if w.log != nil {
			w.log("the end")
		}
		w.finish()
	}
	w.crash()
	return w.err
}

func (h history) replay(w *world) error {
	return w.play(func() {
		for _, o := range h {
			if w.log != nil {
				w.log(o.String())
			}
			o.apply(w, o.args)
			if w.err != nil {
				return
			}
		}
	})
}

// openings get a history to where there is something to go wrong. They may fix an
// operation's first arguments, and _ leaves one to the seed.
var openings = [][][]string{
	// Records that are older than the watch. It is repeated, to get more of the seeds.
	opening(anyRecords),
	opening(anyRecords),
	opening(anyRecords),
	// Records that it sees written.
	opening("run-as; folder; folder; policy; policy; watch; start; start; start; publish; publish; publish; publish; run"),
	// One pid in two namespaces, with a record from before the watch, or from during it.
	opening("run-as; folder a _ exposed; start-sibling; start A 11 here; start B 11 sibling; publish a/x B; sibling-notes a; advance-clock; watch; run"),
	opening("run-as; folder a _ exposed; start A 11 here; start B 11 outside; publish a/x B bare; advance-clock; fail a _ once; watch; run-for"),
	opening("run-as; folder a _ exposed; watch; start-sibling; start A 11 here; start B 11 sibling; publish a/x _ bare; run; stop-sibling-sidecar; run-for"),
	opening("run-as; folder a _ vouched; start-sibling; start A 11 here; start B _ sibling; publish a/x B; watch; run; stop-sibling-sidecar; run-for"),
	// One pid and start in two containers; and a stranger's start in a sandbox's record.
	opening("run-as; folder a _ exposed; start-sibling; watch; start-twins A B 11; publish a/x B exact; run; run-for"),
	opening("folder a; watch; start A 11 here; start B 11 sandbox; publish a/x B exact; run"),
	// A project that is shared with a virtual machine.
	opening("run-as host; folder a _ project; start A 11 here; start B _ outside; advance-clock; watch; publish a/x _; run"),
	// An exit that waits behind a rewrite.
	opening("start A 11 here; watch; publish a/x A bare; run; unsure-exit A; publish a/x A full; deliver-notices a; step a 7; become-zombie A; stop"),
	// A blocked user, before a record whose lock another process may hold, or before a lock that names nobody.
	opening("run-as; folder a; start A; start B; publish a/x A; flock a/x B; lose-parent B; advance-clock; explain a/x; kill; explain a/x; begin-free a/x"),
	opening("run-as; folder a; start A; take-ownerless a/x A; advance-clock; explain a/x; begin-free a/x"),
	// A lock whose owner we learn, and an heir whom we learn of only after that one's exit.
	opening("run-as; folder a git-lock; watch; start A _ here; start B _ here; take-learned a/x A; run; inherit a/x B; kill A"),
	opening("run-as; folder a socket; start A; start B; take-learned a/x A; watch; step a; inherit a/x B; kill A"),
	// A torn record that could expire.
	opening("policy a _ _ expire=12s; watch; start A; publish a/x A; run; tear a/x; fail-pins"),
	// A record of ours that has its note, and a sibling that comes later.
	opening("run-as; folder a _ exposed; watch; start A 11 here; start C; publish a/x A; run; start-sibling; start B 11 sibling; fail a; policy a"),
	opening("run-as; folder a _ exposed; watch; start A 11 here; publish a/x A bare; run; start-sibling; start B 11 sibling; rewrite a/x B; run"),
}

const anyRecords = "run-as; folder; folder; policy; policy; start-sibling; start; start; start; publish; publish; publish; publish; sibling-notes; watch; run"

func opening(operations string) [][]string { return choices(strings.Split(operations, ";")...) }

// generate makes a seed's history as it plays it, and keeps the operations that were possible.
func generate(seed uint64, w *world) (h history, err error) {
	random := rand.New(rand.NewPCG(seed, 0))
	length := 15 + random.IntN(60)
	// With fewer kinds of fault in a history, each gets further.
	tickets, share := make([]*verb, 0, 256), 2+random.IntN(6)
	for _, v := range verbs {
		if !v.optional || random.IntN(8) < share {
			for range v.weight {
				tickets = append(tickets, v)
			}
		}
	}
	// Some seeds keep to a few arguments, so that their operations meet more often.
	focus, favourite := random.IntN(4), random.IntN(1<<20)
	var args []string
	try := func(v *verb, fixed ...string) {
		first := len(args)
		for i, words := range v.choices {
			pick := random.IntN(len(words))
			if random.IntN(4) < focus {
				pick = favourite % len(words)
			}
			args = append(args, words[pick])
			if i < len(fixed) && fixed[i] != "_" {
				args[first+i] = fixed[i]
			}
		}
		// It joins the history first, in case it panics.
		h = append(h, operation{v, args[first:]})
		if !v.apply(w, args[first:]) {
			h, args = h[:len(h)-1], args[:first]
		}
	}
	h = make(history, 0, length)
	err = w.play(func() {
		for _, words := range openings[random.IntN(len(openings))] {
			if len(words) > 1 || random.IntN(4) > 0 {
				try(verbNamed(words[0]), words[1:]...)
			}
		}
		for len(h) < length && w.err == nil {
			try(tickets[random.IntN(len(tickets))])
			if (w.sidecar == nil || !w.sidecar.watching()) && random.IntN(30) == 0 {
				try(verbNamed("watch"))
			}
		}
	})
	return h, err
}

func invariantOf(err error) invariant {
	v, _ := errors.AsType[violation](err)
	return v.invariant
}

// shrink drops operations, and moves arguments to their first choice, for as long as
// the same invariant breaks.
func (h history) shrink(broken invariant) history {
	shrunk := true
	try := func(candidate history) {
		if invariantOf(candidate.replay(newWorld(&coverage{}, nil))) == broken {
			h, shrunk = candidate, true
		}
	}
	for shrunk {
		shrunk = false
		for _, size := range []int{8, 4, 3, 2, 1} {
			for i := len(h) - size; i >= 0; i = min(i-1, len(h)-size) {
				try(slices.Concat(h[:i], h[i+size:]))
			}
		}
		for i := range h {
			if h[i].name == "step" { // run is easier to read
				try(slices.Concat(h[:i], history{{verb: verbNamed("run")}}, h[i+1:]))
			}
			for j, words := range h[i].choices {
				if simpler := (operation{h[i].verb, slices.Clone(h[i].args)}); set(&simpler.args[j], words[0]) {
					try(slices.Concat(h[:i], history{simpler}, h[i+1:]))
				}
			}
		}
	}
	return h
}
