package service

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// DetachConsole leaves the console, and sends our output to a file instead. Windows
// opens a window for a scheduled console program, and ends the program if somebody
// closes the window. The window closes by itself once no process is attached to it.
func DetachConsole(logPath string) error {
	if err := os.MkdirAll(filepath.Dir(logPath), 0o700); err != nil {
		return err
	}
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("FreeConsole").Call() // it fails only if there is none
	os.Stdout, os.Stderr = log, log
	return errors.Join( // a panic goes to the standard handle
		windows.SetStdHandle(windows.STD_OUTPUT_HANDLE, windows.Handle(log.Fd())),
		windows.SetStdHandle(windows.STD_ERROR_HANDLE, windows.Handle(log.Fd())))
}

// DisableTask keeps the logon task from starting a watch with a bad config each minute. Install enables it again.
func DisableTask() {
	disable := exec.Command("schtasks", "/Change", "/TN", "leasereap", "/DISABLE")
	disable.SysProcAttr = &windows.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW} // we have left our console
	_ = disable.Run()                                                                   // it fails if watch was started by hand
}
