package state

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/leasereap/leasereap/leases/internal/presence"
)

const noteVersion = 1

// Note is about one version of one record. It stays true for as long as that exists.
type Note struct {
	Version int `json:"version"`
	// Name and Sum are the record's, and Written is its last write.
	Name    string    `json:"name"`
	Sum     string    `json:"sum"`
	Written time.Time `json:"written"`
	Observer
	// Owners are all the processes that could be the owner, as the observer saw them.
	Owners []Owner `json:"owners"`
}

// Observer is where the sidecar ran.
type Observer struct {
	Boot string `json:"boot,omitempty"`
	// ContainerBoot marks a Boot that a container manager made up.
	ContainerBoot bool        `json:"container_boot,omitempty"`
	Namespace     string      `json:"pid_namespace,omitempty"`
	Presence      presence.ID `json:"presence,omitempty"`
	// If the namespace ends with a lock on the record's folder, or on the top of its
	// volume, one of these is that folder's inode.
	FolderLock uint64 `json:"folder_lock,omitempty"`
	VolumeLock uint64 `json:"volume_lock,omitempty"`
	// TimeOffset is what its time namespace adds to every start.
	TimeOffset time.Duration `json:"time_offset_ns,omitempty"`
}

// Owner is a process and its exact start.
type Owner struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
}

// decodeNote returns nil for anything but a whole note of our version on that name.
func decodeNote(data []byte, name string) *Note {
	var n Note
	if len(data) == 0 || json.Unmarshal(data, &n) != nil || n.Version != noteVersion || n.Name != name || len(n.Owners) == 0 ||
		slices.ContainsFunc(n.Owners, func(o Owner) bool { return o.PID < 1 || o.Start == 0 }) {
		return nil
	}
	return &n
}
