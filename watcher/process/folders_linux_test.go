package process

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

func TestWorkingFoldersFollowAProcess(t *testing.T) {
	var w WorkingFolders
	w.List()
	shell := exec.Command("sh", "-c", `while read -r folder; do cd "$folder"; echo; done`)
	in, _ := shell.StdinPipe()
	out, _ := shell.StdoutPipe()
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	var visited []string
	expect := func(want ...string) {
		t.Helper()
		got := slices.DeleteFunc(w.List(), func(folder string) bool { return !slices.Contains(visited, folder) })
		if !slices.Equal(got, want) {
			t.Errorf("the shell's folders are %q, want %q", got, want)
		}
	}
	answers := bufio.NewReader(out)
	for range 2 {
		folder, _ := filepath.EvalSymlinks(t.TempDir())
		visited = append(visited, folder, folder+"-renamed")
		before := cpuTime(shell.Process.Pid)
		fmt.Fprintln(in, folder)
		if _, err := answers.ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		for before != 0 && cpuTime(shell.Process.Pid) == before { // the kernel counts a turn on a CPU once it ends
			runtime.Gosched()
		}
		expect(folder)
		if err := os.Rename(folder, folder+"-renamed"); err != nil {
			t.Fatal(err)
		}
		expect(folder + "-renamed")
	}
	in.Close()
	if err := shell.Wait(); err != nil {
		t.Fatal(err)
	}
	expect()
}
