package process

// Account is the user and the container that a process runs in. An empty field is not known.
type Account struct {
	// UID is the user's id, in decimal.
	UID string
	// Container is the id that Docker, podman or Kubernetes gave the container.
	Container string
}

// Common returns what a and b agree on.
func (a Account) Common(b Account) Account {
	if a.UID != b.UID {
		a.UID = ""
	}
	if a.Container != b.Container {
		a.Container = ""
	}
	return a
}
