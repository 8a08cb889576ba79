package process

// Windows gives an orphan no new parent, and has no sessions of that kind.

func wasAdopted(_, _ int) bool { return false }

func leadsSession(int) bool { return false }

func inSameJob(int, int) bool { return false }
