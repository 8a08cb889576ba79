// Package records takes a command from a path to an action, in three steps: [Query.Open] finds the
// record and its format, [Record.Diagnose] says what blocks it, and [Record.Free] or [Record.Wait] acts.
//
// It is exported only for the leasereap command, and may change in any release.
package records

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/leasereap/leasereap/leases"
	"github.com/leasereap/leasereap/leases/internal/evidence"
	"github.com/leasereap/leasereap/leases/internal/lifecycle"
	"github.com/leasereap/leasereap/leases/internal/source"
	"github.com/leasereap/leasereap/leases/internal/store"
	"github.com/leasereap/leasereap/leases/wording"
	"github.com/leasereap/leasereap/watcher/process"
)

// Diagnosis is a record with its verdict, its blockers and the next step. Its strings come from
// other programs: pass them through events.Escape before showing them.
type Diagnosis = lifecycle.Diagnosis

// Record is a record that has been read. Close it after use.
type Record struct {
	entry     store.Entry
	terms     *source.Terms
	folder    *source.Folder
	certainty lifecycle.Certainty
	touches   lifecycle.Touches
	origin    origin
}

func read(folder *source.Folder, name string) (*Record, error) {
	r := &Record{folder: folder, entry: store.Entry{Name: name}}
	return r, r.reread()
}

// reread returns fs.ErrNotExist if the record has gone. After any error, r is as it was.
func (r *Record) reread() error {
	return whileBusy(func() error {
		if err := r.folder.Open(); err != nil {
			return err
		}
		e, terms, err := r.folder.Read(r.entry.Name)
		if errors.Is(err, store.ErrAbsent) {
			return r.missing()
		} else if err == nil {
			r.entry, r.terms = e, terms
		}
		return err
	})
}

// whileBusy waits out a database that is being written.
func whileBusy(try func() error) error {
	var retry lifecycle.Backoff
	for {
		err := try()
		if !errors.Is(err, store.ErrBusy) || retry.Waited(time.Now()) > lifecycle.SettleTime {
			return err
		}
		time.Sleep(retry.Next(time.Now(), 10*time.Millisecond))
	}
}

// Close closes the record's folder.
func (r *Record) Close() { r.folder.Close() }

func (r *Record) name() string { return wording.Name(r.terms.Locate(r.entry.Name)) }

func (r *Record) missing() error {
	if r.terms == nil { // it has never been read
		return fs.ErrNotExist
	}
	return NoRecordError{r.name(), wording.Missing}
}

func (r *Record) site() leases.Site { return r.terms.Apply(*r.folder.Site(false)) }

// passes are the looks at every process, each made when it is first needed. They serve all
// the records that were read before that.
type passes struct {
	containers func() *evidence.ContainerScan
	openFiles  func() *process.OpenFiles
}

func newPasses() passes {
	return passes{sync.OnceValue(evidence.ScanContainers), sync.OnceValue(process.ReadOpenFiles)}
}

// depth is how much is gathered about a record.
type depth uint8

const (
	whenUnknown depth = iota // its candidates only if it is unknown, to say what the way out is
	always
)

// Diagnose gives the verdict, the blockers and the next step. The error is a NoRecordError if the
// record has gone meanwhile.
func (r *Record) Diagnose() (Diagnosis, error) {
	d, err := r.diagnoseCurrent(always, newPasses())
	for pause := time.Millisecond; pause < time.Second && err == nil && onlyLeasereapReads(d); pause *= 2 {
		time.Sleep(pause)
		d, err = r.diagnoseCurrent(always, newPasses())
	}
	return d, err
}

// onlyLeasereapReads finds a holder that is worth a second's wait. Any other may be a live owner.
func onlyLeasereapReads(d Diagnosis) bool {
	openers, _ := d.Answer(lifecycle.HasOpen)
	isOther := func(p process.Details) bool { return p.Name != process.Inspect(os.Getpid()).Name }
	return len(openers.Processes) > 0 && !slices.ContainsFunc(openers.Processes, isOther)
}

// diagnoseCurrent reads the record again after it has gathered. An owner that has removed or
// replaced its record since our read, and then exited, has left nothing stale.
func (r *Record) diagnoseCurrent(depth depth, passes passes) (Diagnosis, error) {
	for tries := 1; ; tries++ {
		d := r.diagnose(depth, passes)
		if d.Verdict().State == leases.Alive && d.Next != lifecycle.Kill {
			return d, nil
		}
		switch err := r.reread(); {
		case errors.Is(err, fs.ErrNotExist):
			return d, r.missing()
		case err != nil, r.entry.Sum == d.Sum:
			return d, nil
		case tries == 3:
			d.Rewritten = true
			return lifecycle.Diagnose(d.Case), nil
		}
		passes = newPasses()
	}
}

func (r *Record) diagnose(depth depth, passes passes) Diagnosis {
	e, records := r.entry, r.terms.Store
	c := lifecycle.Case{Entry: e, Source: r.terms.Source, Certainty: r.certainty, Policy: r.terms.Policy}
	c.Path, c.Row = r.terms.Locate(e.Name)
	survey := r.folder.Survey(&e, r.site(), records.Lock(e))
	if depth == always {
		c.Facts = evidence.Completely(e.Record, survey, passes.containers)
	} else {
		c.Facts = evidence.Once(e.Record, survey, passes.containers)
	}
	check := sync.OnceValue(func() error { return records.Check(e) })
	c.Watcher = lifecycle.Predict(e, c.Facts, check, c.Policy, time.Now())
	if depth == whenUnknown && c.Verdict().State != leases.Unknown {
		return Diagnosis{Case: c}
	}
	r.gather(&c, passes.openFiles(), check)
	return lifecycle.Diagnose(c)
}
