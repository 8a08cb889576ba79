package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
)

func newCompanionFolder(t *testing.T, companions ...string) testFolder {
	b := newTestFolder(t)
	format := *b.Formats[0]
	format.Companions = companions
	b.Path, b.Formats = b.path, []*formats.Format{&format}
	return b
}

func (b testFolder) writeOld(name string) {
	path, old := filepath.Join(b.path, name), time.Now().Add(-time.Minute)
	b.must(os.WriteFile(path, []byte("old"), 0o600))
	b.must(os.Chtimes(path, old, old))
}

func TestASuccessorsCompanionThatWeCaughtIsPutBack(t *testing.T) {
	b := newCompanionFolder(t, "{stem}.port")
	e := b.write("a.pid", "41")
	b.writeOld("a.port")
	set := companionSet{home: b.Folder}
	defer set.close()
	b.must(set.find(e, time.Time{}))
	b.must(os.WriteFile(filepath.Join(b.path, "a.port"), []byte("new"), 0o600))
	err := set.moveAside(e)
	set.finish(err)
	if !errors.Is(err, ErrChanged) {
		t.Fatalf("got %v", err)
	}
	b.holds("a.pid", "a.port")
}

func TestACompanionThatWasWrittenToAsideIsPutBack(t *testing.T) {
	b := newCompanionFolder(t, "{stem}.port")
	b.writeOld("a.port")
	tombstone, err := b.Capture(b.write("a.pid", "41"), Attempt{Reason: leases.OwnerMissing})
	b.must(err)
	aside := tombstone.companions.asides[0].aside.File()
	for _, file := range []string{aside, tombstone.companions.marker} {
		if _, ok := ParseTombstone(file); ok {
			t.Errorf("%s passes for a record's tombstone", file)
		}
	}
	b.must(os.WriteFile(filepath.Join(b.path, aside), []byte("new"), 0o600))
	b.must(b.Delete(&tombstone))
	b.holds("a.port")
}

func TestWildcardCompanionsOfManyRecordsShareListings(t *testing.T) {
	b := newCompanionFolder(t, "{stem}.*.key")
	entries := make([]Entry, 1000)
	for i := range entries {
		entries[i] = b.write(fmt.Sprint(i, ".pid"), "41")
		b.writeOld(fmt.Sprint(i, ".x.key"))
	}
	listings := map[time.Time]bool{}
	for _, e := range entries {
		tombstone, err := b.Capture(e, Attempt{Reason: leases.OwnerMissing})
		b.must(err)
		b.must(b.Delete(&tombstone))
		listings[b.listings[b.Path].began] = true
	}
	b.holds()
	if len(listings) > len(entries)/2 {
		t.Errorf("the folder was listed %d times", len(listings))
	}
}
