package table

import (
	"fmt"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/vfs"
)

// snapshotVFS shows SQLite one read-only file, a snapshot, with nothing beside it.
type snapshotVFS struct{ snapshot *dbSnapshot }

// name is the name under which v is registered while it has a connection.
func (v snapshotVFS) name() string { return fmt.Sprintf("leasereap-%p", v.snapshot) }

func (v snapshotVFS) Open(name string, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	switch {
	case name == "": // a query's temporary file
		return vfs.Find("os").Open(name, flags)
	case flags&vfs.OPEN_MAIN_DB == 0:
		return nil, flags, sqlite3.CANTOPEN
	}
	return snapshotFile(v), flags, nil
}

func (snapshotVFS) Delete(string, bool) error                   { return sqlite3.READONLY }
func (snapshotVFS) Access(string, vfs.AccessFlag) (bool, error) { return false, nil }
func (snapshotVFS) FullPathname(name string) (string, error)    { return name, nil }

type snapshotFile struct{ snapshot *dbSnapshot }

func (f snapshotFile) ReadAt(p []byte, at int64) (int, error) { return f.snapshot.ReadAt(p, at) }
func (f snapshotFile) Size() (int64, error)                   { return f.snapshot.size, nil }

func (snapshotFile) WriteAt([]byte, int64) (int, error)              { return 0, sqlite3.READONLY }
func (snapshotFile) Truncate(int64) error                            { return sqlite3.READONLY }
func (snapshotFile) Sync(vfs.SyncFlag) error                         { return sqlite3.READONLY }
func (snapshotFile) Lock(vfs.LockLevel) error                        { return nil }
func (snapshotFile) Unlock(vfs.LockLevel) error                      { return nil }
func (snapshotFile) CheckReservedLock() (bool, error)                { return false, nil }
func (snapshotFile) SectorSize() int                                 { return 0 }
func (snapshotFile) DeviceCharacteristics() vfs.DeviceCharacteristic { return 0 }
func (snapshotFile) Close() error                                    { return nil }
