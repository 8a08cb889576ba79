//go:build rig

package debian

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// These match the Compose recipe.
var (
	composeSources = []string{
		"pidfile=/var/lib/app/pids", "/var/lib/app/leases",
		"chromium=/var/lib/app/browser", "openclaw-lease=/var/lib/app/state/openclaw.sqlite",
	}
	serverRecords = []record{
		{"pidfile", "/var/lib/app/pids/server.pid"},
		{"prime-agent", "/var/lib/app/leases/session.lock"},
		{"acquire", "/var/lib/app/leases/job"},
		{"chromium", "/var/lib/app/browser/SingletonLock"},
		{"openclaw-lease", "/var/lib/app/state/openclaw.sqlite"},
	}
	// This is not leasereap's user's, so its note needs the recipe's XDG_STATE_HOME.
	workerRecords = []record{{"pidfile", "/var/lib/app/pids/worker.pid"}}
)

// recordsOf names records beside the server's, for another writer.
func recordsOf(name string) []record {
	return []record{
		{"pidfile", "/var/lib/app/pids/" + name + ".pid"},
		{"prime-agent", "/var/lib/app/leases/" + name + ".lock"},
		{"acquire", "/var/lib/app/leases/" + name},
	}
}

func importImages(t *testing.T) {
	run(t, "docker", "load", "-i", imageArchive)
	run(t, "docker", "import", "/srv/base.tar", "debian:12")
	buildImage(t, "your-app", fmt.Sprintf(`FROM debian:12
COPY --from=localhost/leasereap /leasereap /usr/local/bin/
COPY your-server /usr/local/bin/
ENV RECORDS=%q WORKER_RECORDS=%q
`, list(serverRecords), list(workerRecords)), "/payload/bin/your-server")
}

func buildImage(t *testing.T, name, dockerfile string, files ...string) {
	t.Helper()
	dir := t.TempDir()
	write(t, dir+"/Dockerfile", dockerfile)
	for _, file := range files {
		run(t, "cp", file, dir)
	}
	run(t, "docker", "build", "-t", name, dir)
}

// dockerLine undoes Docker's log format.
func dockerLine(t *testing.T, line string) string {
	var entry struct{ Log string }
	rig.Must(t, json.Unmarshal([]byte(line), &entry))
	return entry.Log
}

func dockerVolume(name, inside string) volume {
	return volume{inside, "/var/lib/docker/volumes/" + name + "/_data"}
}

// container is an app under Docker.
type container struct {
	app
	name, hostname string
}

// inspect has to follow each start.
func (c *container) inspect() {
	c.t.Helper()
	var log string
	_, err := fmt.Sscan(run(c.t, "docker", "inspect", "-f", "{{.State.Pid}} {{.Config.Hostname}} {{.LogPath}}", c.name),
		&c.pid, &c.hostname, &log)
	rig.Must(c.t, err)
	if c.output == nil || c.output.path != log {
		c.output = &output{path: log, unwrap: dockerLine}
	}
}

func (c *container) kill() {
	c.t.Helper()
	run(c.t, "docker", "kill", c.name)
	c.output.forget(c.t)
}

func (c *container) status(sources ...string) string {
	c.t.Helper()
	return run(c.t, append([]string{"docker", "exec", c.name, "leasereap", "status", "--json"}, sources...)...)
}

// startWithoutSidecar starts a container whose pid 1 owns the records.
func startWithoutSidecar(t *testing.T, name, volumeName string, records []record) *container {
	t.Helper()
	c := &container{name: name, app: app{t: t, volume: dockerVolume(volumeName, "/var/lib/app"), records: records}}
	run(t, "docker", "run", "-d", "--name", name, "--network", "none", "-v", volumeName+":"+c.inside,
		"-e", "RECORDS="+list(records), "-e", "WORKER_RECORDS=", "your-app", "your-server", "own")
	c.inspect()
	c.wantStarted()
	return c
}

// startOnHost starts an owner outside any container.
func startOnHost(t *testing.T, v volume, records []record) {
	t.Helper()
	var outside []record
	for _, r := range records {
		outside = append(outside, record{r.kind, v.onHost(r)})
	}
	cli := rig.NewCLI(t)
	cli.Program, cli.Env = []string{"/payload/bin/your-server"}, []string{"RECORDS=" + list(outside)}
	job := cli.Start("own")
	rig.Eventually(t, "the host's records", func() bool { return strings.Count(job.Stderr(), "wrote") == len(records) })
}

// service is the Compose recipe's app, in a project of its own.
type service struct {
	container
	command []string
}

func newService(t *testing.T, project string, overrides ...string) *service {
	s := &service{command: []string{"docker", "compose", "-p", project, "-f", "/payload/recipes/compose.yaml"}}
	for _, file := range append(overrides, "offline.yaml") {
		s.command = append(s.command, "-f", "/payload/"+file)
	}
	s.t, s.name, s.records = t, project+"-app-1", slices.Concat(serverRecords, workerRecords)
	s.volume = dockerVolume(project+"_state", "/var/lib/app")
	s.notes = s.outside + "/leasereap/notes"
	return s
}

func (s *service) compose(args ...string) string {
	s.t.Helper()
	return run(s.t, slices.Concat(s.command, args)...)
}

func (s *service) up() {
	s.t.Helper()
	s.compose("up", "-d")
	s.inspect()
	s.wantStarted()
	s.wantNoted()
	s.wantAlive(s.status(composeSources...))
}

func (s *service) killAndStart() {
	s.t.Helper()
	s.kill()
	run(s.t, "docker", "start", s.name)
	s.wantCleared()
}

// restart lets the sidecar stop in good order. The server dies of SIGTERM, and its owners with the container.
func (s *service) restart() {
	s.t.Helper()
	s.output.forget(s.t)
	run(s.t, "docker", "restart", s.name)
	s.wantCleared()
}

func (s *service) wantCleared() {
	s.t.Helper()
	s.inspect()
	s.wantStarted()
	s.wantFreed("container-ended")
	s.wantNoted()
}

// recreate kills the container and makes another, with a fresh root and host name.
// The sidecars of siblings may free its records first.
func (s *service) recreate(siblings ...*output) {
	s.t.Helper()
	old := s.hostname
	s.kill()
	s.compose("up", "-d", "--force-recreate")
	s.inspect()
	if s.hostname == old {
		s.t.Fatalf("the new container is also called %s", old)
	}
	s.wantStarted()
	s.wantFreed("container-ended", siblings...)
}

// composeWithSiblings has leasereap as pid 1, on a volume that others write to.
func composeWithSiblings(t *testing.T) {
	s := newService(t, "shared")
	t.Cleanup(func() { run(t, "docker", "rm", "-f", s.name, "plain-sibling", "sibling") })
	plain := startWithoutSidecar(t, "plain-sibling", "shared_state", recordsOf("plain"))
	s.up()
	startOnHost(t, s.volume, recordsOf("host"))
	othersKept := s.unchanged(t, slices.Concat(plain.records, recordsOf("host"))...)

	ownKept := s.unchanged(t, s.records...)
	for name, args := range map[string][]string{
		"a one-off container": {"app", "true"},
		"a one-off container with --pid-space shared": slices.Concat(
			[]string{"--entrypoint", "leasereap", "app", "run", "--pid-space", "shared"}, composeSources, []string{"--", "true"}),
	} {
		s.compose(append([]string{"run", "--rm"}, args...)...)
		ownKept("after " + name)
		othersKept("after " + name)
	}
	s.wantAlive(s.status(composeSources...))

	s.killOwners()
	othersKept("after the owners' exit")
	s.killAndStart()
	othersKept("after a kill and a start")
	s.restart()
	othersKept("after a restart")

	// The same image has much the same pids, so this one's also exist in the service.
	sibling := &container{name: "sibling", app: app{t: t, volume: s.volume, records: recordsOf("sibling")}}
	s.compose("run", "-d", "--name", sibling.name, "-e", "RECORDS="+list(sibling.records), "-e", "WORKER_RECORDS=", "app")
	sibling.inspect()
	sibling.wantStarted()
	siblingKept := s.unchanged(t, sibling.records...)

	s.recreate(sibling.output)
	othersKept("in a new container")
	siblingKept("in a new container")

	// The service may now refuse to start: beside the sibling, its sidecar could not tell whose a bare pid is.
	s.kill()
	run(t, "docker", "start", s.name)
	t.Logf("the server starts again beside a sibling with leasereap: %t", s.started())
	othersKept("after a kill and a start beside the sibling")
	siblingKept("after a kill and a start")
}

// composeUnderInit starts on an empty volume, and leaves the service running for the reboot.
func composeUnderInit(t *testing.T) {
	s := newService(t, "init", "init.yaml")
	s.up()
	s.killOwners()
	s.recreate()
	s.wantNoted()
}

// composeAfterReboot checks the service that Docker starts again by itself.
func composeAfterReboot(t *testing.T) {
	s := newService(t, "init", "init.yaml")
	s.output = &output{path: only(t, "/var/lib/docker/containers/*/*-json.log"), unwrap: dockerLine}
	s.output.forget(t)
	run(t, "systemctl", "start", "docker")
	s.wantStarted()
	s.wantFreed("rebooted")
}

// pidOneFromHost has to run while no other container does: any pid 1 in one could be the owner.
func pidOneFromHost(t *testing.T) {
	c := startWithoutSidecar(t, "pid-one", "pid-one", recordsOf("one")[:1])
	cli, path := rig.NewCLI(t), c.onHost(c.records[0])
	if pid := c.owners[c.records[0].path].pid; pid != 1 {
		t.Fatalf("the owner has pid %d", pid)
	}
	if row := cli.Rows("pidfile=" + path)[path]; row.Verdict != "alive" {
		t.Errorf("while the container runs, status says %+v", row)
	}
	run(t, "docker", "rm", "-f", c.name)
	if cli.Sweep("pidfile="+path).Exits(0).Events().Count(rig.Reclaimed, path) != 1 || rig.Exists(path) {
		t.Errorf("the dead container's pid file was kept: %s", cli.Explain("pidfile="+path).Stdout)
	}
}
