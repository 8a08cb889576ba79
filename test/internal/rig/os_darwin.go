package rig

var backends = []string{"kqueue", "poll"}

func defaultPidSpace() string { return "" }

// ownFingerprint is empty because prime-agent records no exact one on macOS.
func ownFingerprint() (string, error) { return "", nil }
