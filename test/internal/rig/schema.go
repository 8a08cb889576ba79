package rig

import (
	"bytes"
	_ "embed"
	"regexp"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schemaText is a copy of docs/event.schema.json, for guests that have no checkout.
//
//go:embed event.schema.json
var schemaText []byte

var compiledSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	const name = "urn:leasereap:event"
	// Consumers may meet keys of later versions, but all of ours have to be in the schema.
	strict := regexp.MustCompile(`"type": "object",(\s*"required": [^\]]*\],)?\s*"properties"`).
		ReplaceAll(schemaText, []byte(`"additionalProperties": false, $0`))
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(strict))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource(name, document); err != nil {
		return nil, err
	}
	return compiler.Compile(name)
})

func validate(line []byte) error {
	schema, err := compiledSchema()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(line))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}
