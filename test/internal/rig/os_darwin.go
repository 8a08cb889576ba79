package rig

var backends = []string{"kqueue", "poll"}

// defaultPidSpace vouches for the owners: one that has no fingerprint and dies
// before leasereap sees it would be taken for a process in a Linux VM.
func defaultPidSpace() string { return "shared" }

// ownFingerprint is empty because prime-agent records no exact one on macOS.
func ownFingerprint() (string, error) { return "", nil }
