package dialect_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/dialect/native"
	"paperclip-discoverer/internal/dialect/ollama"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/dialect/responses"
	"paperclip-discoverer/internal/dialect/sse"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func delta(fields string) string {
	return `{"choices":[{"index":0,"delta":{` + fields + `},"finish_reason":null}],"usage":null}`
}

func token(text string) string {
	return delta(`"content":` + string(gjson.AppendJSONString(nil, text)))
}

func finish(reason string) string {
	return `{"choices":[{"finish_reason":"` + reason + `","delta":{}}]}`
}

const (
	usage        = `{"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":4}}`
	claudeStart  = `{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_read_input_tokens":2,"output_tokens":0}}}`
	claudeText   = `{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"世界🙂"}}`
	ollamaText   = `{"message":{"content":"世界🙂"},"done":false}` + "\n"
	serviceToken = "event: token\ndata: {\"text\":\"世界🙂\"}\n\n"
)

// samples are replies, each with its lines as summary writes them.
var samples = []struct {
	name        string
	service     *dialect.Service
	reply, want string
}{
	{"text", openai.Service, events(delta(`"role":"assistant","content":null`), token("世"), token("界🙂\n"), finish("stop"), usage, "[DONE]"), "世|界🙂\n|stop 3+4=7"},
	{"CRLF, comments and a BOM", openai.Service, "\ufeffdata:" + token("a") + "\r\n\r\n: ping\r\n\r\ndata: {\"choices\":\r\ndata: [{\"finish_reason\":\"length\"}]}", "a|length 0+0=0"},
	{"reasoning", openai.Service, events(delta(`"reasoning_content":"a","reasoning":"a"`), delta(`"reasoning":"b"`), token("c"), finish("stop")), "(a)|(b)|c|stop 0+0=0"},
	{"think tags", openai.Service, events(token("\n<th"), token("ink>a<b</"), token("think>\n"), token("\nc"), token("<think>"), finish("stop")), "(a<b)|c|<think>|stop 0+0=0"},
	{"thinking again", openai.Service, events(token("<think>a</think>\n<think>b</think>c\n<th"), token("ink>d</think>e"), finish("stop")), "(a)|(b)|c\n|(d)|e|stop 0+0=0"},
	{"tags in code", openai.Service, events(token("<think>a</think>```\n<think>b</think>"), finish("stop")), "(a)|```\n<think>b</think>|stop 0+0=0"},
	{"tags from a model that does not think in them", openai.Service, events(token("a\n<think>b</think>"), finish("stop")), "a\n<think>b</think>|stop 0+0=0"},
	{"thinking cut short", openai.Service, events(token("<think>a</t"), finish("length")), "(a)|(</t)|length 0+0=0"},
	{"no tag after all", openai.Service, events(token("<th"), token("ead>"), finish("stop")), "<thead>|stop 0+0=0"},
	{"tool calls in pieces", openai.Service, events(
		delta(`"tool_calls":[{"index":0,"id":"1","function":{"name":"f","arguments":"{\"a\":"}},{"index":1,"id":"2","function":{"name":"g"}}]`),
		delta(`"tool_calls":[{"index":0,"function":{"arguments":"\"界\"}"}}]`),
		delta(`"tool_calls":[{"index":0,"id":"3","function":{"name":"h","arguments":{"b":1}}}]`), finish("stop"), usage,
	), `1:f{"a":"界"} 2:g{} 3:h{"b":1}|tool_calls 3+4=7`},
	{"a tool call that is sent again", openai.Service, events(
		delta(`"tool_calls":[{"index":0,"id":"1","function":{"name":"f","arguments":"{\"a\""}}]`), delta(`"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]`),
		delta(`"tool_calls":[{"index":0,"id":"1","function":{"name":"f","arguments":"{\"a\":1}"}}]`), finish("tool_calls"),
	), `1:f{"a":1}|tool_calls 0+0=0`},
	{"a name in every piece", openai.Service, events(
		delta(`"tool_calls":[{"index":0,"id":"1","function":{"name":"f","arguments":"{\"a\":\"}"}}]`), delta(`"tool_calls":[{"index":0,"id":"2","function":{"name":"f","arguments":"{"}}]`),
		delta(`"tool_calls":[{"index":0,"id":"3","function":{"name":"f","arguments":"\"}"}}]`), delta(`"tool_calls":[{"index":0,"id":"4","function":{"name":"f","arguments":" {}"}}]`), finish("tool_calls"),
	), `1:f{"a":"}{"} 4:f{}|tool_calls 0+0=0`},
	{"a stop after the limit", openai.Service, events(token("a"), finish("length"), finish("stop"), "[DONE]"), "a|length 0+0=0"},
	{"anthropic, input at the start", anthropic.Service, events(
		`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"1","name":"f","input":{"a":1}}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"2","name":"f","input":{"b":1}}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"b\":2}"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`,
	), `1:f{"a":1} 2:f{"b":2}|tool_calls 0+0=0`},
	{"half a tool call", openai.Service, events(delta(`"tool_calls":[{"id":"1","function":{"name":"f","arguments":"{\"a"}}]`), finish("length")), "length 0+0=0"},
	{"events that only look alike", openai.Service, events(token("a"), token(`"b"`), delta(`"content":"c","reasoning":"d"`), token(""), delta(`"content":"e"x"`)),
		`a|"b"|(d)|c|error PROTOCOL_ERROR`},
	{"no finish", openai.Service, events(token("a"), token("b")), "a|b|error UPSTREAM_INTERRUPTED"},
	{"no finish before DONE", openai.Service, events(token("a"), "[DONE]"), "a|stop 0+0=0"},
	{"half an event", openai.Service, events(token("a")) + `data: {"choi`, "a|error UPSTREAM_INTERRUPTED"},
	{"error then DONE", openai.Service, events(token("a"), `{"error":{"message":"no room"}}`, finish("stop"), "[DONE]"), "a|error UPSTREAM_INTERRUPTED"},
	{"aborted", openai.Service, events(token("a"), finish("abort")), "a|error UPSTREAM_INTERRUPTED"},
	{"garbage", openai.Service, events(token("a"), "{oops", finish("stop")), "a|error PROTOCOL_ERROR"},
	{"too deep", openai.Service, events(strings.Repeat("[", 1001)), "error PROTOCOL_ERROR"},
	{"nothing", openai.Service, "", "error UPSTREAM_INTERRUPTED"},
	{"not streamed", openai.Service, "\n" + `{"choices":[{"finish_reason":"stop","message":{"content":"<think>a</think>界"}}],
		"usage":{"prompt_tokens":3,"completion_tokens":4}}`, "(a)|界|stop 3+4=7"},
	{"ollama", ollama.Service, `{"message":{"content":"","thinking":"a"},"done":false}` + "\n" + ollamaText +
		`{"message":{"tool_calls":[{"id":"1","function":{"name":"f","arguments":{"a":1}}},{"id":"2","function":{"name":"f","arguments":{}}}]}}` + "\n" +
		`{"message":{"content":""},"done":true,"done_reason":"stop","prompt_eval_count":3,"eval_count":4}` + "\n",
		`(a)|世界🙂|1:f{"a":1} 2:f{}|tool_calls 3+4=7`},
	{"ollama escapes its tags", ollama.Service, `{"message":{"content":"\u003cthink\u003ea\u003c/think\u003eb"},"done":true,"done_reason":"length"}`, "(a)|b|length 0+0=0"},
	{"ollama fails", ollama.Service, ollamaText + `{"error":"the runner died"}` + "\n", "世界🙂|error UPSTREAM_INTERRUPTED"},
	{"ollama ends early", ollama.Service, ollamaText, "世界🙂|error UPSTREAM_INTERRUPTED"},
	{"anthropic, blocks overlapping", anthropic.Service, events(claudeStart,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"a"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"1","name":"f","input":{}}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"a\""}}`, claudeText, `{"type":"ping"}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":":1}"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":4}}`, `{"type":"message_stop"}`,
	), `(a)|世界🙂|1:f{"a":1}|tool_calls 3+4=7`},
	{"anthropic overloaded", anthropic.Service, events(claudeStart, claudeText) + "event: error\n" + events(`{"type":"error","error":{"message":"Overloaded"}}`), "世界🙂|error UPSTREAM_INTERRUPTED"},
	{"anthropic not streamed", anthropic.Service, `{"content":[{"type":"text","text":"a"},{"type":"tool_use","id":"1","name":"f","input":{"a":1}}],"stop_reason":"tool_use"}`, `a|1:f{"a":1}|tool_calls 0+0=0`},
	{"a refusal", anthropic.Service, events(claudeText, `{"type":"message_delta","delta":{"stop_reason":"refusal"}}`), "世界🙂|error UPSTREAM_INTERRUPTED"},
	{"a reason that is not known", openai.Service, events(token("a"), finish("insufficient_system_resource")), "a|error UPSTREAM_INTERRUPTED"},
	{"responses", responses.Service, events(`{"type":"response.created","response":{}}`, `{"type":"response.reasoning_text.delta","delta":"a"}`,
		`{"type":"response.output_text.delta","delta":"界"}`, `{"type":"response.output_item.done","item":{"type":"function_call","call_id":"1","name":"f","arguments":"{}"}}`,
		`{"type":"response.completed","response":{"status":"completed","error":null,"usage":{"input_tokens":3,"output_tokens":4}}}`), "(a)|界|1:f{}|tool_calls 3+4=7"},
	{"responses fails", responses.Service, events(`{"type":"response.failed","response":{"status":"failed","error":{"message":"no"}}}`), "error UPSTREAM_INTERRUPTED"},
	{"paperclip", native.Service, serviceToken + "event: done\n" + events(`{"finish_reason":"length","usage":{"prompt_tokens":3,"completion_tokens":4}}`), "世界🙂|length 3+4=7"},
	{"paperclip fails", native.Service, serviceToken + "event: error\n" + events("it broke"), "世界🙂|error UPSTREAM_INTERRUPTED"},
	{"paperclip not streamed", native.Service, `{"id":"1","status":"success","data":{"text":"界"},"error":null}`, "界|stop 0+0=0"},
	{"a reply of no known shape", native.Service, `{"ok":true}`, "error PROTOCOL_ERROR"},
}

func convert(service *dialect.Service, reply io.Reader) string {
	var out strings.Builder
	service.Decode(dialect.Source{Service: "it", Body: reply}, chatLines(&out))
	return out.String()
}

// chatLines returns the sink of /v1/chat.
func chatLines(to io.Writer) llm.Sink {
	return mustRead(native.Chat, `{"query":"hi"}`).Stream(&dialect.Output{Send: sendTo(to)})
}

func sendTo(w io.Writer) func([]byte) error {
	return func(b []byte) error {
		_, err := w.Write(b)
		return err
	}
}

func summary(lines string) string {
	var parts []string
	for text := range strings.Lines(lines) {
		line := gjson.Parse(text)
		part := line.Get("delta").Str
		if thought := line.Get("reasoning"); thought.Exists() {
			part += "(" + thought.Str + ")"
		}
		var calls []string
		for _, call := range line.Get("tool_calls").Array() {
			calls = append(calls, call.Get("id").Str+":"+call.Get("function.name").Str+call.Get("function.arguments").Str)
		}
		part += strings.Join(calls, " ")
		if reason := line.Get("finish_reason").Str; reason != "" {
			part += reason + " " + line.Get("error.code").Str
		}
		if u := line.Get("usage"); u.Exists() {
			part += u.Get("prompt_tokens").Raw + "+" + u.Get("completion_tokens").Raw + "=" + u.Get("total_tokens").Raw
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "|")
}

// split returns a reader whose reads end at the given offsets.
func split(text string, offsets ...int) io.Reader {
	var readers []io.Reader
	from := 0
	for _, to := range append(slices.Sorted(slices.Values(offsets)), len(text)) {
		readers, from = append(readers, strings.NewReader(text[from:to])), to
	}
	return io.MultiReader(readers...)
}

func TestRepliesBecomeTheSameLinesWhereverTheyAreSplit(t *testing.T) {
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			want := convert(s.service, strings.NewReader(s.reply))
			if got := summary(want); got != s.want {
				t.Fatalf("got %q, want %q\n%s", got, s.want, want)
			}
			for offset := range len(s.reply) {
				if got := convert(s.service, split(s.reply, offset)); got != want {
					t.Fatalf("split at %d:\n%s", offset, got)
				}
			}
			rapid.Check(t, func(t *rapid.T) {
				offsets := rapid.SliceOf(rapid.IntRange(0, len(s.reply))).Draw(t, "offsets")
				if got := convert(s.service, iotest.DataErrReader(split(s.reply, offsets...))); got != want {
					t.Fatalf("got:\n%s", got)
				}
			})
		})
	}
}

func TestAReplyCutAnywhereBeforeItsFinishEndsInError(t *testing.T) {
	marks := regexp.MustCompile(`"finish_reason":"|"done":true|"stop_reason"|"error":null`)
	for _, s := range samples {
		end := marks.FindStringIndex(s.reply)
		for offset := 0; end != nil && offset < end[1]; offset++ {
			if got := summary(convert(s.service, strings.NewReader(s.reply[:offset]))); !strings.Contains(got, "error ") {
				t.Fatalf("%s, cut at %d: %s", s.name, offset, got)
			}
		}
	}
}

func TestAFunctionCallInTheOlderFormIsAToolCall(t *testing.T) {
	reply := events(delta(`"function_call":{"name":"f","arguments":"{\"a\""}`), delta(`"function_call":{"arguments":":1}"}`), finish("function_call"))
	if got := summary(convert(openai.Service, strings.NewReader(reply))); !strings.HasSuffix(got, `:f{"a":1}|tool_calls 0+0=0`) {
		t.Error(got)
	}
}

func TestAnEventHasALimit(t *testing.T) {
	large := strings.Repeat("a", sse.MaxEvent-200)
	if got := summary(convert(openai.Service, strings.NewReader(events(token(large), finish("stop"))))); got != large+"|stop 0+0=0" {
		t.Errorf("an event within the limit gave %d bytes", len(got))
	}
	if got := summary(convert(openai.Service, strings.NewReader(events(token("a"), token(large+large))))); got != "a|error TOO_LARGE" {
		t.Errorf("an event past the limit gave %.80q", got)
	}
}

type newWatcher = func(string, rawjson.Object) dialect.Watcher

func relay(watch newWatcher, reply io.Reader) (string, bool) {
	var out strings.Builder
	failure := dialect.Relay(dialect.Source{Service: "it", Body: reply}, watch("it", nil), sendTo(&out))
	return out.String(), failure == nil
}

func TestARelayPassesWholeStreamsAndEndsBrokenOnesInError(t *testing.T) {
	for _, c := range []struct {
		watch               newWatcher
		start, end, failure string
	}{
		{openai.Watch, ": hi\r\n\r\n" + events(token("界")), events(finish("stop")), `data: {"error":{"code":"UPSTREAM_INTERRUPTED"`},
		{openai.Watch, events(token(`"error"`)), events(`{"error":{"message":"no"}}`), `data: {"error":`},
		{openai.Watch, events(finish("stop"), `{"choices":[{"index":1,"delta":{"content":"a"}}]}`), events(`{"choices":[{"index":1,"finish_reason":"stop"}]}`), `data: {"error":`},
		{anthropic.Watch, "event: message_start\n" + events(claudeStart), "event: message_stop\n" + events(`{"type":"message_stop"}`), "event: error\ndata: {"},
		{responses.Watch, events(`{"type":"response.created","response":{"error":null}}`), events(`{"type":"response.completed"}`), "event: error\ndata: {"},
	} {
		whole := c.start + c.end
		for offset := range len(whole) {
			if got, ok := relay(c.watch, split(whole, offset)); got != whole || !ok {
				t.Fatalf("split at %d:\n%s", offset, got)
			}
		}
		for offset := len(c.start); offset < len(whole)-2; offset++ {
			if got, ok := relay(c.watch, strings.NewReader(whole[:offset])); !strings.HasPrefix(got, c.start+c.failure) || ok {
				t.Fatalf("cut at %d:\n%s", offset, got)
			}
		}
	}
}

func TestARelayMendsWhatAServerSaysTwice(t *testing.T) {
	call := func(arguments string) string {
		return delta(`"role":"assistant","tool_calls":[{"index":0,"id":"1","type":"function","function":{"name":"look","arguments":"` + arguments + `"}}]`)
	}
	// Clients join the pieces of a name and of arguments, and keep the last finish reason.
	for reply, want := range map[string]string{
		events(call("{}"), call("{}"), finish("tool_calls")): "look {} tool_calls",
		events(call("{"), call("}"), finish("tool_calls")):   "look {} tool_calls",
		events(token("a"), finish("length"), finish("stop")): "  length",
	} {
		passed, _ := relay(openai.Watch, strings.NewReader(reply))
		var name, arguments, reason string
		for line := range strings.Lines(passed) {
			choice := gjson.Get(strings.TrimPrefix(line, "data: "), "choices.0")
			name += choice.Get("delta.tool_calls.0.function.name").Str
			arguments += choice.Get("delta.tool_calls.0.function.arguments").Str
			reason = cmp.Or(choice.Get("finish_reason").Str, reason)
		}
		if got := name + " " + arguments + " " + reason; got != want {
			t.Errorf("got %q, want %q, from:\n%s", got, want, passed)
		}
	}
}

var madeUpID = regexp.MustCompile(`[A-Z2-7]{26}`)

func fuzzDialect(f *testing.F, service *dialect.Service) {
	for _, s := range samples {
		f.Add(s.reply, uint(len(s.reply)/2))
	}
	f.Fuzz(func(t *testing.T, reply string, offset uint) {
		lines := convert(service, strings.NewReader(reply))
		other := convert(service, split(reply, int(offset%uint(len(reply)+1))))
		if madeUpID.ReplaceAllString(lines, "") != madeUpID.ReplaceAllString(other, "") {
			t.Fatalf("whole:\n%ssplit:\n%s", lines, other)
		}
		all := slices.Collect(strings.Lines(lines))
		for i, line := range all {
			if !json.Valid([]byte(line)) || !utf8.ValidString(line) || (gjson.Get(line, "finish_reason").Str != "") != (i == len(all)-1) {
				t.Fatalf("line %d of:\n%s", i, lines)
			}
		}
	})
}

func FuzzOpenAI(f *testing.F)    { fuzzDialect(f, openai.Service) }
func FuzzOllama(f *testing.F)    { fuzzDialect(f, ollama.Service) }
func FuzzAnthropic(f *testing.F) { fuzzDialect(f, anthropic.Service) }
func FuzzResponses(f *testing.F) { fuzzDialect(f, responses.Service) }
func FuzzPaperclip(f *testing.F) { fuzzDialect(f, native.Service) }

func FuzzRelay(f *testing.F) {
	for _, s := range samples {
		f.Add(s.reply, uint(len(s.reply)/2))
	}
	f.Fuzz(func(t *testing.T, reply string, offset uint) {
		for _, watch := range []newWatcher{openai.Watch, responses.Watch, anthropic.Watch} {
			whole, _ := relay(watch, strings.NewReader(reply))
			if other, _ := relay(watch, split(reply, int(offset%uint(len(reply)+1)))); madeUpID.ReplaceAllString(other, "") != madeUpID.ReplaceAllString(whole, "") {
				t.Fatalf("whole:\n%s\nsplit:\n%s", whole, other)
			}
		}
	})
}

func BenchmarkBurst(b *testing.B) {
	const n = 200_000
	const one = `{"id":"chatcmpl-574","object":"chat.completion.chunk","created":1798872814,"model":"hello","choices":[{"index":0,"delta":{"content":" word"},"finish_reason":null}]}`
	reply := []byte(strings.Repeat(events(one), n) + events(finish("stop")))
	b.ReportAllocs()
	for b.Loop() {
		if ending := openai.Service.Decode(dialect.Source{Body: bytes.NewReader(reply)}, chatLines(io.Discard)); ending.Reason != llm.Stop {
			b.Fatal(ending)
		}
	}
	b.ReportMetric(float64(b.N*n)/b.Elapsed().Seconds(), "events/s")
}
