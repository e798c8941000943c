package dialect_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/dialect/native"
	"paperclip-discoverer/internal/dialect/ollama"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

const conversation = `{"model":"m","system":"Be brief.","stop":"END","temperature":0,"max_completion_tokens":9,"tool_choice":"required",
"tools":[{"name":"f","input_schema":{"type":"object"}},{"type":"function","function":{"name":"g"}}],
"messages":[{"role":"developer","content":"<Be kind>"},
{"role":"user","content":[{"type":"text","text":"Look"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}]},
{"role":"assistant","content":null,"tool_calls":[{"id":"1","function":{"name":"f","arguments":"{\"a\":1}"}},{"id":"2","function":{"name":"g","arguments":{"b":2}}}]},
{"role":"tool","tool_call_id":"1","content":"one"},{"role":"tool","tool_call_id":"2","content":"two"}]}`

func read(client dialect.Client, body string) (*dialect.Call, error) {
	fields, err := rawjson.ParseBody([]byte(body))
	if err != nil {
		return nil, err
	}
	return client(fields)
}

func mustRead(client dialect.Client, body string) *dialect.Call {
	call, err := read(client, body)
	if err != nil {
		panic(err.Error() + " in " + body)
	}
	return call
}

func TestAConversationReachesEachDialectWhole(t *testing.T) {
	const system = `"Be brief.\n\n<Be kind>"`
	for service, want := range map[*dialect.Service]map[string]string{
		openai.Service: {
			"messages.0.content": system, "messages.1.content.1.image_url.url": `"data:image/png;base64,AAAA"`,
			"messages.2.tool_calls.#.function.arguments": `["{\"a\":1}","{\"b\":2}"]`, "messages.4.tool_call_id": `"2"`,
			"tools.#.function.name": `["f","g"]`, "stop": `["END"]`, "temperature": "0", "max_tokens": "9", "stream_options.include_usage": "true",
		},
		ollama.Service: {
			"messages.0.content": system, "messages.1.images": `["AAAA"]`, "messages.2.tool_calls.#.function.arguments": `[{"a":1},{"b":2}]`,
			"messages.4.tool_name": `"g"`, "options": `{"temperature":0,"stop":["END"],"num_predict":9}`, "truncate": "false", "shift": "false",
		},
		anthropic.Service: {
			"system.0.text": system, "messages.#.role": `["user","assistant","user"]`, "messages.0.content.1.source.media_type": `"image/png"`,
			"messages.1.content.#.input": `[{"a":1},{"b":2}]`, "messages.2.content.#.tool_use_id": `["1","2"]`,
			"tools.0.input_schema": `{"type":"object"}`, "tool_choice": `{"type":"any"}`, "stop_sequences": `["END"]`, "max_tokens": "9",
		},
	} {
		request := mustRead(native.Chat, conversation).Request
		encoded, err := service.Encode("it", request, nil, nil)
		for path, value := range want {
			if got := gjson.GetBytes(encoded.Body, path).Raw; got != value {
				t.Errorf("%s: %s = %s, want %s (%v)", service.Path, path, got, value, err)
			}
		}
		if _, err := native.Service.Encode("it", request, nil, nil); err == nil {
			t.Error("a Paperclip service was given tools that it would ignore")
		}
	}
}

func TestABadRequestNamesItsFault(t *testing.T) {
	for body, want := range map[string]string{
		`{`:                                 "not valid JSON",
		`{"messages":[]}`:                   `needs "query" or "messages"`,
		`{"query":7}`:                       `"query" has a JSON number where a string is needed`,
		`{"query":"a","model":1}`:           `"model" has a JSON number where a string is needed`,
		`{"query":"a","temperature":"hot"}`: `"temperature" has a JSON string where a number`,
		`{"query":"a","max_tokens":-5}`:     `"max_tokens" must be positive`,
		`{"query":"a","stop":[1]}`:          `"stop" must be`,
		`{"query":"a","tools":[{}]}`:        "needs a name",
		`{"messages":"a"}`:                  "where a list is needed",
		`{"messages":[{"content":"a"}]}`:    `"messages[0].role" must be one of`,
		`{"messages":[{"role":"user","content":[{"a":1}]}]}`: "each part of a message",
	} {
		if _, err := read(native.Chat, body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", body, err, want)
		}
	}
}

func TestEachDialectNamesTheFieldAtFault(t *testing.T) {
	const hi = `"messages":[{"role":"user","content":"a"}]`
	for _, c := range [][3]string{
		{"openai", `{}`, "messages"},
		{"openai", `{"n":2,` + hi + `}`, "n"},
		{"openai", `{"logit_bias":{"1":2},` + hi + `}`, "logit_bias"},
		{"openai", `{"tool_choice":"required",` + hi + `}`, "tool_choice"},
		{"openai", `{"response_format":{"type":"yaml"},` + hi + `}`, "response_format.type"},
		{"openai", `{"messages":[{"role":"user","content":[{"type":"input_audio"}]}]}`, "messages[0].content[0].input_audio"},
		{"openai", `{"tools":[{"function":{"name":7}}],` + hi + `}`, "tools[0].function.name"},
		{"openai", `{"Model":"a","model":"b",` + hi + `}`, "model"},
		{"completions", `{"prompt":["a","b"]}`, "prompt"},
		{"anthropic", `{"max_tokens":"many",` + hi + `}`, "max_tokens"},
		{"anthropic", `{"messages":[{"role":"user","content":[{"type":"text"}]}]}`, "messages[0].content[0].text"},
		{"anthropic", `{"messages":[{"role":"user","content":[{"type":"document","source":{"type":"base64"}}]}]}`, "messages[0].content[0].source"},
		{"anthropic", `{"messages":[7]}`, "messages[0]"},
		{"responses", `{}`, "input"},
		{"responses", `{"input":"a","background":true}`, "background"},
		{"responses", `{"input":"a","previous_response_id":"resp_1"}`, "previous_response_id"},
		{"responses", `{"input":[{"type":"item_reference","id":"msg_1"}]}`, "input[0].id"},
		{"responses", `{"input":[{"role":"user","content":[{"type":"input_file"}]}]}`, "input[0].content[0].type"},
		{"ollama", `{"options":{"temperature":"hot"},` + hi + `}`, "options.temperature"},
		{"ollama", `{"messages":[{"role":"user","images":[7]}]}`, "messages[0].images"},
		{"generate", `{"prompt":"a","format":"yaml"}`, "format"},
	} {
		_, err := read(clients[c[0]], c[1])
		if err == nil || apierror.From(err).Subject != c[2] || !strings.Contains(err.Error(), `"`+c[2]+`"`) {
			t.Errorf("%s %s gave %v, want an error of %q", c[0], c[1], err, c[2])
		}
	}
}

func TestGeminisExtraContentComesBackThroughAnyClient(t *testing.T) {
	const extra = `{"google":{"thought_signature":"a+b/"}}`
	var reply llm.Whole
	stream := events(delta(`"tool_calls":[{"id":"a","extra_content":`+extra+`,"function":{"name":"f","arguments":"{}"}}]`), finish("stop"))
	openai.Service.Decode(dialect.Source{Body: strings.NewReader(stream)}, &reply)
	for _, client := range []string{"anthropic", "responses", "native"} {
		body := translate(t, client, "openai", writeAs(client, []turn{{role: "assistant", text: "a", calls: []toolUse{{id: reply.Calls[0].ID, name: "f"}}}}))
		if got := gjson.Get(body, "[messages.0.tool_calls.0.id,messages.0.tool_calls.0.extra_content,messages.1.tool_call_id]").Raw; got != `["a",`+extra+`,"a"]` {
			t.Errorf("%s: %s", client, body)
		}
	}
}

func TestEachResultOfManyParallelCallsGetsItsID(t *testing.T) {
	calls := strings.Repeat(`,{"function":{"name":"f","arguments":{}}}`, dialect.MaxToolCalls)[1:]
	results := strings.Repeat(`,{"role":"tool","tool_name":"f","content":"ok"}`, dialect.MaxToolCalls)
	messages := gjson.Get(translate(t, "ollama", "openai", `{"messages":[{"role":"assistant","tool_calls":[`+calls+`]}`+results+`]}`), "messages")
	ids, answered := messages.Get("0.tool_calls.#.id"), messages.Get("#.tool_call_id")
	if len(ids.Array()) != dialect.MaxToolCalls || answered.Raw != ids.Raw {
		t.Errorf("%d calls have %d results with their ids", len(ids.Array()), len(answered.Array()))
	}
}
