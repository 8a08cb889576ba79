//go:build rig

package release

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/leasereap/leasereap/test/internal/rig"
)

func TestPackageDocLinks(t *testing.T) {
	deb, archive, npm := rig.TempDir(t), rig.TempDir(t), rig.TempDir(t)
	toolOutput(t, deb, "dpkg-deb", "-x", distFile(t, "*_amd64.deb"), ".")
	wantLinksResolve(t, deb+"/usr/share/doc/leasereap")
	toolOutput(t, archive, "tar", "--strip-components=1", "-xf", distFile(t, "*_linux_amd64.tar.gz"))
	wantLinksResolve(t, archive)
	toolOutput(t, npm, "tar", "-xf", distFile(t, "leasereap-[0-9]*.tgz"))
	wantLinksResolve(t, npm)
}

// relativeLink finds the file of a Markdown link. A URL has a colon.
var relativeLink = regexp.MustCompile(`\]\(([^):#]+)[#)]`)

func wantLinksResolve(t *testing.T, root string) {
	t.Helper()
	links := 0
	rig.Must(t, filepath.WalkDir(root, func(page string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(page, ".md") {
			return err
		}
		text, err := os.ReadFile(page)
		for _, link := range relativeLink.FindAllStringSubmatch(string(text), -1) {
			links++
			if target := filepath.Join(filepath.Dir(page), link[1]); !strings.HasPrefix(target, root) || !rig.Exists(target) {
				t.Errorf("%s links to %s, which is not in the package", strings.TrimPrefix(page, root), link[1])
			}
		}
		return err
	}))
	if links == 0 {
		t.Errorf("no links under %s", root)
	}
}
