//go:build rig

package release

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// recordingSystemctl stands for a system manager, and for that of user 1000, whose
// unit runs a binary of their own. It prints each call that would change something.
const recordingSystemctl = `#!/bin/sh
case $* in
list-units*) echo 'user@1000.service loaded active running User Manager' ;;
--system\ show*) echo FragmentPath=/usr/lib/systemd/system/leasereap.service ;;
--user*show*) echo 'ExecStart={ path=/home/user/go/bin/leasereap ; }' ;;
*) echo "$*" ;;
esac
`

// make test-guest has the scripts act on a real systemd. This has their other cases.
func TestPackageScripts(t *testing.T) {
	rig.Isolate(t, func() {
		dir := rig.TempDir(t)
		toolOutput(t, dir, "dpkg-deb", "--control", distFile(t, "*_amd64.deb"), "deb")
		for _, script := range []string{"POSTIN", "PREUN", "POSTUN"} {
			suite.Put(t, dir+"/rpm/"+script, toolOutput(t, dir, "rpm", "--dbpath", dir, "-qp", "--queryformat", "%{"+script+"}", distFile(t, "*.x86_64.rpm")))
		}
		putScript := func(path, text string) {
			suite.Put(t, path, text)
			rig.Must(t, os.Chmod(path, 0o755))
		}
		putScript(dir+"/bin/systemctl", recordingSystemctl)
		rig.Mount(t, "tmpfs", "/run", "tmpfs", 0, "")
		rig.Mount(t, "tmpfs", "/usr/sbin", "tmpfs", 0, "")

		const reload = "daemon-reload --system\ndaemon-reload --user --machine 1000@.host\n"
		const restart, stop = "--system try-restart leasereap.service\n", "--system stop leasereap.service\n"
		calls := map[string]string{
			"deb/postinst configure": reload, "rpm/POSTIN 1": reload,
			"deb/postinst configure 1.0": reload + restart, "rpm/POSTIN 2": reload + restart,
			"deb/prerm upgrade 2.0": "", "rpm/PREUN 1": "",
			"deb/postrm upgrade 2.0": "", "rpm/POSTUN 1": "",
			"deb/prerm remove": stop, "rpm/PREUN 0": stop,
			"deb/postrm remove": reload, "rpm/POSTUN 0": reload,
		}
		check := func(when, dpkgRoot string, leftOut ...string) {
			for line, want := range calls {
				for _, call := range leftOut {
					want = strings.ReplaceAll(want, call, "")
				}
				env := []string{"PATH=" + dir + "/bin:/usr/bin:/bin", "DPKG_ROOT=" + dpkgRoot, "sh"}
				if got := toolOutput(t, dir, "env", slices.Concat(env, strings.Fields(line))...); got != want {
					t.Errorf("%s, %s called %q, want %q", when, line, got, want)
				}
			}
		}
		check("with no systemd", "", reload, restart, stop)
		rig.Must(t, os.MkdirAll("/run/systemd/system", 0o755))
		check("with systemd", "")
		check("with DPKG_ROOT", dir, reload, restart, stop)
		putScript("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n")
		check("with a policy", "", restart, stop)
	})
}
