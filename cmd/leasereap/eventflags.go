package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/sidecar"
	"github.com/leasereap/leasereap/leases/events"
)

// eventFileFlags say where the event file is, and who may read it.
type eventFileFlags struct {
	path, mode, group string
	size              byteSize
	keep              int
}

func (f *eventFileFlags) register(flags *pflag.FlagSet) {
	f.size = 32 << 20
	flags.StringVar(&f.path, "events", "", "append the events to `FILE`")
	flags.Var(&f.size, "events-max-size", "rotate the event file at this size")
	flags.IntVar(&f.keep, "events-keep", 5, "how many rotated event files to keep")
	flags.StringVar(&f.mode, "events-mode", "", "the event file's `MODE`, in octal (default 0600, or 0640 with a group)")
	flags.StringVar(&f.group, "events-group", "", "the event file's `GROUP`, by name or id")
}

func (f *eventFileFlags) check() (file sidecar.EventFile, err error) {
	file = (sidecar.EventFile{MaxSize: int64(f.size), Keep: f.keep})
	if f.path != "-" {
		file.Path = f.path
	}
	switch {
	case f.keep < 1:
		err = errors.New("--events-keep: expected at least 1")
	case isDir(f.path):
		err = fmt.Errorf("--events: expected a file, and %s is a folder", f.path)
	case f.mode == "" && f.group == "":
	case file.Path == "":
		err = errors.New("--events-mode and --events-group need --events FILE")
	case runtime.GOOS == "windows":
		err = errors.New("--events-mode and --events-group are not for Windows, where the file takes its folder's access list")
	default:
		file.Access, err = f.access()
	}
	return file, err
}

func (f *eventFileFlags) access() (*events.FileAccess, error) {
	mode, err := strconv.ParseUint(cmp.Or(f.mode, "0640"), 8, 9)
	if err != nil || mode&0o711 != 0o600 {
		return nil, fmt.Errorf("--events-mode: expected an octal mode such as 0640, with 6 for the owner and no execute bit, got %q", f.mode)
	}
	access := &events.FileAccess{Mode: fs.FileMode(mode), GID: -1}
	if f.group == "" {
		return access, nil
	}
	id := f.group
	if group, err := user.LookupGroup(f.group); err == nil {
		id = group.Gid
	}
	gid, err := strconv.ParseUint(id, 10, 31)
	if err != nil {
		return nil, fmt.Errorf("--events-group: /etc/group has no %q; give the group's id", f.group)
	}
	access.GID = int(gid)
	if groups, _ := os.Getgroups(); os.Geteuid() != 0 && !slices.Contains(append(groups, os.Getegid()), access.GID) {
		return nil, fmt.Errorf("--events-group: you are not in the group %s, so you cannot give it a file", f.group)
	}
	return access, nil
}
