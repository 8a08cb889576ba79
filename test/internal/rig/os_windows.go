package rig

import (
	"fmt"

	"golang.org/x/sys/windows"
)

var backends = []string{"handle", "poll"}

func defaultPidSpace() string { return "" }

func ownFingerprint() (string, error) {
	var created, exited, kernel, user windows.Filetime
	err := windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user)
	return fmt.Sprintf("win:%d", uint64(created.HighDateTime)<<32|uint64(created.LowDateTime)), err
}
