package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Two uids with no privilege. They need no account.
const (
	User      = 61001
	OtherUser = 61002
)

// Sandbox is where a process runs. The zero value is beside the test; any
// other needs root.
type Sandbox struct {
	UID         int    // run as this uid and gid
	Container   bool   // run in new pid and mount namespaces, as pid 1
	InnerPID    int    // with Container: run under an init, with about this pid
	Init        string // with InnerPID: the name of that init
	Host        string // run with this host name
	Boot        string // run with this boot id
	OuterProc   bool   // with Container: keep the /proc of the outer namespace
	BootOffset  int    // run in a time namespace that booted this many seconds earlier
	Descriptors uint64 // the soft and hard limit on open descriptors
	NoPidfd     bool   // run under a seccomp filter that answers pidfd_open with EPERM
	NoInotify   bool   // the same for inotify_init1, so that folders have to be polled
}

// Unprivileged is a sandbox in which file modes count, whoever runs the test.
func Unprivileged() Sandbox {
	if os.Geteuid() == 0 {
		return Sandbox{UID: User}
	}
	return Sandbox{}
}

// Give makes the sandbox's uid the owner of everything under root.
func (s Sandbox) Give(t testing.TB, root string) {
	t.Helper()
	if s.UID == 0 {
		return
	}
	Need(t, Root)
	Must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, s.UID, s.UID))
	}))
}

// launch is what the "enter" role is to do.
type launch struct {
	Sandbox
	Argv, Env []string
}

func init() { roles["enter"] = enter }

func (s Sandbox) command(t testing.TB, env []string, path string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(path, args...)
	cmd.Env = env
	if s != (Sandbox{}) {
		Need(t, Root)
		spec, err := json.Marshal(launch{s, cmd.Args, cmd.Environ()})
		Must(t, err)
		cmd = exec.Command(self(), string(spec))
		cmd.Env = []string{roleEnv + "=enter"}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if s.Container {
		needNamespaces(t)
		cmd.SysProcAttr.Cloneflags = containerFlags
	}
	if s.Host != "" || s.Boot != "" {
		needNamespaces(t)
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUTS | unix.CLONE_NEWNS
	}
	if s.BootOffset != 0 {
		needTimeNamespaces(t)
	}
	return cmd
}

// enter does the steps that SysProcAttr cannot, then becomes the program.
func enter() error {
	var l launch
	if err := json.Unmarshal([]byte(os.Args[1]), &l); err != nil {
		return err
	}
	if l.Container && !l.OuterProc {
		if err := mountOwnProc(); err != nil {
			return err
		}
	}
	if err := l.rename(); err != nil {
		return err
	}
	if l.InnerPID != 0 {
		if err := setNextPID(l.InnerPID); err != nil {
			return err
		}
	}
	if l.BootOffset != 0 {
		if err := shiftBoot(l.BootOffset); err != nil {
			return err
		}
	}
	if l.Descriptors != 0 {
		if err := syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: l.Descriptors, Max: l.Descriptors}); err != nil {
			return fmt.Errorf("limit the descriptors: %w", err)
		}
	}
	for call, refused := range map[uint32]bool{unix.SYS_PIDFD_OPEN: l.NoPidfd, unix.SYS_INOTIFY_INIT1: l.NoInotify} {
		if !refused {
			continue
		}
		if err := refuse(call); err != nil {
			return fmt.Errorf("install a seccomp filter: %w", err)
		}
	}
	if l.UID != 0 {
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(l.UID), syscall.Setuid(l.UID)); err != nil {
			return fmt.Errorf("become uid %d: %w", l.UID, err)
		}
	}
	if l.InnerPID == 0 {
		return syscall.Exec(l.Argv[0], l.Argv, l.Env)
	}
	cmd := exec.Command(l.Argv[0], l.Argv[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = l.Env, os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

// rename gives the init, the host and the boot their names.
func (l launch) rename() (err error) {
	if l.Init != "" {
		err = os.WriteFile("/proc/self/comm", []byte(l.Init), 0)
	}
	if l.Host != "" {
		err = errors.Join(err, unix.Sethostname([]byte(l.Host)))
	}
	if l.Boot == "" || err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	file, err := os.CreateTemp("", "boot")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = fmt.Fprintln(file, l.Boot)
	return errors.Join(err, file.Chmod(0o444), file.Close(), unix.Mount(file.Name(), "/proc/sys/kernel/random/boot_id", "", unix.MS_BIND, ""))
}

// refuse makes a system call fail in the calling thread, and so in the program
// that it execs.
func refuse(call uint32) error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// shiftBoot makes a time namespace, which the caller joins at its next exec.
func shiftBoot(seconds int) error {
	if err := unix.Unshare(unix.CLONE_NEWTIME); err != nil {
		return fmt.Errorf("make a time namespace: %w", err)
	}
	return os.WriteFile("/proc/self/timens_offsets", fmt.Appendf(nil, "boottime %d 0", seconds), 0)
}

func needTimeNamespaces(t testing.TB) {
	t.Helper()
	needNamespaces(t)
	var name unix.Utsname
	Must(t, unix.Uname(&name))
	var major, minor int
	_, err := fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	Must(t, err)
	if _, err := os.Stat("/proc/self/timens_offsets"); err != nil || major*100+minor < 602 {
		Lacking(t, "time namespaces that exec joins (Linux 6.2)")
	}
}
