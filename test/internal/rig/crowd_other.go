//go:build !linux

package rig

import "testing"

// StartCrowd starts n processes. They all exit at once when end is called,
// which returns when they are reaped. Each is a whole owner, so keep n small.
func StartCrowd(t testing.TB, n int) (members []Identity, end func()) {
	t.Helper()
	owners := make([]*Owner, n)
	for i := range owners {
		owners[i] = StartOwner(t)
		members = append(members, owners[i].Identity)
	}
	return members, func() {
		for _, o := range owners {
			o.Strike()
		}
		for _, o := range owners {
			o.Kill()
		}
	}
}
