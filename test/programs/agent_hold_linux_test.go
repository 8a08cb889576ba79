//go:build rig

package programs

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// fakeModel stands in for Claude Code's server on loopback. It asks once for the Bash tool with
// this input, unless that is "". After that it never answers, which keeps a session at work.
// heard reports whether a request had the text in it.
func fakeModel(t *testing.T, bashInput string) (url string, heard func(text string) bool) {
	t.Helper()
	var mu sync.Mutex
	var bodies strings.Builder
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		bodies.Write(body)
		mu.Unlock()
		switch {
		case bashInput != "" && bytes.Contains(body, []byte(`"name":"Bash"`)) && !bytes.Contains(body, []byte(`"tool_use_id"`)):
			w.Header().Set("Content-Type", "text/event-stream")
			for _, event := range [][2]string{
				{"message_start", `,"message":{"id":"m","role":"assistant","model":"m","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`},
				{"content_block_start", `,"index":0,"content_block":{"type":"tool_use","id":"t","name":"Bash","input":{}}`},
				{"content_block_delta", fmt.Sprintf(`,"index":0,"delta":{"type":"input_json_delta","partial_json":%q}`, bashInput)},
				{"content_block_stop", `,"index":0`},
				{"message_delta", `,"delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":1}`},
				{"message_stop", ""},
			} {
				fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", event[0], event[1])
			}
		case r.Method == http.MethodPost:
			<-r.Context().Done()
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL, func(text string) bool {
		mu.Lock()
		defer mu.Unlock()
		return strings.Contains(bodies.String(), text)
	}
}

func TestAgentClaudeCodeHookStopsASecondSession(t *testing.T) {
	recipe, err := os.ReadFile("../../docs/recipes/claude-code-settings.json")
	rig.Must(t, err)
	onWorkstation(t, realProgram{files: map[string]string{".claude/settings.json": string(recipe)}}, func(ws *workstation) {
		url, heard := fakeModel(t, "")
		t.Setenv("PATH", os.Getenv("PATH")+":/tmp") // where leasereap is
		ws.cli.Env = append(ws.cli.Env, "ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY=none")
		session := func(prompt string) *rig.Job { return ws.shell().Start("exec claude -p " + prompt + " </dev/null") }
		admitted := func(prompt string) *rig.Job {
			job := session(prompt)
			rig.EventuallyAfter(t, slowStart, prompt+" to reach the model", func() bool { return heard(prompt) })
			return job
		}

		first := admitted("first-prompt")
		second := session("second-prompt").Wait()
		suite.WantText(t, second.Stdout+second.Stderr, "Claude Code session", fmt.Sprint("pid ", first.Pid))
		if heard("second-prompt") {
			t.Error("the second session got through")
		}
		suite.WantText(t, ws.cli.Status().Stdout, "Claude Code session") // The end of the second has not released it.
		first.Kill()
		admitted("third-prompt")
		ws.crash()
	})
}

func TestAgentHoldOutlivesAKilledNpm(t *testing.T) {
	files := map[string]string{
		"package.json": `{"scripts":{"start":"node worker.js"}}`,
		"worker.js":    `require("fs").writeFileSync("worker", process.pid + "\n"); setInterval(() => {}, 1000)`,
	}
	onWorkstation(t, realProgram{files: files}, func(ws *workstation) {
		job := ws.cli.Start("hold", "--name", "job", "--", "sh", "-c", "echo $$; exec npm start")
		var npm int
		_, err := fmt.Sscan(job.Line(), &npm)
		rig.Must(t, err)
		rig.Eventually(t, "the worker", func() bool { return pidInFile(inProject("worker")) != 0 })
		worker := pidInFile(inProject("worker"))
		rig.Must(t, unix.Kill(npm, unix.SIGKILL))
		job.Wait().EndsBy(unix.SIGKILL)
		for range 5 {
			suite.WantText(t, ws.cli.Run("hold", "--name", "job", "--", "true").Exits(suite.ExitBusy).Stderr, "its parent is gone")
		}
		suite.WantText(t, ws.cli.Run("explain", "--name", "job").Stdout, "node worker.js", fmt.Sprint(" ", worker, "\n"))
		rig.Must(t, unix.Kill(worker, unix.SIGKILL))
		ws.cli.Run("hold", "--wait", "20s", "--name", "job", "--", "true").Exits(0)
	})
}
