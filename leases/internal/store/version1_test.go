package store

import (
	"strings"
	"testing"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/dirfd"
)

// The values in this file are those of version 1. A later version finds version
// 1's tombstones by them and repeats its event ids, so they must never change.

func TestVersion1Sums(t *testing.T) {
	info := func(inode uint64, size int64) dirfd.Info {
		return dirfd.Info{ID: dirfd.ID{Device: 7, Inode: inode}, Size: size, ModTime: time.Unix(1893553445, 6000007)}
	}
	for _, c := range []struct {
		name string
		seen snapshot
		want string
	}{
		{"app.pid", snapshot{entry: info(11, 5), file: info(11, 5), content: []byte("4242\n")}, "e8bc1f7ae08b9ca6305c02ea9c8b9a28"},
		{"a.lock", snapshot{file: info(12, 12), content: []byte(`{"pid":4242}`)}, "5570cad3b155dec6ee5122c66490de8a"},
		{".lock-s.4242", snapshot{entry: info(13, 4096)}, "e62677bf8f873aea00b3d3af9cc758a7"},
	} {
		if got := c.seen.sum(c.name).String(); got != c.want {
			t.Errorf("%s has the sum %s, want %s", c.name, got, c.want)
		}
	}
}

func TestVersion1TombstoneNames(t *testing.T) {
	const id = "e8bc1f7ae08b9ca6305c02ea9c8b9a28"
	longest := strings.Repeat("n", 197)
	for _, c := range []struct {
		name   string
		reason leases.Reason
		want   string
	}{
		{"app.pid", leases.OwnerExited, ".leasereap-app.pid.owner-exited." + id},
		{"app.pid", delivered, ".leasereap-app.pid.spent." + id},
		{longest, leases.OwnerMissing, ".leasereap-" + longest + ".owner-missing." + id},
		{longest + "n", leases.Rebooted, ".leasereap-.rebooted." + id},
	} {
		parsed, ok := ParseTombstone(c.want)
		if !ok || parsed.Reason != c.reason || parsed.Sum.String() != id {
			t.Errorf("%s parses as %+v, %v", c.want, parsed, ok)
		}
		parsed.Name = c.name
		if parsed.File() != c.want || parsed.nameFile() != ".leasereap-"+id+".name" {
			t.Errorf("got %s and %s, want %s", parsed.File(), parsed.nameFile(), c.want)
		}
	}
}
