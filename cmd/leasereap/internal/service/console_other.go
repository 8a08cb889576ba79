//go:build !windows

package service

import "errors"

// DetachConsole fails, as only Windows opens a console for a service.
func DetachConsole(string) error { return errors.New("--" + DetachFlag + " is for Windows alone") }

// DisableTask does nothing, as only Windows has a logon task.
func DisableTask() {}
