//go:build rig

package test

import "testing"

func TestProgramKilledAtEachSystemCallOnTheFolder(t *testing.T) {
	t.Parallel()
	killAtEachStep(t, true)
}
