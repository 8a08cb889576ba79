//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

func describeDescriptors() string {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return "the limit cannot be read: " + err.Error()
	}
	return fmt.Sprintf("%d (ulimit -Hn); owners that do not fit go to the next back end", limit.Cur)
}

func takesEscapes(*os.File) bool { return true }

// checkPrivate refuses a file that another user could change or replace.
func checkPrivate(file *os.File) error {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() { // a pipe or /dev/null is the caller's own doing
		return err
	}
	if uid := int(info.Sys().(*syscall.Stat_t).Uid); uid != 0 && uid != os.Geteuid() {
		return fmt.Errorf("it belongs to another user (uid %d)", uid)
	}
	if info.Mode()&0o022 != 0 {
		return fmt.Errorf("its mode is %04o; run chmod go-w on it", info.Mode().Perm())
	}
	named, _ := filepath.Abs(file.Name())
	target, _ := filepath.EvalSymlinks(named)
	for _, path := range []string{named, target} {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			// Kubernetes mounts a ConfigMap with mode 0777, but read-only.
			info, err := os.Stat(dir)
			if err == nil && info.Mode()&(0o002|os.ModeSticky) == 0o002 && !errors.Is(unix.Access(dir, unix.W_OK), unix.EROFS) {
				return fmt.Errorf("anyone can write to its folder %s; run chmod o-w on that", dir)
			}
		}
	}
	return nil
}
