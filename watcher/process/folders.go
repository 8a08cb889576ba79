package process

import (
	"cmp"
	"os"
	"slices"
	"time"
)

// WorkingFolders follows the working folders of our own user's processes. Its zero value is ready for use.
type WorkingFolders struct {
	processes []workingFolder // in order of pid
	lastPID   int             // the kernel's, before they were listed
}

type workingFolder struct {
	pid  int
	cpu  time.Duration // what it had used before we read its path, or 0 if we cannot tell
	path string
}

// List returns each folder once. A process that has not run since the last call is still in the
// same folder, and its CPU time is much cheaper to ask for.
func (w *WorkingFolders) List() (folders []string) {
	if last := lastPID(); last == 0 || last != w.lastPID {
		w.lastPID = last
		w.listProcesses()
	}
	ourUser := userOf(os.Getpid())
	for i := range w.processes {
		p := &w.processes[i]
		if cpu := cpuTime(p.pid); cpu == 0 || cpu != p.cpu {
			p.cpu = cpu
			p.path, _ = Cwd(p.pid)
		}
		if p.path != "" && !slices.Contains(folders, p.path) && userOf(p.pid) == ourUser {
			folders = append(folders, p.path)
		}
	}
	return folders
}

func (w *WorkingFolders) listProcesses() {
	earlier, pids := w.processes, PIDs()
	slices.Sort(pids)
	w.processes = make([]workingFolder, len(pids))
	for i, pid := range pids {
		w.processes[i].pid = pid
		if at, known := slices.BinarySearchFunc(earlier, pid, func(p workingFolder, pid int) int { return cmp.Compare(p.pid, pid) }); known {
			w.processes[i] = earlier[at]
		}
	}
}
