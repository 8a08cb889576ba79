package hold

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/leasereap/leasereap/leases/internal/dirfd"
	"github.com/leasereap/leasereap/leases/internal/notify"
)

// lossWatch finds out when a lease's path no longer leads to its record. It goes by
// the path, as a contender does, so a folder that is moved away counts too.
type lossWatch struct {
	record, token string
	lost, stopped chan struct{}
	report        func()

	begin   sync.Once
	running sync.WaitGroup
}

func newLossWatch(s *leaseSlot, d *draft) *lossWatch {
	w := &lossWatch{record: filepath.Join(s.absolute, s.format.Record), token: d.Token, lost: make(chan struct{}), stopped: make(chan struct{})}
	w.report = sync.OnceFunc(func() { close(w.lost) })
	return w
}

func (w *lossWatch) start() <-chan struct{} {
	w.begin.Do(func() { w.running.Go(w.run) })
	return w.lost
}

func (w *lossWatch) stop() {
	w.begin.Do(func() {})
	close(w.stopped)
	w.running.Wait()
}

func (w *lossWatch) run() {
	lease, changed := filepath.Dir(w.record), make(chan struct{}, 1)
	notifier := notify.New(func(error) {})
	defer notifier.Close()
	_, _ = notifier.Watch(filepath.Dir(lease), notify.Contents, "", func(notify.Event) { // if it fails, polling remains
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	for poll := time.Tick(time.Second); !w.isLost(); {
		select {
		case <-changed:
		case <-poll:
		case <-w.stopped:
			return
		}
	}
	w.report()
}

// isLost reports whether the record is gone or replaced. An error that may be temporary
// does not count as a loss.
func (w *lossWatch) isLost() bool {
	content, err := w.read()
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, dirfd.ErrKind)
	}
	return !bytes.Contains(content, []byte(w.token))
}

// read avoids os.ReadFile, which on Windows keeps others from renaming or deleting the file.
func (w *lossWatch) read() ([]byte, error) {
	dir, err := dirfd.Open(filepath.Dir(w.record))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	file, err := dir.Open(filepath.Base(w.record), dirfd.Read)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Content()
}
