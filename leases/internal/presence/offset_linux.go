package presence

// Each lock covers one byte. From the highest bit down, its offset holds the place, one
// bit that is set if the holder's exit ends its namespace, and the namespace's ID.
const (
	placeBits = 21
	idBits    = 40
)

// place is a hash of the path that a lock announces, relative to the locked folder.
type place int64

// notEnded is the place reserved for MarkVolumes. It stands for no path.
const notEnded place = 0

// placeOf returns the place for a path relative to the locked folder. The path need not exist.
func placeOf(relative string, scope Scope) place {
	if scope == Tree {
		relative += "/"
	}
	return max(place(hash(relative, placeBits)), notEnded+1)
}

var theFolder = placeOf(".", Folder)

func offset(p place, endsNamespace bool, id ID) int64 {
	at := int64(p)<<(idBits+1) | int64(id)
	if endsNamespace {
		at |= 1 << idBits
	}
	return at
}
