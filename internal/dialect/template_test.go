package dialect_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/dialect/openai"
)

var (
	serialField = regexp.MustCompile(`"serial":\d+,`)
	generatedID = regexp.MustCompile(`call_[A-Z2-7]{26}`)
)

// drawStreams returns a stream, and the same with a serial number in each event, so that none matches a template.
// Each of shapes is an event with %s for a piece.
func drawStreams(t *rapid.T, opening, shapes []string, ending string) (alike, distinct string) {
	pieces := rapid.SampledFrom([]string{"", "a", `"`, `\"`, "}", "{", " ", "界", `","b":"`})
	all := append([]string{}, opening...)
	for range rapid.IntRange(1, 6).Draw(t, "runs") {
		shape := rapid.SampledFrom(shapes).Draw(t, "shape")
		for _, piece := range rapid.SliceOfN(pieces, 1, 4).Draw(t, "pieces") {
			all = append(all, strings.ReplaceAll(shape, "%s", strconv.Quote(piece)))
		}
	}
	for _, shape := range shapes[:2] {
		all = append(all, strings.ReplaceAll(shape, "%s", strconv.Quote(`"}`)))
	}
	for i, event := range append(all, ending) {
		alike += events(event)
		distinct += events(fmt.Sprintf(`{"serial":%d,%s`, i, event[1:]))
	}
	return alike, distinct
}

func expectSame(t *rapid.T, alike, distinct string, read func(stream string) string) {
	result := func(stream string) string {
		return generatedID.ReplaceAllString(serialField.ReplaceAllString(read(stream), ""), "")
	}
	if got, want := result(alike), result(distinct); got != want {
		t.Fatalf("with templates:\n%s\nwithout:\n%s", got, want)
	}
}

func converter(service *dialect.Service) func(string) string {
	return func(stream string) string { return convert(service, strings.NewReader(stream)) }
}

func TestTemplatesChangeNoChatCompletion(t *testing.T) {
	call := func(fields string) string { return delta(`"tool_calls":[{` + fields + `}]`) }
	opening := []string{
		call(`"index":0,"id":"1","type":"function","function":{"name":"f","arguments":"{\"a\":\""}`),
		call(`"index":1,"id":"2","type":"function","function":{"name":"g","arguments":"{\"a\":\""}`),
	}
	shapes := []string{
		call(`"index":0,"function":{"arguments":%s}`), call(`"index":1,"function":{"arguments":%s}`),
		call(`"function":{"arguments":%s}`), call(`"index":0,"id":"1","function":{"name":"f","arguments":%s}`),
		call(`"index":0,"function":{"arguments":"x"}},{"index":1,"function":{"arguments":%s}`),
		delta(`"content":"x","tool_calls":[{"index":0,"function":{"arguments":%s}}]`), delta(`"function_call":{"arguments":%s}`),
		delta(`"content":%s`), delta(`"reasoning":%s`), delta(`"reasoning_content":%s,"reasoning":%s`),
		delta(`"reasoning":%s,"content":"x"`), delta(`"reasoning":%s,"content":[{"text":"x"}]`),
	}
	rapid.Check(t, func(t *rapid.T) {
		alike, distinct := drawStreams(t, opening, shapes, finish("tool_calls"))
		expectSame(t, alike, distinct, converter(openai.Service))
		expectSame(t, alike, distinct, func(stream string) string {
			passed, _ := relay(openai.Watch, strings.NewReader(stream))
			return passed
		})
	})
}

func TestTemplatesChangeNoMessage(t *testing.T) {
	block := func(index int, fields string) string {
		return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{%s}}`, index, fields)
	}
	const arguments = `"type":"input_json_delta","partial_json":%s`
	var opening []string
	for i := range 2 {
		opening = append(opening, fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":{"type":"tool_use","id":"%[1]d","name":"f","input":{}}}`, i),
			strings.ReplaceAll(block(i, arguments), "%s", strconv.Quote(`{"a":"`)))
	}
	shapes := []string{
		block(0, arguments), block(1, arguments), block(2, arguments),
		block(3, `"type":"thinking_delta","thinking":%s`), block(4, `"type":"text_delta","text":%s`),
	}
	rapid.Check(t, func(t *rapid.T) {
		alike, distinct := drawStreams(t, opening, shapes, `{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`)
		expectSame(t, alike, distinct, converter(anthropic.Service))
	})
}
