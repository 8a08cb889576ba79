package suite

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// EntireState is a session record of entire's.
func EntireState(phase string, owner rig.Identity, host, boot string) string {
	return fmt.Sprintf(`{"session_id":"s1","phase":%q,"last_prompt":"%sprompt","owner":{"pid":%d,"start":%q,"host":%q,"boot":%q}}`,
		phase, rig.Secret, owner.PID, NativeStart(owner), host, boot)
}

// ProjectFormats are an agent that names its working folder, and a server whose pid
// file lies in a project.
const ProjectFormats = `
[format.agent]
default = true
paths = ["~/agent"]
kind = "file"
match = ["*.json"]
pid = { json = "pid" }
project = { json = "cwd" }

[format.server]
default = true
project_paths = ["var/run"]
kind = "file"
match = ["*.pid"]
pid = { line = 1 }
`

// AgentIn writes an agent's record that names a project.
func AgentIn(t *testing.T, cli *rig.CLI, project string, owner rig.Identity) string {
	t.Helper()
	cwd, err := json.Marshal(cli.Path(project))
	rig.Must(t, err)
	return Put(t, cli.Path(fmt.Sprint("agent/", owner.PID, ".json")), fmt.Sprintf(`{"pid":%d,"cwd":%s}`, owner.PID, cwd))
}

// Plant makes an entry: a directory if its name ends in "/", and a link if its
// content starts with "->".
func Plant(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if strings.HasSuffix(name, "/") {
		rig.Must(t, os.MkdirAll(path, 0o755))
		return path
	}
	if target, ok := strings.CutPrefix(content, "->"); ok {
		return PutLink(t, path, target)
	}
	return Put(t, path, content)
}
