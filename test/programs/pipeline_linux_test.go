//go:build rig

package programs

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// The recipe runs unchanged, as a user who reads the event file through its group.
func TestPipelineOpenTelemetryCollector(t *testing.T) {
	collector, err := os.ReadFile("../../.cache/collector/otelcol")
	if err != nil {
		rig.Lacking(t, "the collector, which test/rigs/collector/build.sh builds")
	}
	rig.Isolate(t, func() {
		const file, storage, reclaims = "/var/log/leasereap/events.jsonl", "/var/lib/otelcol/file_storage", 300
		recipe, err := os.ReadFile("../../docs/recipes/otel-collector.yaml")
		rig.Must(t, err)
		cli := privateMachine(t)
		rig.Must(t, os.WriteFile("/tmp/otelcol", collector, 0o755))
		rig.Must(t, os.WriteFile("/tmp/otelcol.yaml", recipe, 0o644))
		rig.Mount(t, "tmpfs", "/var/log", "tmpfs", 0, "")
		rig.Mount(t, "tmpfs", "/var/lib", "tmpfs", 0, "")
		rig.Must(t, os.MkdirAll(storage, 0o755))
		rig.Must(t, os.Chown(storage, rig.User, rig.User))

		dir := rig.NewFolder(t)
		dir.Publish("torn", []byte("{")).Backdate(time.Now().Add(-time.Hour))
		sidecar := cli.Start("watch", "--pid-space", "shared", "--events", file, "--events-group", fmt.Sprint(rig.User),
			"--events-max-size", "16K", "--events-keep", "100", dir.Path)
		cmd := exec.Command("/tmp/otelcol", "--config", "file:/tmp/otelcol.yaml")
		cmd.Env, cmd.Dir = []string{"HOME=" + storage}, storage
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: rig.User, Gid: rig.User}}
		shipper := rig.StartJob(t, cmd)
		await := func(action string, n int) {
			rig.Eventually(t, fmt.Sprintf("the collector to pass on %d of %s", n, action), func() bool {
				return strings.Count(shipper.Stdout(), `-> event: Map({"action":"`+action) >= n
			})
		}
		await(rig.Started, 1)
		owner := rig.StartOwner(t)
		suite.TakeMany(dir, reclaims, owner.Identity)
		owner.Kill() // one burst, with many rotations between two looks of the collector
		await(rig.Reclaimed, reclaims)
		rig.Must(t, sidecar.Signal(syscall.SIGTERM))
		sidecar.Wait().Exits(0)
		await(rig.Stopped, 1)

		events := readRotated(t, file)
		if events.Count(rig.Reclaimed, "") != reclaims || events.Count(rig.Unknown, "") != 1 {
			t.Errorf("want %d reclaims and one warning among the %d events", reclaims, len(events))
		}
		records := strings.Split(shipper.Stdout(), "\nLogRecord #")
		for _, e := range events {
			found := ""
			for _, record := range records {
				if strings.Contains(record, e.Event.ID) {
					found = record
				}
			}
			severity := map[string]string{"info": "Info(9)", "warn": "Warn(13)"}[e.Log.Level]
			suite.WantText(t, found, "\nTimestamp: "+e.Timestamp.UTC().String()+"\n", "\nSeverityNumber: "+severity+"\n")
		}
	})
}

func TestPipelineAlertRules(t *testing.T) {
	rig.Need(t, "promtool")
	promtool(t, "", "test", "rules", "../testdata/prometheus-alerts.test.yaml")
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.Command("promtool", args...)
	cmd.Env, cmd.Stdin = []string{"HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir()}, strings.NewReader(stdin)
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, said)
	}
}

func TestPipelinePrometheus(t *testing.T) {
	rig.Need(t, "prometheus", "promtool", "curl")
	rig.Isolate(t, func() {
		rules, err := os.ReadFile("../../docs/recipes/prometheus-alerts.yaml")
		rig.Must(t, err)
		cli := privateMachine(t)
		raiseLoopback(t)
		// Only this thread's children are in the network namespace.
		get := func(address string) string {
			curl := exec.Command("curl", "-sf", "http://127.0.0.1:"+address)
			curl.Env = []string{"HOME=" + cli.Home}
			page, _ := curl.Output() // it may not be listening yet
			return string(page)
		}
		await := func(query string, atLeast float64) {
			rig.Eventually(t, fmt.Sprint(query, " to reach ", atLeast), func() bool {
				var answer struct {
					Data struct {
						Result []struct{ Value [2]json.Number }
					}
				}
				if json.Unmarshal([]byte(get("9090/api/v1/query?query="+url.QueryEscape(query))), &answer) != nil || len(answer.Data.Result) == 0 {
					return false
				}
				value, err := strconv.ParseFloat(answer.Data.Result[0].Value[1].String(), 64)
				return err == nil && value >= atLeast
			})
		}
		dir, owner := rig.NewFolder(t), rig.StartOwner(t)
		suite.TakeMany(dir, 20, owner.Identity)
		w := cli.Watch("--metrics", "9464", dir.Path)
		config := suite.Put(t, cli.Path("prometheus.yaml"), fmt.Sprintf(`
global: {scrape_interval: 500ms, scrape_timeout: 500ms, evaluation_interval: 500ms}
rule_files: [%s]
scrape_configs: [{job_name: leasereap, static_configs: [{targets: ["127.0.0.1:9464"]}]}]
`, suite.Put(t, cli.Path("rules.yaml"), string(rules))))
		startProgram(t, cli, "prometheus", "--config.file", config, "--storage.tsdb.path", filepath.Join(cli.Home, "data"),
			"--web.listen-address", "127.0.0.1:9090", "--log.level", "error")

		await(`leasereap_build_info{goversion=~"go.+", version!=""}`, 1)
		owner.Kill()
		await("sum(increase(leasereap_reclaims_total[5m]))", 20)
		suite.Configure(t, cli, "nonsense = 1")
		w.Reload()
		await(`ALERTS{alertname="LeasereapReloadFailed"}`, 1)

		page := get("9464/metrics")
		promtool(t, page, "check", "metrics")
		for word := range strings.FieldsFuncSeq(string(rules), func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') }) {
			if strings.HasPrefix(word, "leasereap_") {
				suite.WantText(t, page, "# HELP "+word+" ")
			}
		}
	})
}
