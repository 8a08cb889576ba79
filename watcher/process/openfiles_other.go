//go:build !linux

package process

// SeesOpenFiles is whether OpenFiles can find anything on this OS.
const SeesOpenFiles = false

// OpenFiles is what the system shows of other processes' open files.
type OpenFiles struct{}

// ReadOpenFiles reads nothing here.
func ReadOpenFiles() *OpenFiles { return nil }

// Users returns those who have a file open.
func (*OpenFiles) Users(string, FileID) []FileUser { return nil }

// BoundTo returns those who have a socket bound to a file.
func (*OpenFiles) BoundTo(string) []int { return nil }

// Listeners gives the processes that listen on each port.
func (*OpenFiles) Listeners() map[int][]int { return nil }

func isAttached(int) bool { return false }
