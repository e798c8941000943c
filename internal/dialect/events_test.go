package dialect_test

import (
	"strings"
	"testing"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/dialect/native"
	"paperclip-discoverer/internal/dialect/ollama"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/dialect/responses"
	"paperclip-discoverer/internal/llm"
)

func TestASurrogatePairThatTwoEventsSplitIsOneCharacter(t *testing.T) {
	for _, c := range []struct {
		service *dialect.Service
		event   string
	}{
		{openai.Service, events(delta(`"content":"@"`))},
		{openai.Service, events(delta(`"reasoning":"@"`))},
		{anthropic.Service, events(`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"@"}}`, `{"type":"ping"}`)},
		{responses.Service, events(`{"type":"response.output_text.delta","output_index":0,"delta":"@"}`)},
		{ollama.Service, `{"message":{"content":"@"}}` + "\n"},
		{native.Service, "event: token\n" + events(`{"text":"@"}`)},
	} {
		for pieces, want := range map[string]string{
			`a|b\ud83d|\ude42c`:             "ab🙂c",
			`\uD83D||\uDE42\uD83D|\uDE42`:   "🙂🙂",
			`\ud83d\ude42|\u4e16`:           "🙂世",
			`a\ud83d|\u4e16`:                "a\ufffd世",
			`\ud83d|\ud83d|\ude42`:          "\ufffd🙂",
			`an escape, \\ud83d|\\ude42 is`: `an escape, \ud83d\ude42 is`,
		} {
			var stream string
			for piece := range strings.SplitSeq(pieces, "|") {
				stream += strings.ReplaceAll(c.event, "@", piece)
			}
			var got llm.Whole
			if c.service.Decode(dialect.Source{Body: strings.NewReader(stream)}, &got); got.Text+got.Reasoning != want {
				t.Errorf("%s gave %q, want %q", stream, got.Text+got.Reasoning, want)
			}
		}
	}
}

func TestASurrogatePairIsJoinedInEachOfInterleavedToolCalls(t *testing.T) {
	piece := func(index, fields string) string {
		return delta(`"tool_calls":[{"index":` + index + `,"function":{` + fields + `}}]`)
	}
	stream := events(piece("0", `"name":"f","arguments":"{\"a\":\"\ud83d"`), piece("1", `"name":"g","arguments":"{\"a\":\"\ud83c"`),
		piece("0", `"arguments":"\ude42\"}"`), piece("1", `"arguments":"\udf0d\"}"`), finish("tool_calls"))
	var passed string
	_ = dialect.Relay(dialect.Source{Body: strings.NewReader(stream)}, openai.Watch("", nil), func(part []byte) error { passed += string(part); return nil })
	for _, reply := range []string{stream, passed} {
		var got llm.Whole
		openai.Service.Decode(dialect.Source{Body: strings.NewReader(reply)}, &got)
		if len(got.Calls) != 2 || got.Calls[0].Arguments+got.Calls[1].Arguments != `{"a":"🙂"}{"a":"🌍"}` {
			t.Errorf("%s gave %v", reply, got.Calls)
		}
	}
}
