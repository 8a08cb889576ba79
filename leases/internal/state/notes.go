package state

import (
	"encoding/json"
	"path/filepath"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/watcher/process"
)

// On a host, a note is a file in the user's state folder, so the record stays as it is. A
// container's state folder ends with it, so there a note is an extended attribute of the
// record's file. A link or a row has no file, and uses its folder's attribute, which has room
// for the last one only. What an attribute cannot be relied on for is a file there too.
const attribute = "user.leasereap.note"

// Notes are those on the records of one open folder. Path has no links.
type Notes struct {
	Dir  *dirfd.Dir
	Path string
}

// Read returns the note on this version of a record, or else one on an earlier
// version, or nil.
func (f Notes) Read(e *store.Entry) (n *Note) {
	if !hasFile(e) || !dirfd.LacksAttribute(filepath.Join(f.Path, e.Name, e.Format.Record), attribute) {
		f.withAttributes(e, func(a dirfd.Attributes) { n = decodeNote(a.Get(attribute), e.Name) })
	}
	if (n == nil || n.Sum != e.Sum.String()) && f.mayHaveFile(e.Name) {
		if filed := decodeNote(noteFiles().Read(f.fileName(e.Name)), e.Name); filed != nil && (n == nil || filed.Sum == e.Sum.String()) {
			return filed
		}
	}
	return n
}

// Write replaces the record's note.
func (f Notes) Write(e *store.Entry, by Observer, owners []Owner) {
	data, err := json.Marshal(Note{noteVersion, e.Name, e.Sum.String(), e.Written.UTC(), by, owners})
	if err != nil || len(data) > MaxSize {
		return
	}
	stored := false
	if here, _ := process.Here(); here.Contained {
		f.withAttributes(e, func(a dirfd.Attributes) { stored = a.Set(attribute, data) == nil })
	}
	if stored && hasFile(e) {
		return
	}
	name := f.fileName(e.Name)
	writeFile(name, data)
	if e.Format.AnyName { // only its note shows that such a file is not empty on purpose
		syncSoon(name)
	}
}

// Delete deletes what is left of the note of a record that has gone.
func (f Notes) Delete(name string) {
	if a := f.Dir.Attributes(); decodeNote(a.Get(attribute), name) != nil {
		a.Remove(attribute)
	}
	if f.mayHaveFile(name) {
		noteFiles().Delete(f.fileName(name))
	}
}

func hasFile(e *store.Entry) bool { return e.Format.Kind == "file" || e.Format.Record != "" }

// withAttributes calls use only if no other user can have set the attributes.
func (f Notes) withAttributes(e *store.Entry, use func(dirfd.Attributes)) {
	if !dirfd.HasAttributes { // and on Windows, opening a record can fail its owner's release
		return
	}
	if !hasFile(e) {
		if info, err := f.Dir.Info(); err == nil && info.Private {
			use(f.Dir.Attributes())
		}
	} else if file, err := e.OpenFile(f.Dir); err == nil {
		defer file.Close()
		if file.Private {
			use(file.Attributes())
		}
	}
}
