package mcpclient

// The SDK parses and copies a message about ten times, and takes kilobytes for each object in it.
// So the bulk of a large call goes around it as JSON text: a tool's arguments, and its result's content.

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"paperclip-discoverer/internal/memory"
	"paperclip-discoverer/internal/rawjson"
)

// RawContent is a block of a large result, as the server wrote it. Content has only what the SDK was shown of it.
type RawContent struct {
	mcp.Content
	JSON json.RawMessage
}

// MarshalJSON implements mcp.Content.
func (c RawContent) MarshalJSON() ([]byte, error) { return c.JSON, nil }

// LargeFields returns the fields of a message's params or result, as views of it.
// It returns nil if the message is small, or if anything about it is wrong, which the SDK then reports.
func LargeFields(message []byte, member string) rawjson.Object {
	if len(message) <= memory.SmallBody || !utf8.Valid(message) {
		return nil
	}
	whole, err := rawjson.ParseBody(message)
	if err != nil {
		return nil
	}
	fields, _ := rawjson.ParseBody(whole.Get(member).Bytes())
	return fields
}

// SetRaw returns a copy of a valid message, on one line, with valid JSON text at path.
func SetRaw(message []byte, path string, value []byte) []byte {
	message, _ = sjson.SetRawBytes(message, path, value) // only a bad path fails
	for _, lineBreak := range []byte("\r\n") {
		if bytes.IndexByte(message, lineBreak) >= 0 {
			message = bytes.ReplaceAll(message, []byte{lineBreak}, nil) // in a string it would be escaped
		}
	}
	return message
}

// HasHeaderArguments reports whether a tool may have arguments that are repeated in HTTP headers. The SDK must see those.
func HasHeaderArguments(tool *mcp.Tool) bool {
	if tool == nil {
		return true
	}
	schema, _ := json.Marshal(tool.InputSchema) // it was decoded from JSON
	return bytes.Contains(schema, []byte("x-mcp-header"))
}

// withoutArguments returns the params for the SDK. Large arguments go in c, for the transport to put back.
func (s *Session) withoutArguments(params mcp.Params, c *call) mcp.Params {
	given, ok := params.(*mcp.CallToolParams)
	if !ok {
		return params
	}
	arguments, _ := given.Arguments.(json.RawMessage)
	if len(arguments) <= memory.SmallBody || s.stdio == nil && HasHeaderArguments(s.offer.Load().Tool(given.Name)) {
		return params
	}
	rest := *given
	rest.Arguments = nil
	c.arguments.Store(&arguments)
	return &rest
}

// withArguments returns a message that the SDK has encoded for c, whole. c may be nil.
func (c *call) withArguments(message []byte) []byte {
	if c == nil {
		return message
	}
	arguments := c.arguments.Load()
	if arguments == nil || gjson.GetBytes(message, "method").Str != "tools/call" {
		return message
	}
	return SetRaw(message, "params.arguments", *arguments)
}

// largeResult is the bulk of a tool's result, as views of its response.
type largeResult struct {
	size       int
	content    []json.RawMessage
	structured json.RawMessage
}

// splitResult returns what the SDK is to see of a message, and the rest if it has a large result. It may change message.
func splitResult(message []byte) ([]byte, *largeResult) {
	fields := LargeFields(message, "result")
	content := fields.Get("content")
	if !content.IsArray() || fields.Get("isError") == "true" { // the agent reads an error's text
		return message, nil
	}
	rawjson.RepairSurrogates(message) // as the SDK does in a small result: many parsers refuse half of a pair
	large := &largeResult{size: len(message)}
	if structured := fields.Get("structuredContent"); structured != "" {
		large.structured = structured.Bytes()
		message = SetRaw(message, "result.structuredContent", []byte("null"))
	}
	outlines := rawjson.NewWriter(0).Raw("[")
	_ = content.Each(func(_ int, block rawjson.Value) error { // it is valid
		large.content = append(large.content, block.Bytes())
		writeOutline(outlines.Comma(), block, true)
		return nil
	})
	return SetRaw(message, "result.content", outlines.Raw("]").Bytes()), large
}

// takeResult returns what the SDK is to see of a reply to c's request. c may be nil.
func (c *call) takeResult(reply, request []byte) []byte {
	if c == nil {
		return reply
	}
	rest, large := splitResult(reply)
	if large == nil || answersAnother(rest, request) {
		return reply
	}
	c.result.Store(large)
	return rest
}

// writeOutline writes a block of content, or the resource in one, with its text or data left empty. The SDK still checks the rest.
func writeOutline(w *rawjson.Writer, object rawjson.Value, isBlock bool) {
	_ = object.Object(func(fields rawjson.Object) error {
		if fields == nil {
			w.Raw(string(object))
			return nil
		}
		w.Raw("{")
		for _, field := range fields {
			w.Comma().String(field.Name).Raw(":")
			switch name, value := field.Name, field.Value; {
			case name == "resource" && isBlock:
				writeOutline(w, value, false)
			case value.IsString() && (name == "text" || (name == "data" || name == "blob") && isBase64(value.Text())):
				w.Raw(`""`)
			default:
				w.Raw(string(value))
			}
		}
		w.Raw("}")
		return nil
	})
}

func isBase64(text rawjson.Text) bool {
	_, err := base64.StdEncoding.DecodeString(string(text))
	return err == nil
}

// restore puts the bulk back in the result that the SDK decoded. l may be nil.
func (l *largeResult) restore(decoded mcp.Result) {
	result, ok := decoded.(*mcp.CallToolResult)
	if l == nil || !ok {
		return
	}
	if l.structured != nil {
		result.StructuredContent = l.structured
	}
	for i := range min(len(l.content), len(result.Content)) {
		result.Content[i] = RawContent{result.Content[i], l.content[i]}
	}
}
