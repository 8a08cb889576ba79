package process

import (
	"os"
	"slices"
	"time"
)

// WorkingFolders follows the working folders of our own user's processes. Its zero value is ready for use.
type WorkingFolders struct {
	processes []workingFolder // in order of pid
}

type workingFolder struct {
	pid  int
	cpu  time.Duration // what it had used before we read its path, or 0 if we cannot tell
	path string
}

// List returns each folder once. A process that has not run since the last call is still in the
// same folder, and its CPU time is much cheaper to ask for.
func (w *WorkingFolders) List() (folders []string) {
	ourUser, earlier, pids := userOf(os.Getpid()), w.processes, PIDs()
	isNew := func(path string) bool { return path != "" && !slices.Contains(folders, path) }
	slices.Sort(pids)
	w.processes = make([]workingFolder, 0, len(pids))
	for _, pid := range pids {
		for len(earlier) > 0 && earlier[0].pid < pid {
			earlier = earlier[1:]
		}
		p := workingFolder{pid: pid, cpu: cpuTime(pid)}
		// The first process in each folder is always asked, since the folder may have been renamed.
		if len(earlier) > 0 && earlier[0].pid == pid && earlier[0].cpu == p.cpu && p.cpu != 0 && !isNew(earlier[0].path) {
			p.path = earlier[0].path
		} else {
			p.path, _ = Cwd(pid)
		}
		if isNew(p.path) && userOf(pid) == ourUser {
			folders = append(folders, p.path)
		}
		w.processes = append(w.processes, p)
	}
	return folders
}
