package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// These tests stop between the steps of a reclaim, which a black box cannot.

type testFolder struct {
	*Folder
	t    *testing.T
	path string
}

func newTestFolder(t *testing.T) testFolder {
	b := testFolder{t: t}
	var err error
	b.path, err = os.MkdirTemp("", "store") // t.TempDir cannot clean up under Wine
	b.must(err)
	format, err := formats.Preset("pidfile")
	b.must(err)
	dir, err := dirfd.Open(b.path)
	b.must(err)
	b.Folder = &Folder{Dir: dir, Formats: []*formats.Format{format}}
	t.Cleanup(func() { dir.Close(); os.RemoveAll(b.path) })
	return b
}

func (b testFolder) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b testFolder) write(name, pid string) Entry {
	b.must(os.WriteFile(filepath.Join(b.path, name), []byte(pid), 0o600))
	e, err := b.Read(name)
	b.must(err)
	return e
}

func (b testFolder) holds(want ...string) {
	b.t.Helper()
	var got []string
	for name, err := range b.Dir.Names() {
		b.must(err)
		got = append(got, name)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		b.t.Fatalf("the folder holds %q, want %q", got, want)
	}
}

func TestASuccessorWithTheSameInodeAndTimeStays(t *testing.T) {
	b := newTestFolder(t)
	judged := b.write("a.pid", "41")
	b.write("a.pid", "42")
	b.must(os.Chtimes(filepath.Join(b.path, "a.pid"), judged.Written, judged.Written))
	if _, err := b.Capture(judged, Attempt{Reason: leases.OwnerExited}); !errors.Is(err, ErrChanged) {
		t.Fatalf("got %v", err)
	}
	b.holds("a.pid")
}

func TestACapturedSuccessorIsPutBackButReplacesNobody(t *testing.T) {
	b := newTestFolder(t)
	tombstone := Tombstone{Entry: b.write("a.pid", "41"), Reason: leases.OwnerExited}
	b.write("a.pid", "42")
	b.must(b.Dir.Rename("a.pid", tombstone.File())) // and the reaper dies here

	b.write("a.pid", "43")
	if _, err := b.Recover(tombstone.File()); !errors.Is(err, ErrDisplaced) {
		t.Fatalf("got %v", err)
	}
	b.holds(tombstone.File(), "a.pid")

	b.must(b.Dir.Unlink("a.pid"))
	if _, err := b.Recover(tombstone.File()); !errors.Is(err, ErrChanged) {
		t.Fatalf("got %v", err)
	}
	if e, _ := b.Read("a.pid"); e.Owner.PID != 42 {
		t.Fatalf("got %+v back", e)
	}
}

func TestTheLongestNameSurvivesACrash(t *testing.T) {
	for _, length := range []int{LongestName, LongestName + 1} {
		b := newTestFolder(t)
		name := strings.Repeat("n", length-4) + ".pid"
		tombstone, err := b.Capture(b.write(name, "41"), Attempt{Reason: leases.OwnerMissing})
		b.must(err)
		_, found, err := listAll(b)
		if err != nil || len(found) != 1 {
			t.Fatalf("listed %q, %v", found, err)
		}
		again, err := b.Recover(found[0])
		if err != nil || again.Name != name || again.Sum != tombstone.Sum || again.Owner.PID != 41 {
			t.Fatalf("recovered %+v, %v", again, err)
		}
		b.must(b.Delete(&again))
		b.holds()
	}
}

func TestAGuardThatWasBrokenIsNotDropped(t *testing.T) {
	b := newTestFolder(t)
	g, err := takeMkdir(b.Dir, "g", 5*time.Second)
	b.must(err)
	b.must(b.Dir.Rmdir("g"))
	b.must(b.Dir.Mkdir("g"))
	later := time.Now().Add(time.Second)
	b.must(os.Chtimes(filepath.Join(b.path, "g"), later, later))
	g.drop()
	b.holds("g")
	g.taken = g.taken.Add(-2 * guardLife)
	if !g.overdue() {
		t.Fatal("an old guard is still trusted")
	}
}

func TestACapturedSuccessorThatHasDiedIsAReclaimOfItsOwn(t *testing.T) {
	b := newTestFolder(t)
	b.Judge = func(Entry) leases.Verdict { return leases.Verdict{State: leases.Dead, Reason: leases.OwnerMissing} }
	tombstone := Tombstone{Entry: b.write("a.pid", "41"), Reason: leases.OwnerExited}
	caught := b.write("a.pid", "42")
	b.must(b.Dir.Rename("a.pid", tombstone.File()))
	b.write("a.pid", "43")
	adopted, err := b.Recover(tombstone.File())
	if err != nil || adopted.Sum != caught.Sum || adopted.Owner.PID != 42 {
		t.Fatalf("got %+v, %v", adopted, err)
	}
	b.must(b.Delete(&adopted))
	b.holds("a.pid")
}

func TestATombstoneThatWasWrittenToIsNotDeleted(t *testing.T) {
	b := newTestFolder(t)
	tombstone, err := b.Capture(b.write("a.pid", "41"), Attempt{Reason: leases.OwnerExited})
	b.must(err)
	b.must(os.WriteFile(filepath.Join(b.path, tombstone.File()), []byte("42"), 0o600))
	if err := b.Delete(&tombstone); !errors.Is(err, ErrChanged) {
		t.Fatalf("got %v", err)
	}
	b.holds("a.pid")
}

func listAll(s Store) (records, tombstones []string, err error) {
	for listed, err := range s.List() {
		switch {
		case err != nil:
			return nil, nil, err
		case listed.Tombstone:
			tombstones = append(tombstones, listed.Name)
		default:
			records = append(records, listed.Name)
		}
	}
	return records, tombstones, nil
}
