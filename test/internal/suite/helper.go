package suite

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

const helperFlag = "-helper"

// HelperCommand is a command line that has the test binary do these steps in order.
// A step is NAME or NAME=ARGUMENT. The step "spawn" runs the words after it as a
// child, prints the child's exit code, and stays.
func HelperCommand(script ...string) []string {
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return append([]string{self, helperFlag}, script...)
}

// Around puts a helper after the "--" of a command line.
func Around(line []string, script ...string) []string {
	return append(append(line, "--"), HelperCommand(script...)...)
}

// HelperSteps are what a helper can do, by name. A test file may add its own.
var HelperSteps = map[string]func(arg string) error{
	"say":  func(text string) error { _, err := fmt.Println(text); return err },
	"warn": func(text string) error { _, err := fmt.Fprintln(os.Stderr, text); return err },
	"pid":  func(string) error { _, err := fmt.Println(os.Getpid()); return err },
	"stay": Stay,
	"exit": func(arg string) error {
		code, err := strconv.Atoi(arg)
		if err == nil {
			os.Exit(code)
		}
		return err
	},
	// As a daemon does, it refuses to start if its pid file exists.
	"pidfile": func(path string) error {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(file, "%10d\n", os.Getpid())
		return errors.Join(err, file.Close())
	},
}

// Stay lasts until stdin ends.
func Stay(string) error {
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// runIfHelper returns only if this process is no helper.
func runIfHelper() {
	if len(os.Args) < 2 || os.Args[1] != helperFlag {
		return
	}
	if err := play(os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "helper:", err)
		os.Exit(99)
	}
	os.Exit(0)
}

func play(script []string) error {
	for i, step := range script {
		name, arg, _ := strings.Cut(step, "=")
		if name == "spawn" {
			child := exec.Command(script[i+1], script[i+2:]...)
			child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
			if err := child.Run(); child.ProcessState == nil {
				return err
			}
			fmt.Println(child.ProcessState.ExitCode())
			return Stay("")
		}
		if err := HelperSteps[name](arg); err != nil {
			return err
		}
	}
	return nil
}
