package process

// Windows gives an orphan no new parent, and has no sessions of that kind.

func wasAdopted(_, _ int) bool { return false }

func leadsSession(int) bool { return false }

// inSameJob goes by the child's stdout, which a daemon does not keep.
func inSameJob(child, _ int) bool { return isAttached(child) }

func ignoresHangup(int) bool { return false }
