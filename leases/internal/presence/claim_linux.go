package presence

import "github.com/leasereap/leasereap/leases/internal/dirfd"

// A claim says "the owner of this record runs in my container". Two containers can have
// processes with the same pid and start, and both sidecars then confirm the record. Each
// claims it until its own process exits, so only the last of them frees it.

// firstClaim is the lowest offset of a claim. It is above the offsets of the presence
// locks, and of package store's locks.
const firstClaim = 3 << 61

func claimOffset(key string, id ID) int64 {
	return firstClaim | hash(key, placeBits)<<idBits | int64(id)
}

// Claim claims a record in the locked folder until release is called. key must be the
// same for that record in every container.
func (l *Lock) Claim(key string) (release func()) {
	if l == nil {
		return func() {}
	}
	share(l.id, nil)
	at := claimOffset(key, Own())
	l.countClaim(at, 1)
	return func() {
		l.countClaim(at, -1)
		l.Release()
	}
}

// countClaim adds change to the number of claims at an offset, and keeps that byte
// locked while there are any. Different keys can hash to one offset.
func (l *Lock) countClaim(at int64, change int) {
	l.claiming.Lock()
	defer l.claiming.Unlock()
	l.claims[at] += change
	if l.claims[at] > 0 {
		_ = l.dir.LockByte(at) // it fails only if the kernel has no memory
		return
	}
	delete(l.claims, at)
	l.dir.UnlockByte(at)
}

// Claimed reports whether another container's sidecar claims a record in the folder.
func Claimed(dir *dirfd.Dir, key string) bool {
	own := claimOffset(key, Own())
	return dir.MayBeLocked(claimOffset(key, 0), own) || dir.MayBeLocked(own+1, claimOffset(key, 1<<idBits-1))
}
