package rig

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func TestSchemaIsThePublishedOne(t *testing.T) {
	published, err := os.ReadFile("../../../docs/event.schema.json")
	Must(t, err)
	if !bytes.Equal(published, schemaText) {
		t.Error("the schemas differ: copy docs/event.schema.json to test/internal/rig")
	}
}

func TestBadEventsAreCaught(t *testing.T) {
	const good = `{"@timestamp":"2030-01-02T03:04:05Z","message":"text","log":{"level":"info"},` +
		`"event":{"id":"1f6901ca000aa3e15a54f68bb524bc2b","sequence":1,"action":"lease-reclaimed","outcome":"success","reason":"owner-exited"},` +
		`"file":{"path":"/a.lock"},"service":{"name":"leasereap"},"lease":{"schema":1,"source":"s"}}` + "\n"
	ParseEvents(t, good)
	for from, to := range map[string]string{
		"owner-exited":               "busy",
		`"file":{"path":"/a.lock"},`: "",
		`"schema":1`:                 `"schema":1,"extra":1`,
		"text":                       strings.Repeat("x", 4096),
		"/a.lock":                    Secret,
	} {
		if _, err := parseEvent([]byte(strings.Replace(good, from, to, 1))); err == nil {
			t.Errorf("accepted an event with %.20q for %q", to, from)
		}
	}
}

func TestPublishedSchemaAllowsKeysOfLaterVersions(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../../../docs/event.schema.json")
	Must(t, err)
	event, err := jsonschema.UnmarshalJSON(strings.NewReader(`{"@timestamp":"2030-01-02T03:04:05Z","message":"text","log":{"level":"info","new":1},"new":{},` +
		`"event":{"id":"1f6901ca000aa3e15a54f68bb524bc2b","sequence":1,"action":"lease-reclaimed","outcome":"success","reason":"owner-exited","new":1},` +
		`"file":{"path":"/a.lock","new":1},"host":{"new":1},"service":{"name":"leasereap","new":1},"lease":{"schema":1,"source":"s","new":1}}`))
	Must(t, err)
	Must(t, schema.Validate(event))
}
