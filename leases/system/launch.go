// Package system adapts leasereap to Termux and to sudo. It is exported only so that the
// command and the library can share it, and may change in any release.
package system

import (
	"cmp"
	"os"
	"os/exec"
)

// Termux changes execve with a preloaded library, which Go's system calls bypass. So on
// Android, and nowhere else, this package does as that library would:
//
//   - /bin and /usr/bin mean $PREFIX/bin, in a #! line too.
//   - Where Android forbids an app to execute its own files, as for the Termux of
//     Google Play, they are started as `linker64 PATH ARG...`.

// Prefix is the folder that holds Termux's bin, etc and var.
func Prefix() string {
	return cmp.Or(os.Getenv("TERMUX__PREFIX"), os.Getenv("PREFIX"), "/data/data/com.termux/files/usr")
}

// LookPath is exec.LookPath for a program that will be given to Adapt.
func LookPath(name string) (string, error) { return exec.LookPath(inPrefix(name)) }
