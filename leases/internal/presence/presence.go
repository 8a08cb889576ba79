// Package presence lets the sidecars of containers that share a folder see each other, though
// none can see another's processes. Each holds a kernel lock on the folder, at an offset that
// identifies its pid namespace. The lock creates no file, and ends with its process.
//
// docs/internals/notes.md gives the offsets of the locks, which all versions have to share.
package presence

// ID identifies a pid namespace within one boot. The namespace's number is not enough,
// since the kernel reuses numbers at once. ID is 0 where there are no namespaces.
type ID int64

// Scope says whether a lock announces one folder or a whole tree.
type Scope bool

// The scopes.
const (
	Folder Scope = false
	Tree   Scope = true // the folder and all below it
)

// Fate is what has become of a namespace.
type Fate uint8

// The fates.
const (
	Unknown Fate = iota
	Running
	Ended
)

// Locks are the locks that OnPath took for one source.
type Locks []*Lock

// Release releases them all.
func (locks Locks) Release() {
	for _, l := range locks {
		l.Release()
	}
}
