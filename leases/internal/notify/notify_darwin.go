package notify

import "errors"

// Notifier has no watches here.
type Notifier struct{}

// New returns a Notifier.
func New(func(error)) *Notifier { return &Notifier{} }

// Watch always fails.
func (*Notifier) Watch(string, Interest, string, Handler) (cancel func(), err error) {
	return nil, errors.ErrUnsupported
}

// Flush has nothing to do.
func (*Notifier) Flush() {}

// Close has nothing to do.
func (*Notifier) Close() {}

// Prefer does nothing, as there is no limit on watches to share here.
func (*Notifier) Prefer(string) (done func()) { return func() {} }

// Behind is false, as no watch waits for room here.
func (*Notifier) Behind() bool { return false }
