package suite

import (
	"io"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/leasereap/leasereap/test/internal/rig"
)

// MetricsURL returns the address at which a watch serves its metrics.
func MetricsURL(t *testing.T, w *rig.Watch) (url string) {
	t.Helper()
	rig.Eventually(t, "a loopback address on stderr", func() bool {
		url = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(w.Stderr())
		return url != ""
	})
	return url
}

// FetchOK returns the body of a page whose status is 200.
func FetchOK(t *testing.T, url string) string {
	t.Helper()
	response, err := (&http.Client{Timeout: time.Minute}).Get(url)
	rig.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %q, %v", url, response.Status, body, err)
	}
	return string(body)
}
