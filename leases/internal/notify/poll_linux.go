package notify

import (
	"slices"
	"time"
)

// This file polls the folders that have no room in our share of watches.

// A round over all of them takes minRound, or longer if that would exceed pollsPerSecond.
const (
	minRound       = 5 * time.Second
	pollsPerSecond = 500
)

// poll adds a folder to those that are polled. It is called with mu held.
func (n *Notifier) poll(u *folderUse) {
	n.polled[u] = true
	if n.round == nil {
		n.round = time.AfterFunc(minRound, n.beginRound)
	}
}

// beginRound has one goroutine for each filesystem, so that one which hangs holds up no other.
func (n *Notifier) beginRound() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.polled) == 0 || n.closed {
		n.round = nil
		return
	}
	byDevice := map[uint64][]*folderUse{}
	for u := range n.polled {
		if !n.polling[u.device] {
			byDevice[u.device] = append(byDevice[u.device], u)
		}
	}
	for device, folders := range byDevice {
		n.polling[device] = true
		go n.pollAll(device, folders)
	}
	n.round.Reset(max(minRound, time.Duration(len(n.polled))*time.Second/pollsPerSecond))
}

func (n *Notifier) pollAll(device uint64, folders []*folderUse) {
	for _, u := range folders {
		now, _ := lookAt(u.path)
		for _, w := range n.toTell(u, now) {
			w.handle(Event{})
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.polling, device)
}

// toTell returns the polled watches for which anything may have changed. A write to an entry
// does not show on its folder, so where records are known to lie, that is every time.
func (n *Notifier) toTell(u *folderUse, now folderState) (watches []*watch) {
	n.mu.Lock()
	defer n.mu.Unlock()
	changed := now != u.seen
	u.seen, u.device = now.settled(), now.device
	for _, w := range u.watches {
		if w.wd == noDescriptor && (changed || u.inKernel || w.interest == Inside || w.interest == Contents && u.preferred > 0) {
			watches = append(watches, w)
		}
	}
	if !slices.ContainsFunc(u.watches, func(w *watch) bool { return w.wd == noDescriptor }) {
		delete(n.polled, u)
	}
	return watches
}
