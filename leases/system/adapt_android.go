package system

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// selfVariable gives a Termux program its own path when /proc/self/exe points to the linker.
const selfVariable = "TERMUX_EXEC__PROC_SELF_EXE="

// Adapt rewrites the Path, Args and Env of a command that is ready to start, and returns
// it. If the command cannot start, Err is the error that execve would have returned.
func Adapt(command *exec.Cmd) *exec.Cmd {
	command.Env = slices.DeleteFunc(command.Environ(), func(v string) bool { return strings.HasPrefix(v, selfVariable) })
	if path := command.Path; command.Err == nil {
		if err := resolve(command); err != nil {
			command.Err = &fs.PathError{Op: "exec", Path: path, Err: err}
		}
	}
	return command
}

// resolve follows #! lines to a binary, and puts the linker before it if need be.
func resolve(command *exec.Cmd) error {
	const maxScripts = 5 // as in Linux
	for range maxScripts + 1 {
		command.Path = inPrefix(command.Path)
		head, ours := readExecutable(command.Path)
		if interpreter := interpreterOf(head); interpreter != nil {
			command.Args = slices.Concat(interpreter, []string{command.Path}, command.Args[1:])
			command.Path = interpreter[0]
			continue
		}
		switch {
		case !ours || linker() == "":
			return nil
		case !strings.HasPrefix(head, "\x7fELF"):
			return syscall.ENOEXEC
		default:
			return throughLinker(command)
		}
	}
	return syscall.ELOOP
}

func throughLinker(command *exec.Cmd) error {
	path := command.Path
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		path = dir + "/" + path // do not resolve links: coreutils picks its tool by this name
	}
	command.Path, command.Args = linker(), slices.Concat(command.Args[:1], []string{path}, command.Args[1:])
	command.Env = append(command.Env, selfVariable+path)
	return nil
}

// inPrefix returns Termux's program for one in /bin or /usr/bin, if it has one.
func inPrefix(path string) string {
	if dir, name := filepath.Split(path); dir == "/bin/" || dir == "/usr/bin/" {
		termux := filepath.Join(Prefix(), "bin", name)
		if _, err := os.Stat(termux); err == nil {
			return termux
		}
	}
	return path
}

// readExecutable returns the start of a file, as much as Linux reads for a #! line. ours
// is true if the file belongs to this app, which has its own uid. For a file that we may
// not read or execute it returns nothing, so that the kernel decides.
func readExecutable(path string) (head string, ours bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return "", false
	}
	file, err := os.Open(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	var start [256]byte
	n, _ := file.Read(start[:])
	return string(start[:n]), int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid()
}

// interpreterOf returns the program of a #! line and its one argument, if it has one.
func interpreterOf(head string) []string {
	line, _, _ := strings.Cut(head, "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	line = strings.Trim(line, " \t")
	if !isScript || line == "" {
		return nil
	}
	if end := strings.IndexAny(line, " \t"); end >= 0 {
		return []string{line[:end], strings.TrimLeft(line[end:], " \t")}
	}
	return []string{line}
}
