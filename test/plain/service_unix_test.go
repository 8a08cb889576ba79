//go:build unix

package plain

import (
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

func TestServiceSystemdQuoting(t *testing.T) {
	cli := suite.ServiceCLI(t)
	suite.WantText(t, suite.AwkwardService(cli, "systemd", "/opt/a $b/leasereap"),
		`ExecStart="/opt/a $b/leasereap" watch --events=e "a b\\" "it's \"so\"" $$HOME 50%%n ";" <a&b> `+"`id` é\n",
		`Environment="HERMES_HOME=/it's <50%%> \"$so\""`+"\n", "WorkingDirectory="+cli.Home+"/\n", "WantedBy=default.target")
	system := suite.AwkwardService(cli, "systemd", "/usr/bin/leasereap", "--system")
	suite.WantText(t, system, "HOME=%h\n", "XDG_CONFIG_HOME=/etc\n", "WantedBy=multi-user.target")
	if strings.Contains(system, "HERMES_HOME") {
		t.Error("the system's unit took a variable of the user's")
	}
}

func TestServiceLaunchdQuoting(t *testing.T) {
	var plist struct {
		Args []string `xml:"dict>array>string"`
		Env  []string `xml:"dict>dict>string"`
	}
	rig.Must(t, xml.Unmarshal([]byte(suite.AwkwardService(suite.ServiceCLI(t), "launchd", "/a&b")), &plist))
	if !slices.Equal(plist.Args, append([]string{"/a&b", "watch", "--events=e"}, suite.AwkwardArgs...)) || !slices.Contains(plist.Env, `/it's <50%> "$so"`) {
		t.Errorf("got %q", plist)
	}
}

func TestServiceWindowsQuoting(t *testing.T) {
	type task struct {
		User     string `xml:"Principals>Principal>UserId"`
		Command  string `xml:"Actions>Exec>Command"`
		Args     string `xml:"Actions>Exec>Arguments"`
		Priority int    `xml:"Settings>Priority"`
	}
	var got task
	cli := suite.ServiceCLI(t)
	rig.Must(t, xml.Unmarshal([]byte(suite.AwkwardService(cli, "windows", `C:\R & D\leasereap.exe`)), &got))
	want := task{"o'<&>", `"C:\R & D\leasereap.exe"`, "watch --detach-console " + cli.Path("localappdata/leasereap/leasereap.log") +
		` --events=e "a b\\" "it's \"so\"" $HOME 50%n ; <a&b> ` + "`id` é", 4}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestServiceTermuxQuoting(t *testing.T) {
	cli := suite.ServiceCLI(t)
	program := suite.Put(t, cli.Path("it's here"), "#!/bin/sh\nprintf '%s\\n' \"$PWD\" \"$HERMES_HOME\" \"$@\"\n")
	rig.Must(t, os.Chmod(program, 0o755))
	script := suite.Put(t, cli.Path("run"), suite.AwkwardService(cli, "termux", program))
	rig.Must(t, exec.Command("sh", "-n", script).Run())
	got, err := exec.Command("sh", script).CombinedOutput()
	want := append([]string{cli.Home, `/it's <50%> "$so"`, "watch", "--events=e"}, suite.AwkwardArgs...)
	if err != nil || string(got) != strings.Join(want, "\n")+"\n" {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestServiceRefusesBadInput(t *testing.T) {
	cli := suite.ServiceCLI(t)
	for cause, args := range map[string][]string{
		"control characters": {"--", "a\nUser=root"},
		"UTF-8":              {"--", "\xff"},
		"unknown flag":       {"--", "--nope"},
		"go after --":        {"--metrics", "9464"},
		"HOST:PORT":          {"--", "--metrics", "nope"},
		"absolute path":      {"--program", "bin/leasereap"},
		"a quote":            {"--manager", "systemd", "--program", "/it's"},
		"expected systemd":   {"--manager", "upstart"},
		"systemd alone":      {"--manager", "launchd", "--system"},
	} {
		suite.WantText(t, cli.Run(append([]string{"service", "print"}, args...)...).Exits(2).Stderr, cause)
	}
}

func TestServiceThatCouldNotStartIsNotInstalled(t *testing.T) {
	cli := suite.ServiceCLI(t)
	for cause, arg := range map[string]string{"does not exist on this OS": "--backend=nope", "at least 1": "--events-keep=0", "nope": "--config=nope", "primeagent": "primeagent", "is a folder": "--events=."} {
		suite.WantText(t, cli.Run("service", "install", "--", arg).Exits(2).Stderr, cause)
	}
	if rig.Exists(cli.Path("calls")) {
		t.Error("the manager was called")
	}
}

func TestServiceGetsTheVariablesOfTheConfig(t *testing.T) {
	cli := suite.ServiceCLI(t)
	cli.Env = append(cli.Env, "APP_RUN=/run/app", "PASSWORD="+rig.Secret)
	suite.Configure(t, cli, suite.Source("pidfile", "${APP_RUN}/pids", "hook = { command = ['sh', '-c', 'login ${PASSWORD}'] }"))
	suite.WantText(t, cli.Run("service", "print", "--manager", "systemd").Exits(0).Stdout, "Environment=APP_RUN=/run/app\n")
}

func TestServiceInstallAndUninstall(t *testing.T) {
	const (
		reload = "systemctl --user daemon-reload\n"
		end    = "schtasks /End /TN leasereap\n"
	)
	domain := fmt.Sprint("gui/", os.Getuid())
	bootout := "launchctl bootout " + domain + " FILE\nlaunchctl print " + domain + "/leasereap\n"
	for _, c := range []struct{ manager, file, opening, start, replace, stop string }{
		{
			"systemd", "xdg_config_home/systemd/user/leasereap.service", "[Unit]",
			reload + "systemctl --user enable leasereap.service\nsystemctl --user restart leasereap.service\n", "",
			"systemctl --user disable --now leasereap.service\n" + reload,
		},
		{"launchd", "Library/LaunchAgents/leasereap.plist", "<?xml", "launchctl bootstrap " + domain + " FILE\n", bootout, bootout},
		{"termux", "usr/var/service/leasereap/run", "#!", "", "sv exit DIR\n", ""}, // no runsv has started, so there is none to stop
		{
			"windows", "localappdata/leasereap/task.xml", "\xff\xfe<\x00T\x00",
			"schtasks /Create /F /TN leasereap /XML FILE\nschtasks /Run /TN leasereap\n", end, end + "schtasks /Delete /F /TN leasereap\n",
		},
	} {
		t.Run(c.manager, func(t *testing.T) {
			cli := suite.ServiceCLI(t)
			file := cli.Path(c.file)
			step := func(wantCalls, verb string, flags ...string) {
				t.Helper()
				log := suite.Put(t, cli.Path("calls"), "")
				cli.Run(append([]string{"service", verb, "--manager", c.manager}, flags...)...).Exits(0)
				calls, err := os.ReadFile(log)
				rig.Must(t, err)
				if got := strings.NewReplacer(file, "FILE", filepath.Dir(file), "DIR").Replace(string(calls)); got != wantCalls {
					t.Errorf("%s %s called %q, want %q", verb, flags, got, wantCalls)
				}
				if text, _ := os.ReadFile(file); strings.HasPrefix(string(text), c.opening) != (verb == "install") {
					t.Errorf("after %s, the file holds %q", verb, text)
				}
			}
			step("", "install", "--files-only")
			step("", "uninstall", "--files-only")
			step(c.start, "install")
			step(c.replace+c.start, "install")
			step(c.stop, "uninstall")
			step("", "uninstall")
		})
	}
}

func TestServiceOfAUserGetsTheirPath(t *testing.T) {
	cli := suite.ServiceCLI(t)
	cli.Env = append(cli.Env, "PATH=/opt/homebrew/bin:.::node_modules/.bin:/usr/bin")
	for manager, want := range map[string]string{
		"systemd": "\nEnvironment=PATH=/opt/homebrew/bin:/usr/bin\n",
		"launchd": "<key>PATH</key>\n\t\t<string>/opt/homebrew/bin:/usr/bin</string>",
		"termux":  "\nexport PATH='/opt/homebrew/bin:/usr/bin'\n",
	} {
		suite.WantText(t, cli.Run("service", "print", "--manager", manager).Exits(0).Stdout, want)
	}
	if strings.Contains(cli.Run("service", "print", "--manager", "systemd", "--system").Exits(0).Stdout, "homebrew") {
		t.Error("the system's unit took the user's PATH")
	}
}

// slowLaunchctl keeps a job for three more looks after its bootout, and until then
// refuses a bootstrap as launchd does.
const slowLaunchctl = `#!/bin/sh
read -r state <job
case $1:$state in
bootstrap:gone) state=running ;;
bootstrap:*) exit 5 ;;
*:gone) exit 113 ;;
bootout:running) state=3 ;;
print:1) state=gone ;;
print:[23]) state=$((state - 1)) ;;
esac
echo $state >job
`

func TestServiceWaitsUntilLaunchdHasUnloadedTheJob(t *testing.T) {
	cli := suite.ServiceCLI(t)
	suite.Put(t, cli.Path("recorder"), slowLaunchctl)
	job := suite.Put(t, cli.Path("job"), "gone\n")
	for _, step := range [][2]string{{"install", "running"}, {"install", "running"}, {"uninstall", "gone"}} {
		cli.Run("service", step[0], "--manager", "launchd").Exits(0)
		if state, _ := os.ReadFile(job); string(state) != step[1]+"\n" {
			t.Fatalf("after %s, the job's state is %q", step[0], state)
		}
	}
}

func TestServiceReportsAFailingManager(t *testing.T) {
	cli := suite.ServiceCLI(t)
	cli.Env = append(cli.Env, "STATUS=5")
	for _, verb := range []string{"install", "uninstall"} {
		suite.WantText(t, cli.Run("service", verb, "--manager", "systemd").Exits(1).Stderr, "systemctl --user", "exit status 5")
	}
}

func TestUnderLaunchd(t *testing.T) {
	t.Parallel()
	cli := rig.NewCLI(t)
	cli.Env = []string{"XPC_SERVICE_NAME=leasereap"}
	suite.Configure(t, cli, "misspelt = 1")
	suite.WantText(t, cli.Run("watch").Exits(0).Stderr, "misspelt") // any other code has it started again

	suite.Configure(t, cli, `projects = ["~/Desktop/named"]`+"\n"+suite.ProjectFormats)
	for project, served := range map[string]bool{"work": true, "Documents/work": false, "Desktop/named": true} {
		suite.AgentIn(t, cli, project, rig.StartOwner(t).Identity)
		path := suite.Put(t, cli.Path(project+"/var/run/a.pid"), suite.PIDLine(rig.DeadOwner(t)))
		if got := cli.Sweep().Exits(0).Events().Count("", path) > 0; got != served {
			t.Errorf("%s is served: %v", project, got)
		}
	}
}
