package watcher

import (
	"github.com/leasereap/leasereap/watcher/internal/kqueue"
	"github.com/leasereap/leasereap/watcher/process"
)

var mechanisms = []mechanism{{"kqueue", newKqueue}, poll}

func newKqueue(exits chan<- process.Exit, _ Options) (process.Backend, error) {
	kernel, err := kqueue.Open()
	if err != nil {
		return nil, err
	}
	return kqueue.New(exits, kernel), nil
}
