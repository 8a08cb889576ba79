package programs

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// The README's go commands are run by make test-package and by CI, and a real service by make test-guest.
func TestReadmeCommandsWork(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	rig.Must(t, err)
	cli, sh := withGit(t)
	sh.Run(newRepository + "; mkdir bin").Exits(0)
	suite.PutLink(t, cli.Path("bin/leasereap"), rig.Binary(t))
	killCommit(t, sh, "repo")
	sh.Dir, sh.Env = cli.Path("repo"), append(sh.Env, "NO_COLOR=1", "PATH="+cli.Path("bin")+":"+os.Getenv("PATH"))

	_, session, _ := strings.Cut(string(readme), "```console\n$ ")
	session, _, _ = strings.Cut(strings.ReplaceAll(session, "/home/user/site", sh.Dir), "```")
	varying := regexp.MustCompile(`\d\d:\d\d:\d\d|, \w+ old`)
	for step := range strings.SplitSeq(session, "$ ") {
		command, want, _ := strings.Cut(step, "\n")
		if cli.PidSpace != "" && command == "leasereap fix" {
			command += " --pid-space " + cli.PidSpace
		}
		term := suite.StartOnTerminal(t, sh.Command(command+"; echo ended"))
		if strings.Contains(want, "[y/N] y") {
			term.Await("[y/N] ")
			term.Press("y\n")
		}
		term.Await("ended\n")
		got, want := varying.ReplaceAllString(term.Text(), ""), varying.ReplaceAllString(want, "")+"ended\n"
		if start, _, cut := strings.Cut(want, "…"); got != want && (!cut || !strings.HasPrefix(got, start)) {
			t.Errorf("%s prints:\n%s\nThe README has:\n%s", command, got, want)
		}
	}
	install := regexp.MustCompile(`(?m)^leasereap service .*`).FindString(string(readme))
	sh.Run(install + " --files-only").Exits(0)
	suite.WantKept(t, cli.Path("xdg_config_home/systemd/user/leasereap.service"))
}
