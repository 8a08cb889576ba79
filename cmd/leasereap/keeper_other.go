//go:build !linux

package main

import (
	"errors"
	"os"
	"os/exec"
)

// Only Linux has pid namespaces, so only there is a keeper needed.
func startKeeper(string, *os.File, int) (*exec.Cmd, error) { return nil, nil }

func keep([]string) error { return errors.ErrUnsupported }
