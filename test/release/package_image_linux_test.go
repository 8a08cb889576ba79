//go:build rig

package release

import (
	"encoding/json"
	"os"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// unpackImage returns a runtime bundle of one architecture of an image, which is named as skopeo names it.
func unpackImage(t *testing.T, image, arch string) string {
	t.Helper()
	dir := rig.TempDir(t)
	toolOutput(t, dir, "env", "HOME="+dir, "skopeo", "--insecure-policy", "--tmpdir", dir, "--override-arch", arch, "copy", image, "oci:layout:one")
	toolOutput(t, dir, "umoci", "unpack", "--rootless", "--image", "layout:one", "bundle")
	return dir + "/bundle"
}

func TestPackageImageFreesALease(t *testing.T) {
	rig.Need(t, "skopeo", "chroot")
	rig.Isolate(t, func() {
		bundle := unpackImage(t, "oci-archive:"+distFile(t, "*_oci.tar")+":localhost/leasereap:latest", runtime.GOARCH)
		var config struct{ Process struct{ Args []string } }
		text, err := os.ReadFile(bundle + "/config.json")
		rig.Must(t, err)
		rig.Must(t, json.Unmarshal(text, &config))
		if !slices.Equal(config.Process.Args, []string{"/leasereap"}) {
			t.Fatalf("the entrypoint is %q", config.Process.Args)
		}
		// The runtime's /proc, and a volume with the leases.
		for _, dir := range []string{"/proc", os.TempDir()} {
			rig.Must(t, os.MkdirAll(bundle+"/rootfs"+dir, 0o755))
			rig.Mount(t, dir, bundle+"/rootfs"+dir, "", unix.MS_BIND, "")
			// Or the removal of the bundle would reach into them.
			t.Cleanup(func() { rig.Must(t, unix.Unmount(bundle+"/rootfs"+dir, unix.MNT_DETACH)) })
		}
		wantInstalledWorks(t, "chroot", bundle+"/rootfs", config.Process.Args[0])
	})
}

func TestPackageImageHasEachArchitecture(t *testing.T) {
	rig.Need(t, "skopeo")
	archive := distFile(t, "*_oci.tar")
	for _, arch := range []string{"amd64", "arm64"} {
		dir := rig.TempDir(t)
		toolOutput(t, dir, "tar", "--strip-components=1", "-xf", distFile(t, "*_linux_"+arch+".tar.gz"))
		for _, image := range []string{"oci-archive:" + archive, "docker-archive:" + archive + ":localhost/leasereap:" + arch} {
			toolOutput(t, dir, "cmp", "leasereap", unpackImage(t, image, arch)+"/rootfs/leasereap")
		}
	}
}
