package plain

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// A lease that passes from one healthy holder to the next changes while it is being judged.
func TestCleanTurnoverNeverLooksLikeACrash(t *testing.T) {
	t.Parallel()
	cli, dir, path := suite.NewLeasePath(t)
	for i := range 1000 { // status reads these between the lease and its owner
		rig.Must(t, os.MkdirAll(cli.Path(fmt.Sprint("apps/", i)), 0o700))
	}
	var holders sync.WaitGroup
	for range 4 {
		holders.Go(func() {
			for range 25 {
				if out, _ := cli.Command("hold", path, "--", "sleep", "0.01").CombinedOutput(); strings.Contains(string(out), "end it:") {
					t.Errorf("a refusal advises killing a healthy holder: %s", out)
				}
			}
		})
	}
	done := make(chan struct{})
	go func() { holders.Wait(); close(done) }()
	for {
		if row := cli.Rows(dir.Path, "pidfile=apps/*")[path]; row.Verdict == "dead" {
			t.Errorf("status calls a released lease dead: %+v", row)
		}
		select {
		case <-done:
			return
		default:
		}
	}
}
