package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode"
)

func TestALineIsShortPrintableAndValidWhateverItSays(t *testing.T) {
	for _, text := range []string{"plain", "\x1b[2J\u009b\u202e\n", "\xff\xfe", strings.Repeat("\x01", 5000), strings.Repeat("é", 9000), strings.Repeat("\U000e0001", 900)} {
		e := Event{Message: text, Error: Error{text}, File: File{text}, Lease: Lease{Row: text, Fields: map[string]string{}}}
		for _, name := range strings.Split("abcdefgh", "") {
			e.Lease.Fields[name] = text
		}
		var out bytes.Buffer
		if err := JSON(&out).Write(e); err != nil {
			t.Fatal(err)
		}
		line, ended := strings.CutSuffix(out.String(), "\n")
		var back Event
		if err := json.Unmarshal([]byte(line), &back); err != nil || !ended || out.Len() > 4096 || strings.ContainsFunc(line, unprintable) {
			t.Errorf("%.20q gave %d bytes, %v: %.200q", text, out.Len(), err, line)
		}
		if kept := strings.TrimSuffix(back.File.Path, "…"); kept == "" || !strings.HasPrefix(string([]rune(text)), kept) {
			t.Errorf("the path %.20q came back as %.20q", text, back.File.Path)
		}
		if e.Lease.Fields["a"] != text || strings.ContainsFunc(Escape(text), unicode.IsControl) {
			t.Errorf("%.20q: the caller's fields were cut, or Escape let a control through", text)
		}
	}
}

// limitedWriter takes only so many bytes, like a disk that fills up.
type limitedWriter struct {
	bytes.Buffer
	room int
}

func (c *limitedWriter) Write(p []byte) (int, error) {
	n, _ := c.Buffer.Write(p[:min(len(p), c.room)])
	c.room -= n
	if n < len(p) {
		return n, errors.New("full")
	}
	return n, nil
}

func TestAShortWriteDoesNotSpoilTheRetry(t *testing.T) {
	disk := &limitedWriter{room: 20}
	sink, e := JSON(disk), Event{Message: "whole"}
	if sink.Write(e) == nil || sink.Write(Event{}) == nil {
		t.Fatal("a full disk took an event")
	}
	disk.room = 1000
	if err := sink.Write(e); err != nil {
		t.Fatal(err)
	}
	if lines := strings.Split(disk.String(), "\n"); len(lines) != 3 || !json.Valid([]byte(lines[1])) {
		t.Fatalf("got %q", lines)
	}
}
