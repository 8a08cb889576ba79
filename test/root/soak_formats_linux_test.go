//go:build rig

package root

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// soakFormats are records of the other shapes, in folders of the soak's home.
type soakFormats struct {
	t      *testing.T
	cli    *rig.CLI
	serial int
}

func (f *soakFormats) sources() []string {
	return []string{"claude-plugins=~/markers", "pidfile=~/run", "copilot=~/sessions/*", "chromium=~/profiles/*"}
}

// write gives the owner one record of each format, two of them in new folders, and waits for their notes.
func (f *soakFormats) write(owner rig.Identity) (records, folders []string) {
	f.serial++
	host, err := os.Hostname()
	rig.Must(f.t, err)
	session, profile := f.cli.Path(fmt.Sprint("sessions/", f.serial)), f.cli.Path(fmt.Sprint("profiles/", f.serial))
	filed := f.filedNotes()
	records = []string{
		suite.Put(f.t, f.cli.Path(fmt.Sprint("markers/", owner.PID)), fmt.Sprintf(`{"procStart":%q}`, strings.TrimPrefix(owner.Fingerprint, "proc:"))),
		suite.Put(f.t, f.cli.Path(fmt.Sprint("run/", f.serial, ".pid")), suite.PIDLine(owner)),
		suite.Put(f.t, filepath.Join(session, fmt.Sprint("inuse.", owner.PID, ".lock")), suite.PIDLine(owner)),
	}
	for _, path := range records {
		suite.AwaitNote(f.t, path)
	}
	link := suite.PutLink(f.t, filepath.Join(profile, "SingletonLock"), fmt.Sprint(host, "-", owner.PID))
	rig.Eventually(f.t, "the link's note", func() bool { return f.filedNotes() > filed })
	return append(records, link), []string{session, profile}
}

func (f *soakFormats) filedNotes() int {
	notes, _ := os.ReadDir(f.cli.Path("xdg_state_home/leasereap/notes"))
	return len(notes)
}

// liveAndDie takes one more owner's records from their writing to the removal of their folders.
func (f *soakFormats) liveAndDie(sidecar *rig.Watch, frozen bool) {
	owner, filed := rig.StartOwner(f.t), f.filedNotes()
	records, folders := f.write(owner.Identity)
	if frozen {
		sidecar.Frozen(owner.Kill)
	}
	owner.Kill()
	var events rig.Events
	rig.Eventually(f.t, "an event for each record", func() bool {
		events = append(events, sidecar.Drain()...)
		return len(events) >= len(records)
	})
	for _, path := range records {
		suite.WantStory(f.t, events, path, suite.ReclaimedExited)
	}
	if len(events) > len(records) || slices.ContainsFunc(records, rig.Exists) {
		f.t.Fatalf("want %q freed and nothing else, got %v", records, events)
	}
	rig.Eventually(f.t, "the link's note to go", func() bool { return f.filedNotes() == filed })
	for _, folder := range folders {
		rig.Eventually(f.t, "the tombstone to go", func() bool { return os.Remove(folder) == nil })
	}
}
