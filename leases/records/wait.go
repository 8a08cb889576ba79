package records

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/internal/waiter"
)

// pollInterval is for holders that only a look at every process finds, and for a heartbeat.
const pollInterval = 250 * time.Millisecond

const untilWoken = time.Duration(math.MaxInt64)

// Wait returns once the record is dead, gone or another owner's, and changes nothing.
//
// An unknown record may never be any of these. If one was in use and no longer is, Wait returns its
// diagnosis. If we never see it in use, Wait calls unused once, and goes on until it is removed.
func (r *Record) Wait(ctx context.Context, unused func(Diagnosis)) (remains *Diagnosis, err error) {
	w := waiter.Waiter{Site: r.site(), WhileInUse: true, FollowPath: true}
	defer w.Close()
	owner := r.entry.Owner
	var seen lifecycle.Waiting
	var said bool
	for {
		w.Store, w.Folder = r.terms.Store, r.folder.Evidence()
		pause := untilWoken
		switch verdict := w.Judge(r.entry); {
		case verdict.State == leases.Dead:
			return nil, nil
		case verdict.State == leases.Alive, verdict.Reason == leases.LockHeld, w.Watching():
			seen.WasInUse = true
		default:
			d := r.diagnose(always, newPasses())
			var step lifecycle.WaitStep
			seen, step = seen.After(d)
			switch step {
			case lifecycle.Unlocked:
				return nil, nil
			case lifecycle.Remains:
				return &d, nil
			case lifecycle.StillInUse:
				pause = pollInterval
			case lifecycle.LookAgain:
				pause = 0
			case lifecycle.NeverUsed:
				if !said {
					unused(d)
				}
				said, pause = true, time.Second // nothing tells us when a process begins to use it
			}
		}
		r.folder.EndPass()
		if err := sleep(ctx, &w, pause); err != nil {
			return nil, err
		}
		r.Close() // so that the next read follows the path again
		switch err := r.reread(); {
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case err != nil && !errors.Is(err, store.ErrBusy):
			return nil, err
		case owner.PID != 0 && r.entry.Problem == "" && r.entry.Owner != owner:
			return nil, nil
		}
		owner = cmp.Or(owner, r.entry.Owner)
	}
}

func sleep(ctx context.Context, w *waiter.Waiter, limit time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_ = w.Sleep(limited) // its only error is the context's
	return ctx.Err()
}
