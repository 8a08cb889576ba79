package records

import (
	"maps"
	"os"
	"slices"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/formats"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/watcher/process"
)

// This file finds what blocks a program with no file: a taken port, and orphans.

// Port finds who listens on a TCP port.
func (s *Search) Port(port int) []*Find {
	pids := s.shared().openFiles().Listeners()[port]
	if pids == nil {
		return nil
	}
	return []*Find{{Diagnosis: heldBy(port, lifecycle.Listens, pids), Origin: lifecycle.Origin{Naming: lifecycle.Mentioned}, Counts: true}}
}

func heldBy(port int, basis lifecycle.Basis, pids []int) Diagnosis {
	c := lifecycle.Case{NoFile: true, Port: port, Source: "port", Answers: []lifecycle.Candidates{{Basis: basis, Processes: describe(pids)}}}
	if port == 0 {
		c.Source = "orphan"
	}
	c.Format, c.Watcher.Verdict = &formats.Format{}, leases.Verdict{State: leases.Alive, Reason: leases.LockHeld}
	return lifecycle.Diagnose(c)
}

// orphans finds those that work in the project: by each port that they listen on, and then the
// rest together. It leaves out what the other finds name. The home folder is no project here.
func (s *Search) orphans(others []*Find) (finds []*Find) {
	home, _ := os.UserHomeDir()
	projects := slices.DeleteFunc(slices.Clone(s.Projects), func(project string) bool { return within(project, home) })
	var pids, told []int
	for _, pid := range process.PIDs() {
		cwd, _ := process.Cwd(pid)
		inProject := slices.ContainsFunc(projects, func(project string) bool { return cwd != "" && within(source.Resolve(project), cwd) })
		if inProject && process.IsAbandoned(process.Inspect(pid)) {
			pids = append(pids, pid)
		}
	}
	if pids == nil {
		return nil
	}
	listeners := s.shared().openFiles().Listeners()
	for _, port := range slices.Sorted(maps.Keys(listeners)) {
		if slices.ContainsFunc(listeners[port], func(pid int) bool { return slices.Contains(pids, pid) }) {
			finds = append(finds, &Find{Diagnosis: heldBy(port, lifecycle.Listens, listeners[port])})
		}
	}
	for _, f := range slices.Concat(others, finds) {
		for _, b := range f.Blockers {
			// A shell that waits for such a process ends with it.
			told = append(told, b.Process.PID, b.Process.Parent)
		}
	}
	if pids = slices.DeleteFunc(pids, func(pid int) bool { return slices.Contains(told, pid) }); len(pids) > 0 {
		finds = append(finds, &Find{Diagnosis: heldBy(0, lifecycle.InProject, pids)})
		finds[len(finds)-1].Path = s.Projects[len(s.Projects)-1]
	}
	finds = slices.DeleteFunc(finds, func(f *Find) bool { return f.Port == 0 && f.Next != lifecycle.Kill }) // they have just exited
	for _, f := range finds {
		f.InProject = true
	}
	return finds
}
