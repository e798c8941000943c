package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/testbed"
)

func TestOddRepliesComeOutRightInEveryClientDialect(t *testing.T) {
	chunk := func(delta string) string {
		return `{"id":"c","choices":[{"index":0,"delta":{` + delta + `},"finish_reason":null}]}`
	}
	text := func(text string) string { return chunk(`"content":"` + text + `"`) }
	piece := func(id, name, arguments string) string {
		return chunk(fmt.Sprintf(`"tool_calls":[{"index":0,"id":%q,"function":{"name":%q,"arguments":%q}}]`, id, name, arguments))
	}
	end := func(reason string) string {
		return `{"id":"c","choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]}`
	}
	role := chunk(`"role":"assistant"`)
	const parts = `[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]},{"type":"text","text":"Good"}]`
	// Each is to give "REASONING|TEXT|CALLS|ENDING". A model whose name starts with "whole" is asked only for whole replies.
	cases := map[string]struct {
		oddReply
		want string
	}{
		"parts":            {oddReply{data: []string{chunk(`"content":` + parts), text(" day."), end("stop")}}, "Hm.|Good day.||stop"},
		"parts-unstreamed": {oddReply{whole: true, data: []string{`{"choices":[{"message":{"content":` + parts + `},"finish_reason":"stop"}]}`}}, "Hm.|Good||stop"},
		"empty":            {oddReply{data: []string{role, end("stop")}}, "|||stop"},
		"no-reason":        {oddReply{data: []string{`{"choices":[{"index":0,"delta":{"content":"Hi"}}]}`, text(" there")}}, "|Hi there||stop"},
		"mislabelled": {oddReply{whole: true, contentType: "text/event-stream", data: []string{`{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}`}},
			"|Hi||stop"},
		"no-options":    {oddReply{refuses: "stream_options", data: []string{`{"choices":[{"index":0,"delta":{"content":"Hi"},"finish_reason":null}]}`, end("stop")}}, "|Hi||stop"},
		"whole-thought": {oddReply{data: []string{text(`A sum.\n`), text("</think>"), text(`\n\nFour.`), end("stop")}}, "A sum.\n|Four.||stop"},
		"cut-call":      {oddReply{data: []string{piece("a", "weather", `{"city":"Os`), end("stop")}}, "error"},
		"split-name": {oddReply{data: []string{piece("a", "delete_", ""), piece("", "draft", ""), piece("", "", `{"n":1}`), end("tool_calls")}},
			`||delete_draft{"n":1}|tool_calls`},
		"new-ids": {oddReply{data: []string{piece("42", "weather", ""), piece("p0", "", `{"ci`), piece("p1", "", `ty":"Oslo"}`), end("tool_calls")}},
			`||weather{"city":"Oslo"}|tool_calls`},
		"one-index": {oddReply{data: []string{piece("", "weather", `{"city":"Oslo"}`), piece("", "clock", `{"zone":"CET"}`), end("tool_calls")}},
			`||weather{"city":"Oslo"}clock{"zone":"CET"}|tool_calls`},
		"no-arguments": {oddReply{data: []string{piece("a", "now", ""), end("tool_calls")}}, `||now{}|tool_calls`},
		"length":       {oddReply{data: []string{role, text("a"), end("length")}}, "|a||length"},
	}
	testbed.Run(t, func(m *testbed.Machine) {
		wants, models := map[string]string{}, []string{}
		for model, c := range cases {
			wants[model], models = c.want, append(models, model)
		}
		serveChatOnly(m, 8000, func(w http.ResponseWriter, body gjson.Result) { cases[body.Get("model").Str].serve(w, body) }, models...)
		m.Serve()
		encoded, _ := json.Marshal(wants)
		t.Setenv("WANTS", string(encoded))
		m.Contains(runWithSDKs(m, "replies.mjs"), "all passed")
		m.Contains(m.Execute("chat", `{"query":"hi","model":"empty"}`).Get("error").Str, "no text")
	})
}

func TestOfficialAccumulatorsTakeWhatRealRuntimesSay(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Ollama(chatModels...)
		m.LlamaServer(chatModels)
		m.Serve()
		m.Await("llama.cpp", "healthy")
		wants := map[string]string{}
		for _, service := range []string{"ollama/", "llama.cpp/"} {
			wants[service+"hello"], wants[service+"think"] = "|"+helloText+"||stop", "Let me see|Hi there||stop"
			wants[service+"tool"] = `||get_weather{"city":"Paris"}|tool_calls`
			m.Equal("a past call with no arguments, and no limit", chatWith(m, "/v1/chat", `{"model":"`+service+`hello","max_tokens":-1,"messages":[
				{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":""}}]},{"role":"tool","tool_call_id":"a","content":"b"}]}`).text, helloText)
			m.Equal("/api/generate", m.Post("/api/generate", `{"model":"`+service+`hello","prompt":"hi\n","raw":true,"stream":false}`).Get("response").Str, helloText)
			m.Equal("a call to load", m.Post("/api/generate", `{"model":"`+service+`hello"}`).Get("[done,done_reason]").Raw, `[true,"load"]`)
		}
		encoded, _ := json.Marshal(wants)
		t.Setenv("WANTS", string(encoded))
		m.Contains(runWithSDKs(m, "replies.mjs"), "all passed")

		stopped := m.Post("/v1/messages", chatBody("/v1/messages", "llama.cpp/hello", "hi", `,"stop_sequences":["界"]`))
		m.Equal("the stop sequence", stopped.Get("stop_sequence").Str, "界")
		forced := `,"tools":` + weatherTool + `,"tool_choice":{"type":"function","function":{"name":"get_weather"}}`
		m.Equal("a forced tool", m.Post("/v1/chat/completions", chatBody("/v1/chat/completions", "ollama/tool", "hi", forced)).Get("choices.0.finish_reason").Str, "tool_calls")
		m.Contains(m.Post("/v1/chat/completions", chatBody("/v1/chat/completions", "ollama/hello", "hi", forced)).Get("error.message").Str, `"tool_choice"`)
		m.Contains(m.Post("/v1/chat/completions", chatBody("/v1/chat/completions", "ollama/hello", "hi", `,"logprobs":true`)).Get("choices.0.logprobs.content.0").Raw, `"Hello"`)
		m.Equal("a level of thinking that the model lacks", m.Post("/v1/responses", `{"model":"ollama/hello","input":"hi","reasoning":{"effort":"low"}}`).Get("status").Str, "completed")

		first := m.Post("/v1/responses", `{"model":"ollama/hello","input":"`+strings.Repeat("a", 500)+`"}`)
		next := `{"model":"ollama/hello","input":"hi","previous_response_id":` + first.Get("id").Raw + `}`
		m.Equal("the history reached the model", m.Post("/v1/responses", next).Get("usage.input_tokens").Int() > 500, true)
		m.Equal("the id, from another origin", m.Post("/v1/responses", next, "Origin", "http://localhost:5173").Get("error.param").Str, "previous_response_id")
	})
}

func TestAPromptThatCannotFitIsRefusedInEachClientsOwnWay(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Ollama("hello", "embed")
		m.LlamaServer([]string{"hello"})
		m.Config("max_context: 8192\n")
		m.Serve()
		m.Await("llama.cpp", "healthy")
		long := strings.Repeat("x", 9000)
		for _, model := range []string{"ollama/hello", "llama.cpp/hello"} {
			for route, want := range map[string][2]string{
				"/v1/chat": {"code", "INVALID_INPUT"}, "/v1/chat/completions": {"error.code", "context_length_exceeded"},
				"/v1/responses": {"error.code", "context_length_exceeded"}, "/v1/messages": {"error.message", "prompt is too long"},
				"/api/chat": {"error", "exceeds the context length"},
			} {
				reply := m.Post(route, chatBody(route, model, long, `,"stream":true`))
				m.Contains(fmt.Sprint(route, reply.Status, " ", reply.Get(want[0])), "400 ", want[1])
			}
			m.Equal("a completion", m.Post("/v1/completions", `{"model":"`+model+`","prompt":"`+long+`"}`).Get("error.code").Str, "context_length_exceeded")
			m.Contains(m.Post("/v1/responses", chatBody("/v1/responses", model, long, `,"stream":true`), "Originator", "codex_exec").Body,
				"event: response.failed", `"error":{"code":"context_length_exceeded"`)
		}
		embed := func(route, field, text string) testbed.Reply {
			return m.Post(route, `{"model":"embed","`+field+`":"`+text+`"}`)
		}
		m.Equal("a text that fits a larger context", embed("/v1/embeddings", "input", long[:6000]).Get("usage.prompt_tokens").Int() >= 6000, true)
		m.Equal("/v1/embeddings", embed("/v1/embeddings", "input", long).Get("error.code").Str, "context_length_exceeded")
		m.Contains(embed("/api/embed", "input", long).Get("error").Str, "exceeds the context length")
		m.Contains(embed("/api/embeddings", "prompt", long).Get("error").Str, "exceeds the context length")
		m.Equal("the older route's vector", embed("/api/embeddings", "prompt", "hi").Get("embedding").Raw,
			m.Post("http://127.0.0.1:11434/api/embeddings", `{"model":"embed","prompt":"hi"}`).Get("embedding").Raw)
	})
}

func TestOllamasClientsGetVectorsFromOtherServers(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		_, url := m.LlamaServer([]string{"embed"}, "--embeddings", "--pooling", "mean")
		m.Serve()
		const request = `{"model":"embed","input":["a","b"]}`
		want := m.Post(url+"/v1/embeddings", request).Get("data.#.embedding")
		m.Equal("the vectors", m.Post("/api/embed", request).Get("embeddings").Raw, want.Raw)
		m.Equal("one vector", m.Post("/api/embeddings", `{"model":"embed","prompt":"b"}`).Get("embedding.#").Int(), int64(32))
		for route, size := range map[string]string{"/api/embed": "embeddings.0.#", "/v1/embeddings": "data.0.embedding.#"} {
			m.Equal("the size on "+route, m.Post(route, `{"model":"embed","input":"a","dimensions":4}`).Get(size).Int(), int64(4))
			tooMany := m.Post(route, `{"model":"embed","input":"a","dimensions":33}`)
			m.Contains(fmt.Sprint(tooMany.Status, tooMany.Body), "400", "dimensions", "only 32")
		}
		packed := m.Post("/v1/embeddings", `{"model":"embed","input":"a","dimensions":3,"encoding_format":"base64"}`)
		m.Equal("three floats in base64", len(packed.Get("data.0.embedding").Str), 16)
	})
}

func TestAServerIsCalledInTheWayThatHasWorked(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		s := serveChatOnly(m, 8000, func(w http.ResponseWriter, body gjson.Result) {
			switch {
			case body.Get("max_tokens").Exists():
				http.Error(w, `{"error":{"message":"Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}}`, http.StatusBadRequest)
			case body.Get("messages.0.content").Str == "fail":
				http.Error(w, "no", http.StatusInternalServerError)
			default:
				streamHi(w, body)
			}
		}, "org/m", "other")
		m.Serve()
		routesTried := func(path, text string) (routes string) {
			before := len(s.calls())
			m.Post(path, chatBody("/v1/messages", "other", text, ""))
			for _, call := range s.calls()[before:] {
				routes += " " + call.uri
			}
			return routes
		}
		const all = " /v1/messages /v1/chat/completions /v1/chat/completions"
		m.Equal("a call that fails", routesTried("/v1/messages", "fail"), all)
		m.Equal("the first that works", routesTried("/v1/messages", "hi"), all)
		m.Equal("the next", routesTried("/v1/messages", "hi"), " /v1/chat/completions")
		m.Equal("its limit", gjson.Get(s.lastCall().body, "max_completion_tokens").Raw, "50")

		name := m.Get("/v1/models").Get("data.0.owned_by").Str
		for route := range chatRoutes {
			for _, prefix := range []string{"/m/org%2Fm", "/s/" + name + "/m/org%2Fm"} {
				m.Equal(prefix+route, answeredBy(m.Post(prefix+route, chatBody(route, "vendors-own", "hi", ""))), name+" org/m")
				m.Equal("the model that the server heard", gjson.Get(s.lastCall().body, "model").Str, "org/m")
			}
		}
		reply := m.Post("/v1/responses", `{"input":"hi","metadata":{},"novel":1,"tools":[{"type":"web_search"}]}`, "Origin", "http://localhost:5173")
		m.Equal("what was dropped", reply.Header.Get("X-Paperclip-Dropped"), "tools.web_search, novel")
		m.Contains(reply.Header.Get("Access-Control-Expose-Headers"), "X-Paperclip-Dropped")
		m.Equal("a field that cannot be honoured", m.Post("/v1/responses", `{"input":"hi","background":true}`).Get("error.param").Str, "background")
		m.Equal("a count", m.Post("/v1/messages/count_tokens", chatBody("/v1/messages", "other", "twelve bytes", "")).Body, `{"estimated":true,"input_tokens":8}`)
	})
}

func TestAServerWithOnlyResponsesServesEveryClient(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		serveModels(m, 8000, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v1/responses" {
				http.NotFound(w, r)
				return
			}
			pushEvents(w, `data: {"type":"response.output_text.delta","delta":"Bonjour"}`+"\n\n"+`data: {"type":"response.completed","response":{"status":"completed"}}`+"\n\n")
		}, "m")
		m.Serve()
		for route := range chatRoutes {
			m.Contains(m.Post(route, chatBody(route, "m", "hi", `,"stream":true`)).Body, `"Bonjour"`)
		}
	})
}

func TestAPageCannotLoadUnloadOrResizeAModel(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Ollama("hello")
		m.Serve()
		loaded := func() string { return m.Get("http://127.0.0.1:11434/api/ps").Get("models.#.context_length").Raw }
		page := func(body string) testbed.Reply { return m.Post("/api/chat", body, "Origin", "http://localhost:5173") }
		m.Equal("the page's call to load", page(`{"model":"hello"}`).Get("done").Raw+loaded(), "true[]")
		const greedy = `,"stream":false,"keep_alive":0,"options":{"num_ctx":16384,"num_gpu":1,"temperature":0}`
		reply := page(chatBody("/api/chat", "hello", "hi", greedy))
		m.Equal("what was dropped", reply.Header.Get("X-Paperclip-Dropped"), "keep_alive, options.num_ctx, options.num_gpu")
		page(`{"model":"hello","keep_alive":0}`)
		m.Equal("what is loaded", loaded(), "[4096]")
		m.Equal("a program's call to unload", m.Post("/api/chat", `{"model":"hello","keep_alive":0}`).Get("done_reason").Str, "unload")
		m.Until("the model is unloaded", func() bool { return loaded() == "[]" })
	})
}

func TestAStreamOfTwoChoicesIsWholeOnlyWhenBothHaveEnded(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		choice := func(index int, rest string) string {
			return fmt.Sprintf(`data: {"choices":[{"index":%d,%s}]}`+"\n\n", index, rest)
		}
		const more, stop = `"delta":{"content":"a"},"finish_reason":null`, `"delta":{},"finish_reason":"stop"`
		streams := map[string]string{
			"whole":       choice(0, more) + choice(1, more) + choice(0, stop) + choice(1, stop),
			"interleaved": choice(0, more) + choice(0, more) + choice(1, more) + choice(0, stop),
			"in-turn":     choice(0, more) + choice(0, stop),
		}
		serveChatOnly(m, 8000, func(w http.ResponseWriter, body gjson.Result) { pushEvents(w, streams[body.Get("model").Str]) }, "whole", "interleaved", "in-turn")
		m.Serve()
		for model, sent := range streams {
			added, _ := strings.CutPrefix(m.Post("/v1/chat/completions", chatBody("/v1/chat/completions", model, "hi", `,"n":2,"stream":true`)).Body, sent)
			m.Equal(model+" ends in "+added, strings.HasPrefix(added, `data: {"error":`), model != "whole")
		}
	})
}

func TestAKilledRuntimeMakesEachOfficialClientRaise(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		ollama := roomyOllama(m)
		llama, _ := m.LlamaServer([]string{"endless"}, "-c", "400000", "-np", "4")
		m.Serve()
		m.Await("llama.cpp", "healthy")
		clients := m.Start(m.Command("discoverer", "env", "--", testbed.Need(t, "node"), sdkScript(m, "killed.mjs")))
		clients.Await("all streaming")
		ollama.Stop()
		llama.Stop()
		clients.Await("all raised")
	})
}
