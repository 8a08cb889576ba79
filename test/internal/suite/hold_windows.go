package suite

import (
	"os"
	"strconv"
)

func init() {
	// "detach" leaves a child behind, which stays until stdin ends, and prints its pid.
	HelperSteps["detach"] = func(string) error {
		line := HelperCommand("stay")
		child, err := os.StartProcess(line[0], line, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
		if err != nil {
			return err
		}
		return HelperSteps["say"](strconv.Itoa(child.Pid))
	}
}
