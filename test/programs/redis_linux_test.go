//go:build rig

package programs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// Redis rewrites its predecessor's pid file in place, and takes no lock.
func TestProgramRedisCrashLoop(t *testing.T) {
	parallelUnlessIsolated(t)
	rig.Need(t, "redis-server")
	for name, daemonize := range map[string]string{"foreground": "no", "daemonized": "yes"} {
		t.Run(name, func(t *testing.T) {
			parallelUnlessIsolated(t)
			withEachGrace(t, func(t *testing.T, cli *rig.CLI, grace string) { redisCrashLoop(t, cli, grace, daemonize) })
		})
	}
}

func redisCrashLoop(t *testing.T, cli *rig.CLI, grace, daemonize string) {
	dir := rig.MakeFolder(t, cli.Path("run")).Path
	pidFile, socket := dir+"/redis.pid", cli.Path("redis.sock")
	suite.Configure(t, cli, suite.Source("pidfile", dir, grace))
	w := cli.Watch()

	var launched, server int
	launch := func() {
		launched, _ = startProgram(t, cli, "redis-server", "--daemonize", daemonize, "--pidfile", pidFile,
			"--port", "0", "--unixsocket", socket, "--dir", cli.Home, "--save", "")
	}
	awaitNewServer := func() {
		previous := server
		rig.Eventually(t, "a new server to answer", func() bool {
			_, rest, _ := strings.Cut(askServer(socket, "INFO server\r\nQUIT\r\n"), "process_id:")
			_, err := fmt.Sscan(rest, &server)
			return err == nil && server != previous
		})
		if daemonized := server != launched; daemonized != (daemonize == "yes") {
			t.Fatalf("started %d with --daemonize %s, and %d answers", launched, daemonize, server)
		}
	}
	crash := func() { rig.Must(t, unix.Kill(server, unix.SIGKILL)) }

	launch()
	awaitNewServer()
	// The sleeps aim the new server's write at the sidecar's removal.
	for round := range 120 {
		varied := time.Duration(round/4) * time.Millisecond
		switch round % 4 {
		case 0, 1:
			crash()
			launch()
		case 2:
			crash()
			time.Sleep(4 * varied)
			launch()
		case 3: // The sidecar is late, and hears of the crash while redis starts.
			w.Frozen(func() {
				crash()
				launch()
				time.Sleep(varied)
			})
		}
		awaitNewServer()
		wantPIDFile(t, pidFile, server)
		if round%2 == 1 || round%8 == 2 { // The others crash young.
			outwaitGrace(t, dir)
			wantPIDFile(t, pidFile, server)
		}
	}
	crash()
	wantFreedAfter(t, w, pidFile, server)
	wantNoFailure(t, w.Stop())
}

// outwaitGrace has the sidecar free a new pid file in dir. By then it has dealt
// with every earlier exit, because the same grace applies.
func outwaitGrace(t *testing.T, dir string) {
	t.Helper()
	const unusedPID = "4000000\n"
	marker := suite.Put(t, dir+"/marker.pid", unusedPID)
	rig.Eventually(t, "the marker to go", func() bool { return !rig.Exists(marker) })
}
