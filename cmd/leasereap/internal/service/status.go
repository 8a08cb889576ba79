package service

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/leasereap/leasereap/cmd/leasereap/internal/config"
	"github.com/leasereap/leasereap/leases/events"
	"github.com/leasereap/leasereap/leases/records"
	"github.com/leasereap/leasereap/leases/system"
	"github.com/leasereap/leasereap/leases/wording"
	"github.com/leasereap/leasereap/watcher/process"
)

// lastEvents is how many events Status shows.
const lastEvents = 5

// Status writes whether the service runs, since when, its projects and its last events.
func (s *Service) Status(w io.Writer) (running bool) {
	row := func(label, text string) { fmt.Fprintf(w, "%-9s %s\n", label, events.Escape(text)) }
	watch, running := process.Describe(s.manager.pid())
	switch {
	case running && !watch.Started.IsZero():
		row("service", fmt.Sprintf("running as pid %d since %s (%s)", watch.PID, watch.Started.Format(time.DateTime), wording.Age(watch.Started)))
	case running:
		row("service", fmt.Sprint("running as pid ", watch.PID))
	case exists(s.manager.file):
		row("service", "installed, but not running; 'leasereap service install' starts it again")
	default:
		row("service", "not installed; 'leasereap service install' installs and starts it")
		return false
	}
	rows := func(label string, texts []string) {
		if len(texts) == 0 {
			texts = []string{"none"}
		}
		for _, text := range texts {
			row(label, text)
			label = ""
		}
	}
	if running {
		rows("projects", projectsOf(watch))
	}
	rows("events", s.lastEvents(watch))
	return running
}

// projectsOf reads the state and the config that the watch itself reads.
func projectsOf(watch process.Details) []string {
	for _, pair := range process.Environ(watch.PID) {
		if name, value, _ := strings.Cut(pair, "="); name == "HOME" || strings.HasPrefix(name, "XDG_") {
			_ = os.Setenv(name, value)
		}
	}
	projects := records.RememberedProjects()
	if c, err := config.Load(flagOf(watch, "--config")); err == nil {
		projects = append(projects, c.Projects()...)
	}
	return projects
}

// flagOf returns the path that a flag of the watch gives, or "".
func flagOf(watch process.Details, flag string) (path string) {
	for i, arg := range watch.Args {
		if value, ok := strings.CutPrefix(arg, flag+"="); ok {
			path = value
		} else if i > 0 && watch.Args[i-1] == flag {
			path = arg
		}
	}
	if path != "" && !filepath.IsAbs(path) {
		return filepath.Join(watch.Folder, path)
	}
	return path
}

func (s *Service) lastEvents(watch process.Details) (texts []string) {
	var log []byte
	if path := cmp.Or(flagOf(watch, "--events"), s.manager.events); path != "" {
		log = tail(path)
	} else {
		log = ask(s.manager.journal...)
	}
	for line := range bytes.Lines(log) {
		var e events.Event
		if json.Unmarshal(line, &e) == nil {
			texts = append(texts, e.Time.Local().Format(time.DateTime)+" "+e.Message)
		}
	}
	return texts[max(len(texts)-lastEvents, 0):]
}

func tail(path string) []byte {
	const size = 2 * lastEvents * 4096
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-size, io.SeekEnd) // it fails for a shorter file
	text, _ := io.ReadAll(io.LimitReader(file, size))
	return text
}

// ask returns a manager's answer, which is empty if the manager or the service is missing.
func ask(argv ...string) []byte {
	answer, _ := system.Adapt(exec.Command(argv[0], argv[1:]...)).Output()
	return answer
}

// numberAfter returns the number that follows a label, or 0.
func numberAfter(text []byte, label string) (n int) {
	if _, rest, found := bytes.Cut(text, []byte(label)); found {
		_, _ = fmt.Sscan(string(rest), &n)
	}
	return n
}

// runitPID asks runsv, as the pid file that it leaves may be out of date.
func runitPID(dir string) int {
	service, _, _ := bytes.Cut(ask("sv", "status", dir), []byte(";")) // its logger follows
	return numberAfter(bytes.ReplaceAll(service, []byte(")"), nil), "(pid ")
}

// taskPID finds the logon task's process, whose pid schtasks does not tell.
func taskPID(log string) int {
	for _, pid := range process.PIDs() {
		if args := process.Args(pid); slices.Contains(args, "--"+DetachFlag) && slices.Contains(args, log) {
			return pid
		}
	}
	return 0
}
