package rig

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
)

// A disguise that did not take would let the suite pass without testing
// anything, so these tests check the rig itself.

func TestMain(m *testing.M) { Main(m) }

func TestOwnerStates(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(*Owner)
		want string
	}{
		"frozen":           {(*Owner).Freeze, ") T "},
		"zombie":           {(*Owner).Zombify, ") Z "},
		"zombie name":      {func(o *Owner) { o.Do(ZombieName) }, "(a) Z "},
		"main thread gone": {func(o *Owner) { o.Do(EndMainThread); o.Do(Ping) }, ") Z "},
		"exec undoes name": {func(o *Owner) { o.Do(ZombieName); o.Do(ExecFromThread) }, "(exe) "},
	} {
		t.Run(name, func(t *testing.T) {
			o := StartOwner(t)
			before := o.Identity
			c.act(o)
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", o.PID))
			Must(t, err)
			if !strings.Contains(string(stat), c.want) || o.Identity != before {
				t.Errorf("%v became %v with stat %q, want %q in it", before, o.Identity, stat, c.want)
			}
		})
	}
}

func TestTimeNamespaceShiftsTheFingerprint(t *testing.T) {
	o := StartOwnerIn(t, Sandbox{BootOffset: 1000})
	outside, err := statField(strconv.Itoa(o.PID), statStart)
	Must(t, err)
	ticks, err := strconv.Atoi(outside)
	Must(t, err)
	if want := fmt.Sprintf("proc:%d", ticks+1000*100); o.Fingerprint != want {
		t.Errorf("the owner sees %s, want %s", o.Fingerprint, want)
	}
}

func TestContainerHasItsOwnPIDs(t *testing.T) {
	if o := StartOwnerIn(t, Sandbox{Container: true, UID: User}); o.PID != 1 {
		t.Errorf("pid %d, want 1", o.PID)
	}
	if o := StartOwnerIn(t, Sandbox{Container: true, InnerPID: 7000}); o.PID < 7000 || o.PID > 7050 {
		t.Errorf("pid %d, want about 7000", o.PID)
	}
}
