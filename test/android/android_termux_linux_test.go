//go:build rig

package android

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
	"github.com/leasereap/leasereap/test/internal/suite"
)

// termux is an installation of Termux in the CLI's home, with leasereap in its bin.
type termux struct {
	*rig.CLI
	t *testing.T
	// play is set for Google Play's Termux, where only the linker can start the app's files.
	play bool
	// start is the command line that a shell would make of a path in the home.
	start func(path string) []string
}

// linkerScript stands for Android's linker, and gets the arguments LINKER NAME PATH ARG...
// from binfmt_misc. glibc's loader would drop NAME and Android's does not, so it gets
// PATH twice. A program of this machine's runs from a mount that allows it.
const linkerScript = `#!/bin/bash
linker=$1 name=$2 path=$3
shift 3
case $path in
*/leasereap) exec %[1]s/qemu "$linker" --argv0 "$name" "$path" "$path" "$@" ;;
/*) exec -a "$path" %[2]s/"${path#%[3]s/}" "$@" ;;
esac
echo "linker64: expected an absolute path: $path" >&2
exit 1
`

// eachTermux runs the test in a Termux that may execute its files, and in one that may not.
func eachTermux(t *testing.T, test func(*testing.T, termux)) {
	t.Helper()
	t.Parallel()
	for name, play := range map[string]bool{"direct": false, "linker": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withArm64(t, func() { test(t, installTermux(t, play)) })
		})
	}
}

func installTermux(t *testing.T, play bool) termux {
	t.Helper()
	rig.Need(t, "bash", "dash", "env")
	x := termux{CLI: androidCLI(t), t: t, play: play}
	for name, from := range map[string]string{"leasereap": rig.Binary(t), "sh": "/bin/dash", "env": "/usr/bin/env"} {
		x.copy("usr/bin/"+name, from)
	}
	// Debian has no such program, so it is found only in the prefix.
	suite.PutLink(t, x.Path("usr/bin/termux-sh"), "sh")
	// Debian's come first, as this env has no library that would start Termux's.
	x.Env = append(x.Env, "PREFIX="+x.Path("usr"), "PATH=/usr/bin:"+x.Path("usr/bin"))
	x.start = func(path string) []string { return []string{x.Path(path)} }
	if play {
		linker := x.forbidExec()
		x.start = func(path string) []string { return []string{linker, x.Path(path)} }
	}
	x.Program = x.start("usr/bin/leasereap")
	return x
}

// forbidExec has execve refuse all that is in the home, and returns the linker's path.
func (x termux) forbidExec() string {
	t, root, executable := x.t, androidRoot(x.t), rig.TempDir(x.t)
	for _, dir := range []string{executable, x.Home} {
		rig.Must(t, syscall.Mount(x.Home, dir, "", syscall.MS_BIND, ""))
		t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	}
	rig.Must(t, syscall.Mount("", x.Home, "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_NOEXEC, ""))

	linker := filepath.Join(root, "system/bin/linker64")
	content, err := os.ReadFile(linker)
	rig.Must(t, err)
	var magic strings.Builder
	for _, b := range content[:64] { // the ELF header, which has the entry point
		fmt.Fprintf(&magic, `\x%02x`, b)
	}
	script := suite.Put(t, filepath.Join(rig.TempDir(t), "linker"), fmt.Sprintf(linkerScript, root, executable, x.Home))
	rig.Must(t, os.Chmod(script, 0o755))
	rig.Must(t, os.WriteFile(binfmtDir+"/register", []byte(":linker:M::"+magic.String()+"::"+script+":P"), 0))

	x.Program = x.start("usr/bin/leasereap")
	suite.WantText(t, x.Run("version").Exits(1).Stderr, "permission denied")
	return linker
}

// executable writes a file of the app's.
func (x termux) executable(path, content string) string {
	x.t.Helper()
	path = suite.Put(x.t, x.Path(path), content)
	rig.Must(x.t, os.Chmod(path, 0o700))
	x.Sandbox.Give(x.t, x.Home)
	return path
}

func (x termux) copy(path, from string) string {
	x.t.Helper()
	content, err := os.ReadFile(from)
	rig.Must(x.t, err)
	return x.executable(path, string(content))
}

func TestAndroidTermuxFindsItself(t *testing.T) {
	eachTermux(t, func(t *testing.T, x termux) {
		mainJob(t, x.CLI)
		appHoldOutlivesItsWrapper(t, x.CLI)
		suite.WantText(t, x.Run().Exits(0).Stdout, "When something is blocked")
		suite.WantText(t, x.Run("doctor").Exits(0).Stdout, "(median of")
		suite.WantText(t, x.Run("service", "print").Exits(0).Stdout, "exec '"+x.Path("usr/bin/leasereap")+"' 'watch'")
	})
}

// With cgo, as Termux's own Go builds it, the C library has dropped the linker's name.
// glibc's loader does the same.
func TestAndroidLinkerWithItsNameDropped(t *testing.T) {
	t.Parallel()
	cli := androidCLI(t)
	cli.Program = slices.Insert(cli.Program, 1, filepath.Join(androidRoot(t), "system/bin/linker64"))
	suite.WantText(t, cli.Run("service", "print").Exits(0).Stdout, "exec '"+rig.Binary(t)+"' 'watch'")
}

func TestAndroidTermuxStartsScripts(t *testing.T) {
	eachTermux(t, func(t *testing.T, x termux) {
		// It prints the shell that runs it, which has to be Termux's and not Debian's.
		const body = `shell=$(readlink /proc/$$/exe); echo "${shell##*/} $1"; exit 7`
		script := func(name, line string) []string { return []string{x.executable(name, line+"\n"+body), "a b"} }
		dir, lease := appLeasePath(t, x.CLI)
		x.executable("relative", "#!usr/bin/sh\n"+body)
		for i, c := range []struct {
			command []string
			shell   string
		}{
			{script("sh", "#!/bin/sh"), "sh"},
			{script("none", ""), "sh"},
			{[]string{"/bin/termux-sh", "-c", body, "sh", "a b"}, "sh"},
			{script("argument", "#! /usr/bin/termux-sh\t-u "), "sh"},
			{script("nested", "#!"+x.executable("outer", "#!/bin/sh\nshift\n"+body)), "sh"},
			{[]string{"./relative", "a b"}, "sh"},
			{script("bash", "#!/bin/bash"), "bash"}, // this Termux has none
		} {
			wrappers := [][]string{{"run", "--events=events", dir.Path, "--"}, {"hold", lease, "--"}}
			if i > 2 { // emulation is slow, and the two differ no further
				wrappers = wrappers[:1]
			}
			for _, wrapper := range wrappers {
				suite.WantOutput(t, x.Run(append(wrapper, c.command...)...).Exits(7), c.shell+" a b\n", "")
			}
		}

		// env prints the variable with which a program of Termux's finds itself.
		env, want := x.executable("env", "#!/usr/bin/env -S printenv TERMUX_EXEC__PROC_SELF_EXE\n"), ""
		x.Env = append(x.Env, "TERMUX_EXEC__PROC_SELF_EXE=stale")
		if x.play {
			want = x.Path("usr/bin/env") + "\n"
		}
		suite.WantOutput(t, x.Run("hold", lease, "--", env), want, "")

		x.Run("hold", lease, "--", x.executable("missing", "#!/bin/missing\n")).Exits(127)
		x.Run("run", dir.Path, "--", x.executable("loop", "#!./loop\n")).Exits(126)
		rig.Must(t, os.Chmod(x.copy("plain", "/bin/dash"), 0o600))
		x.Run("run", dir.Path, "--", x.executable("denied", "#!./plain\n")).Exits(126)
		dir.HoldsOnly()
	})
}

func TestAndroidTermuxRunsHooksAndSv(t *testing.T) {
	eachTermux(t, func(t *testing.T, x termux) {
		// Debian has an env too, so Termux's leaves a mark.
		x.executable("usr/bin/env", "#!/bin/termux-sh\necho env >>calls; exec /usr/bin/env \"$@\"")
		hook := x.executable("hook", "#!/usr/bin/env sh\ncat >>calls")
		dir := rig.NewFolder(t)
		dir.Take("session", rig.DeadOwner(t))
		suite.Configure(t, x.CLI, suite.Source("prime-agent", dir.Path, suite.HookOf([]string{hook}, "")))
		x.Sandbox.Give(t, dir.Path)
		x.Sandbox.Give(t, x.Home)
		want := "env\n" + x.Sweep().Exits(0).Stdout + "sv\n"

		x.Env = append(x.Env, "PATH="+x.Path("usr/bin"))
		x.Run("service", "install").Exits(0)
		suite.Put(t, x.Path("usr/var/service/leasereap/supervise/ok"), "")
		x.executable("usr/bin/sv", "#!/bin/termux-sh\necho sv >>calls")
		x.Run("service", "uninstall").Exits(0)
		if got, _ := os.ReadFile(x.Path("calls")); string(got) != want || !strings.Contains(want, rig.Reclaimed) {
			t.Errorf("got %q, want %q with a reclaim in it", got, want)
		}
	})
}

// Android limits the number of processes, so docs/internals/platforms.md gives these.
func TestAndroidTermuxProcessesOfAWrapper(t *testing.T) {
	eachTermux(t, func(t *testing.T, x termux) {
		dir, lease := appLeasePath(t, x.CLI)
		for _, wrapper := range [][]string{{"hold", lease}, {"run", dir.Path}} {
			job := x.Start(suite.Around(wrapper, "pid", "stay")...)
			command, others := job.Line(), []string{}
			lists, _ := filepath.Glob("/proc/" + strconv.Itoa(job.Pid) + "/task/*/children")
			for _, list := range lists {
				children, _ := os.ReadFile(list)
				for pid := range strings.FieldsSeq(string(children)) {
					if program, _ := os.Readlink("/proc/" + pid + "/exe"); pid != command {
						others = append(others, filepath.Base(program))
					}
				}
			}
			if !slices.Equal(others, []string{"sh"}) {
				t.Errorf("beside its command, %s has the children %q, want Termux's shell", wrapper[0], others)
			}
			job.End().Exits(0)
		}
	})
}

// A hook's shell exits at once, so a lease in its name would be freed under the agent.
func TestAndroidAcquireLooksPastAShellThatTheLinkerStarted(t *testing.T) {
	t.Parallel()
	rig.Need(t, "dash")
	x := termux{CLI: androidCLI(t), t: t}
	// To /proc, this is the shell of Google Play's Termux: `linker64 PREFIX/bin/sh ARG...`.
	shell := []string{x.copy("linker64", "/bin/dash"), x.executable("usr/bin/sh", `"$@"; exit $?`)}
	_, lease := appLeasePath(t, x.CLI)
	agent := suite.StartAgent(t, x.CLI, slices.Concat(shell, x.Program, []string{"acquire", lease})...)
	suite.WantClaim(t, lease, agent.Pid)
}
