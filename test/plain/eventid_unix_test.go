//go:build unix

package plain

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// version1ID works out an event's id as docs/internals/delivery.md specifies it. entry and
// file are the paths whose inode and mtime count, or "".
func version1ID(t *testing.T, name, entry, file, content string) string {
	t.Helper()
	var data []byte
	for _, path := range []string{entry, file} {
		inode, mtime := uint64(0), time.Time{}
		if path != "" {
			info, err := os.Lstat(path)
			rig.Must(t, err)
			inode, mtime = info.Sys().(*syscall.Stat_t).Ino, info.ModTime()
		}
		data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(data, inode), uint64(mtime.UnixNano()))
	}
	sum := sha256.Sum256(slices.Concat(binary.LittleEndian.AppendUint64(data, uint64(len(content))), []byte(name+"\x00"+content)))
	return fmt.Sprintf("%x", sum[:16])
}

func TestVersion1EventIDs(t *testing.T) {
	t.Parallel()
	cli, dead, ids := rig.NewCLI(t), rig.DeadOwner(t), map[string]string{}
	note := func(path, entry, file, content string) {
		ids[path] = version1ID(t, filepath.Base(path), entry, file, content)
	}
	file := suite.Put(t, cli.Path("run/a.pid"), suite.PIDLine(dead))
	note(file, file, file, suite.PIDLine(dead))
	target := fmt.Sprint(suite.Hostname(t), "-", dead.PID)
	link := suite.PutLink(t, cli.Path("run/SingletonLock"), target)
	note(link, link, link, target)
	empty := rig.MakeFolder(t, cli.Path(fmt.Sprint("run/.lock-s.", dead.PID))).Path
	note(empty, empty, "", "")
	record := string(rig.Record(dead, time.Now()))
	note(cli.Path("run/a.lock"), "", suite.Put(t, cli.Path("run/a.lock/owner.json"), record), record)
	directory := cli.Path("run/a.job")
	note(directory, directory, suite.Put(t, filepath.Join(directory, "pid"), suite.PIDLine(dead)), suite.PIDLine(dead))

	suite.Configure(t, cli, "[format.job]\nkind = 'directory'\nmatch = ['*.job']\nrecord = 'pid'\npid = { line = 1 }")
	events := cli.Sweep("pidfile=~/run", "chromium=~/run", "harmon=~/run", "prime-agent=~/run", "job=~/run").Exits(0).Events()
	for path, id := range ids {
		if got := events.Matching(rig.Reclaimed, path); len(got) != 1 || got[0].Event.ID != id {
			t.Errorf("want one event on %s with the id %s, got %v", path, id, got)
		}
	}
}
