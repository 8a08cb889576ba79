package formats

import (
	"path"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/leasereap/leasereap/leases"
)

func preset(t testing.TB, name string) *Format {
	t.Helper()
	f, err := Preset(name)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestPresetsAreWhatTheirTOMLSays(t *testing.T) {
	files, _ := presets.ReadDir("presets")
	if len(files) != len(Presets()) {
		t.Errorf("%d files, and %d presets: run make presets", len(files), len(Presets()))
	}
	for _, name := range Presets() {
		text, _ := PresetText(name)
		var file struct{ Format map[string]Format }
		if meta, err := toml.Decode(text, &file); err != nil || len(meta.Undecoded()) > 0 {
			t.Errorf("%s: %v, unknown keys %v", name, err, meta.Undecoded())
		}
		want := file.Format[name]
		want.Name = name
		if !reflect.DeepEqual(preset(t, name), &want) {
			t.Errorf("%s is out of date: run make presets", name)
		}
		if err := want.Check(); err != nil {
			t.Error(err)
		}
	}
}

func TestFingerprints(t *testing.T) {
	for _, c := range []struct{ unit, text, want string }{
		{"prefixed", "proc:918273", "linux:918273"},
		{"prefixed", "proc:0", ""},
		{"prefixed", "proc:-5", ""},
		{"prefixed", "linux:918273", ""},
		{"prefixed", "ps:Wed Jan  2 03:04:05 2030", ""},
		{"prefixed", "win:135379550450000000", "windows:135379550450000000"},
		{"prefixed", "win:640290782450000000", "windows:135379550450000000"},
		{"native", "918273", "linux:918273"},
		{"native", "1893553445.000006", "darwin:1893553445000006"},
		{"native", "1893553445.6", "darwin:1893553445000006"},
		{"native", "135379550450000000", "windows:135379550450000000"},
		{"native", "1893553445000", ""},
		{"linux-ticks", "189355344500", ""}, // epoch centiseconds
	} {
		if got := startUnits[c.unit](c.text).String(); got != c.want {
			t.Errorf("%s %q: got %q, want %q", c.unit, c.text, got, c.want)
		}
	}
}

func TestLstartIsKeptButNotExact(t *testing.T) {
	r, _ := preset(t, "prime-agent").Decode("a.lock", []byte(`{"version":1,"pid":7,"processStartId":"ps2:Wed Jan  2 03:04:05 2030"}`))
	if r.Owner.Start.OS != "" || !r.Lstart.Equal(time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)) {
		t.Fatalf("got %+v", r)
	}
}

// A wrong fingerprint condemns a live owner, so only plain numbers may give one.
func FuzzFingerprint(f *testing.F) {
	for _, seed := range []string{"proc:918273", "win:640290782450000000", "1893553445.6", "918273", "proc:1e3", "proc:+1", "1.+2", "ps:x", ""} {
		f.Add(seed)
	}
	plain := regexp.MustCompile(`^([a-z]+:)?\d+(\.\d+)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		for unit, parse := range startUnits {
			got := parse(text)
			var back leases.Fingerprint
			if err := back.UnmarshalText([]byte(got.String())); err != nil || back != got || got.OS != "" && !plain.MatchString(text) {
				t.Fatalf("%s read %q as %v (%v)", unit, text, got, err)
			}
		}
	})
}

// A pid is read only from a first line that is that number, and nothing else.
func FuzzPidFile(f *testing.F) {
	for _, seed := range []string{"4242\n", "      4242\r\nport\r\n", "\ufeff4242", "\xff\xfe4\x002\x00", "0", "-1", "1.5", "42 43", "9223372036854775808", "", "\x00"} {
		f.Add([]byte(seed))
	}
	format := preset(f, "pidfile")
	f.Fuzz(func(t *testing.T, content []byte) {
		r, _ := format.Decode("a.pid", content)
		if (r.Problem == "") != (r.Owner.PID > 0) {
			t.Fatalf("got pid %d with the problem %q", r.Owner.PID, r.Problem)
		}
		line := regexp.MustCompile(`^[^\r\n]*`).FindString(strings.TrimRight(string(ToUTF8(content)), "\x00\x1a"))
		if r.Problem == "" && strings.TrimLeft(strings.TrimSpace(line), "+0") != strconv.Itoa(r.Owner.PID) {
			t.Fatalf("read %q as pid %d", content, r.Owner.PID)
		}
	})
}

// Whatever a record holds, no format fails on it or quotes it in a problem.
func FuzzRecord(f *testing.F) {
	for _, seed := range []string{`{"version":1,"pid":7,"token":"s3cret"}`, `{"pid":"s3cret"}`, `{"pid":1,"pid":2}`, `{"version":"s3cret"}`, `{"token":"s3cret`, `[[`, "s3cret-7"} {
		f.Add([]byte(seed))
	}
	var all []*Format
	for _, name := range Presets() {
		all = append(all, preset(f, name))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, format := range all {
			r, ok := format.Decode(".lock-a.7", content)
			if ok && (r.Problem == "") != (r.Owner.PID > 0) || strings.Contains(r.Problem, "s3cret") {
				t.Fatalf("%s: got %+v", format.Name, r)
			}
		}
	})
}

func FuzzMatch(f *testing.F) {
	for _, seed := range [][2]string{{"*.lock", "a.lock"}, {"*.lock", "a.lock.guard"}, {"a*a", "a"}, {"*b*b", "abab"}, {"**", ""}, {".X[0-9]*-lock", ".X1-lock"}, {"a", "a"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if want, err := path.Match(pattern, name); err == nil && !strings.Contains(name, "/") && match(pattern, name) != want {
			t.Fatalf("%q on %q: want %v", pattern, name, want)
		}
	})
}
