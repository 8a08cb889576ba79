package process

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// statLine is a zombie's, killed by signal 9, under any name.
func statLine(name string) string {
	return fmt.Sprintf("42 (%s) Z 7 42 42 0 -1 4194304 1 2 3 4 5 6 7 8 20 0 1 0 918273 0 0 18446744073709551615 0 0 0 0 0 0 0 0 0 1 0 0 17 1 0 0 0 0 0 0 0 0 0 0 0 0 9\n", name)
}

// No name that a process gives itself may change what is read of it.
func FuzzStatName(f *testing.F) {
	for _, name := range []string{"sleep", "", "a) R 1 (b", "x\ny", "((", ") Z"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		want := stat{name: name, state: 'Z', parent: 7, threads: 1, start: 918273, cpu: 1, status: Status{Known: true, Signal: 9}}
		if got, err := parseStat([]byte(statLine(name))); got != want || err != nil {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

func FuzzStat(f *testing.F) {
	own, err := os.ReadFile("/proc/self/stat")
	if err != nil {
		f.Fatal(err)
	}
	for _, line := range []string{string(own), statLine("a"), statLine("a")[:60], "", ")(", "1 (a)"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		got, err := parseStat([]byte(line))
		if err != nil && got != (stat{}) {
			t.Fatalf("a failure gave %+v", got)
		}
		if fields := strings.Count(line[strings.LastIndex(line, ")")+1:], " "); err == nil && fields < 35 {
			t.Fatalf("a line that is cut short gave %+v", got)
		}
	})
}

func TestAHiddenExitCodeIsNotZero(t *testing.T) {
	line := strings.Replace(statLine("a"), " 9\n", " 0\n", 1)
	seen, _ := parseStat([]byte(line))
	hidden, _ := parseStat([]byte(strings.Replace(line, " 1 0 0 17 ", " 0 0 0 17 ", 1)))
	if !seen.status.Known || hidden.status.Known {
		t.Fatalf("seen %+v, hidden %+v", seen.status, hidden.status)
	}
}
