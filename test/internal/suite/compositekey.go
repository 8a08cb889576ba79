package suite

import (
	"fmt"
	"slices"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// InsertLease takes the key's values in SQL.
func (db CodevDB) InsertLease(key string, owner rig.Identity) {
	db.T.Helper()
	db.Do(fmt.Sprintf(`INSERT INTO state_leases VALUES (%s, 0, '{"owner":{"pid":%d},"token":"%st"}')`, key, owner.PID, rig.Secret))
}

// HoldsLeases checks which leases are left.
func (db CodevDB) HoldsLeases(want ...string) {
	db.T.Helper()
	if got := db.Column("SELECT scope || ' ' || ifnull(lease_key, 'null') FROM state_leases ORDER BY 1"); !slices.Equal(got, want) {
		db.T.Errorf("the rows are %q, want %q", got, want)
	}
}
