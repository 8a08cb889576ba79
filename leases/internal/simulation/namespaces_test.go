package simulation

import (
	"slices"
	"strconv"
	"time"
)

// This file has the pid namespaces, and the boots that they belong to.

// How leasereap runs in a namespace.
const (
	onHost      = "host"
	entrypoint  = "entrypoint" // its exit ends the namespace
	mereSidecar = "sidecar"
)

// dyingTime is how long a container's processes outlive its entrypoint.
const dyingTime = 100 * time.Millisecond

type namespace struct {
	number string // the kernel reuses it once the namespace has ended
	id     int    // a presence.ID: unique within a boot
	// inSight marks ours and those below it, whose pids we see with offset added.
	inSight bool
	offset  int
	role    string // of its leasereap, or ""

	// The rest is for a sibling.
	present bool      // its leasereap runs
	diesAt  time.Time // not zero once its entrypoint has exited
	// leftDuring is our sidecar at the time that its entrypoint exited.
	leftDuring *sidecar
}

// namespaces are those of one boot.
type namespaces struct {
	here      *namespace // the sidecar's
	container *namespace // below it: only a Search finds its processes by their own pids
	outside   *namespace // above or beside it, with no leasereap
	// sibling has a leasereap of its own, or is nil. A host sees into it.
	sibling *namespace

	created     int
	freeNumbers []string
}

// newNamespace takes "new-number", or "last-number" or "first-number" of those that are free.
func (n *namespaces) newNamespace(number string, ns namespace) *namespace {
	n.created++
	ns.id, ns.number = n.created, strconv.Itoa(n.created)
	if i := len(n.freeNumbers) - 1; i >= 0 && number != "new-number" {
		if number == "first-number" {
			i = 0
		}
		ns.number = n.freeNumbers[i]
		n.freeNumbers = slices.Delete(n.freeNumbers, i, i+1)
	}
	return &ns
}

func (n *namespaces) createOurs(number, role string) {
	n.here = n.newNamespace(number, namespace{inSight: true, role: role})
	n.container = n.newNamespace("new-number", namespace{inSight: true, offset: 100})
}

// startBoot hands out the same numbers, ids and start ticks as every boot.
func (w *world) startBoot(role string) {
	w.bootTime, w.namespaces = w.now, namespaces{}
	w.createOurs("new-number", role)
	w.outside = w.newNamespace("new-number", namespace{})
}

func (w *world) setRole(role string) bool {
	return w.versions+len(w.processes) == 0 && w.sidecar == nil && w.sibling == nil && set(&w.here.role, role)
}

func (w *world) endNamespace(ns *namespace) {
	for _, p := range w.processes {
		if p.namespace == ns {
			w.kill(p)
		}
	}
	w.processes = slices.DeleteFunc(w.processes, func(p *proc) bool { return p.namespace == ns })
	w.freeNumbers = append(w.freeNumbers, ns.number)
}

// restartContainer kills ours, sidecar and all, and makes it again.
func (w *world) restartContainer(number string) bool {
	if w.here.role == onHost {
		return false
	}
	w.killSidecar()
	w.forgetLearned()
	w.endNamespace(w.container)
	w.endNamespace(w.here)
	w.createOurs(number, w.here.role)
	return true
}

func (w *world) startSibling(role, number string) bool {
	if w.sibling != nil {
		return false
	}
	w.sibling = w.newNamespace(number, namespace{inSight: w.here.role == onHost, offset: 200, role: role, present: true})
	return true
}

// stopSiblingSidecar leaves the sibling's processes running: for dyingTime, if it was the entrypoint.
func (w *world) stopSiblingSidecar() bool {
	ns := w.sibling
	if ns == nil || !set(&ns.present, false) {
		return false
	}
	if ns.role == entrypoint {
		ns.diesAt, ns.leftDuring = w.now.Add(dyingTime), w.sidecar
	}
	return true
}

func (w *world) startSiblingSidecar() bool {
	return w.sibling != nil && !w.sibling.dying() && set(&w.sibling.present, true)
}

func (w *world) killSibling() bool {
	if w.sibling == nil {
		return false
	}
	w.stopSiblingSidecar()
	w.endNamespace(w.sibling)
	w.sibling = nil
	return true
}

func (ns *namespace) dying() bool { return ns != nil && !ns.diesAt.IsZero() }

func (w *world) setClock(to time.Time) {
	w.now = to
	if w.sibling.dying() && !w.sibling.diesAt.After(to) {
		w.killSibling()
	}
}

func (w *world) reboot() {
	w.killSidecar()
	w.forgetLearned()
	w.killSibling()
	w.killAll()
	w.request = nil
	w.boot++
	w.now = w.now.Add(time.Second)
	w.startBoot(w.here.role)
	for _, f := range w.folders {
		f.repair()
	}
}

// rebootAndRepeat starts our processes again, with the pids and start ticks that they had.
func (w *world) rebootAndRepeat() {
	ours := slices.DeleteFunc(slices.Clone(w.processes), func(p *proc) bool { return p.dead || p.namespace != w.here })
	w.reboot()
	for _, p := range ours {
		w.now = w.bootTime.Add(time.Duration(p.start-1) * tick)
		w.spawn(proc{name: p.name, namespace: w.here, pid: p.pid, hidden: p.hidden})
	}
}

// cutPower reboots, and loses the content of one record. Its time stays.
func (w *world) cutPower(path string) bool {
	f := w.folder(path)
	file := f.files[slot(path)]
	if file == nil || f.format.Atomic {
		return false
	}
	w.reboot()
	v := w.newVersion(file.owners)
	v.Written, v.Problem, v.blank = file.Written, "it is empty", true
	file.version = v
	return true
}
