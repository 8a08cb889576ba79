// Package dirfd works on the entries of one open directory, whatever happens to
// its path. It follows no link, crosses no mount point, overwrites nothing and
// opens no FIFO or device; os.Root promises none of these.
//
// Every name is a single path element.
package dirfd

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/leasereap/leasereap/watcher/process"
)

// Kind is the type of an entry.
type Kind uint8

// The kinds.
const (
	Special Kind = iota
	Regular
	Directory
	Symlink
)

func (k Kind) String() string {
	return [...]string{"a FIFO, socket or device", "a regular file", "a directory", "a symlink"}[k]
}

// ID tells files apart for as long as both exist.
type ID = process.FileID

// Info describes an entry.
type Info struct {
	Kind Kind
	// Socket tells a Unix socket from the rest that is Special. On Windows it is never set.
	Socket  bool
	ID      ID
	Size    int64
	ModTime time.Time
	// Mine is set if the entry belongs to our user. On Windows it always is.
	Mine bool
	// Private is set if it is Mine, and neither its group nor others may write to it.
	Private bool
	// UID is its user, or 0 on Windows.
	UID uint32
}

// Access says what a file is opened for.
type Access uint8

// Every access but Read also finds out the file's Sharing.
const (
	Read Access = iota
	// Ask takes no lease and no lock, so no program can notice it. It sees only what the
	// system shows us of other processes, and may miss one that has just opened the file.
	Ask
	// Reserve keeps others from opening the file until Close. Use it only to remove a dead
	// record, and close the file within microseconds: it can hold up a program.
	Reserve
	// ReserveWithoutLease is for a program whose open with O_NONBLOCK would fail on Reserve's
	// file lease. It is a slower Ask that misses no recent open. On Windows it is Reserve.
	ReserveWithoutLease
)

// Sharing says whether others are using a file.
type Sharing uint8

// The kinds of sharing.
const (
	// Unchecked means that we cannot tell who has it open. After Reserve, nobody
	// had it locked.
	Unchecked Sharing = iota
	// InUse means that somebody else has it open or locked.
	InUse
	// Reserved means that nobody else has it open, or can open it until Close.
	Reserved
)

// Binding says whether a server is bound to a socket's file.
type Binding uint8

// The answers.
const (
	MaybeBound Binding = iota
	Bound
	Unbound
)

// Errors that callers tell apart, beside fs.ErrNotExist and fs.ErrExist.
var (
	ErrMount  = errors.New("it is a mount point")
	ErrKind   = errors.New("it is the wrong kind of entry")
	ErrLocked = errors.New("it is locked")
	// ErrLowerLayer is a directory of an overlay's lower layer: see CopyUp.
	ErrLowerLayer = syscall.EXDEV
	// ErrInUse passes when another program closes its handle. Only Windows has it.
	ErrInUse = errors.New("another program has it open")
)

// Inode is that of Info, which it asks for only once.
func (d *Dir) Inode() uint64 {
	if d.inode.Load() == 0 {
		info, _ := d.Info()
		d.inode.Store(info.ID.Inode)
	}
	return d.inode.Load()
}

// openInSteps is OpenIn where the kernel cannot do it in one.
func (d *Dir) openInSteps(sub, name string, access Access) (File, error) {
	dir, err := d.Sub(sub)
	if err != nil {
		return File{}, err
	}
	defer dir.Close()
	return dir.Open(name, access)
}

func fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// ReadSmall reads the entry at a path if it is a regular file of at most limit bytes.
func ReadSmall(path string, limit int64) ([]byte, bool) {
	isSmall := func(info fs.FileInfo, err error) bool {
		return err == nil && info.Mode().IsRegular() && info.Size() <= limit
	}
	if !isSmall(os.Lstat(path)) {
		return nil, false
	}
	file, err := OpenNoFollow(path)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	if !isSmall(file.Stat()) { // it was replaced
		return nil, false
	}
	content, err := io.ReadAll(io.LimitReader(file, limit))
	return content, err == nil
}
