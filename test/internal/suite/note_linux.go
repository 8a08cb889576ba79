package suite

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// What the tests of notes share.
const (
	NoteAttribute = "user.leasereap.note"
	Rebooted      = "lease-reclaimed rebooted"
	NextBoot      = "0b7e1c52-6f0a-4d3e-9c41-2a5d8e7f9b10"
)

// NoteOn returns the note in a file's extended attribute.
func NoteOn(path string) string {
	buf := make([]byte, 4096)
	n, _ := unix.Getxattr(path, NoteAttribute, buf)
	return string(buf[:max(n, 0)])
}

// AwaitNote waits until a file has a note.
func AwaitNote(t *testing.T, path string) {
	t.Helper()
	if unix.Setxattr(rig.TempDir(t), NoteAttribute, nil, 0) != nil {
		rig.Lacking(t, "extended attributes in the temporary folder")
	}
	rig.Eventually(t, "a note on "+path, func() bool { return NoteOn(path) != "" })
}

// SweepIntoAttribute leaves a record's note in its attribute, as the first version with notes did on a host.
func SweepIntoAttribute(t *testing.T, cli *rig.CLI, path string) (note string) {
	t.Helper()
	cli.Sweep("pidfile=~/run").Exits(0)
	for _, file := range FiledNotes(cli) {
		text, err := os.ReadFile(file)
		rig.Must(t, err)
		rig.Must(t, os.Remove(file))
		if unix.Setxattr(path, NoteAttribute, text, 0) != nil {
			rig.Lacking(t, "extended attributes in the temporary folder")
		}
	}
	return NoteOn(path)
}

// PutPID writes a pid file with that mode.
func PutPID(t *testing.T, cli *rig.CLI, owner rig.Identity, mode os.FileMode) string {
	path := Put(t, cli.Path("run/app.pid"), PIDLine(owner))
	rig.Must(t, os.Chmod(path, mode))
	return path
}
