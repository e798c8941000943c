package dialect

import (
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/rawjson"
)

const (
	// anyValue means what the schema true does. So does {}, but llama.cpp takes that for any object.
	anyValue = `{"type":["string","number","boolean","object","array","null"]}`
	// noValue means what false does. The runtimes do not enforce it, so it will do for a tool, which checks its input, and not for a format.
	noValue = `{"not":{}}`
	// maxSchemaDepth bounds the walk, which reads a schema once for each level above it.
	maxSchemaDepth = 32
	// maxBooleans bounds how much a body can grow.
	maxBooleans = 4096
)

// RefusesBooleanSchema reports whether an error may be llama.cpp's or Ollama's for a schema that is true or false. Nothing has run then.
func RefusesBooleanSchema(message string) bool {
	return strings.Contains(message, "Unrecognized schema: true") || strings.Contains(message, "Unrecognized schema: false") ||
		strings.Contains(message, "cannot unmarshal bool into Go struct field Tool") || strings.Contains(message, "invalid JSON schema in format")
}

// ExpandBooleanSchemas returns a copy of a chat completion's or Ollama's request that has
// an object for each such schema in its tools and its format. It returns nil if there is none.
func ExpandBooleanSchemas(body []byte) []byte {
	var x schemaExpander
	for key, field := range gjson.Parse(rawjson.View(body)).All() {
		x.inTool = key.Str == "tools"
		switch key.Str {
		case "tools":
			for tool := range field.Values() {
				x.walk(tool.Get("function.parameters"), 0)
			}
		case "response_format":
			x.walk(field.Get("schema"), 0)
			x.walk(field.Get("json_schema.schema"), 0)
		case "format":
			x.walk(field, 0)
		}
	}
	if len(x.edits) == 0 {
		return nil
	}
	return applyEdits(rawjson.View(body), x.edits)
}

type schemaExpander struct {
	inTool bool
	edits  []edit
}

// walk takes a schema, or a list of them. It leaves "additionalProperties": false and its like, which servers understand.
func (x *schemaExpander) walk(schema gjson.Result, depth int) {
	switch {
	case depth > maxSchemaDepth || len(x.edits) >= maxBooleans:
	case schema.Type == gjson.True:
		x.edits = append(x.edits, edit{schema.Index, schema.Index + len(schema.Raw), anyValue})
	case schema.Type == gjson.False && x.inTool:
		x.edits = append(x.edits, edit{schema.Index, schema.Index + len(schema.Raw), noValue})
	case schema.IsArray():
		x.walkEach(schema, depth)
	case schema.IsObject():
		for key, value := range schema.All() {
			switch key.Str {
			case "properties", "patternProperties", "$defs", "definitions":
				x.walkEach(value, depth)
			case "items", "prefixItems", "anyOf", "oneOf", "allOf":
				x.walk(value, depth+1)
			case "additionalProperties":
				if value.IsObject() {
					x.walk(value, depth+1)
				}
			}
		}
	}
}

func (x *schemaExpander) walkEach(schemas gjson.Result, depth int) {
	if schemas.Type != gjson.JSON {
		return
	}
	for schema := range schemas.Values() {
		x.walk(schema, depth+1)
	}
}
