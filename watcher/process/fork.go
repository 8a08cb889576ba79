package process

import "slices"

// Invocation is the command line and working folder of a process. A child that it forks has the
// same, which is all that links the two once the parent has exited.
type Invocation struct {
	args   []string
	folder string
}

// InvocationOf reads that of a running process.
func InvocationOf(pid int) Invocation {
	folder, _ := Cwd(pid)
	return Invocation{Args(pid), folder}
}

// Matches reports whether a process has this invocation.
func (i Invocation) Matches(pid int) bool {
	if len(i.args) == 0 || !slices.Equal(Args(pid), i.args) {
		return false
	}
	folder, _ := Cwd(pid)
	return folder == i.folder
}
