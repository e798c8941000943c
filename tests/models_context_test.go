package tests

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"paperclip-discoverer/internal/testbed"
)

// textRoutes has a body for each route that takes a prompt, with TEXT for it, and where the reply has the server's count of it.
var textRoutes = []struct{ path, body, count string }{
	{"/v1/chat", `"query":"TEXT"`, "..#(usage).usage.prompt_tokens"},
	{"/v1/code", `"prompt":"TEXT"`, "..#(usage).usage.prompt_tokens"},
	{"/v1/agent", `"input":"TEXT"`, "..#(usage).usage.prompt_tokens"},
	{"/v1/chat/completions", `"messages":[{"role":"user","content":"TEXT"}]`, "usage.prompt_tokens"},
	{"/v1/completions", `"prompt":"TEXT"`, "usage.prompt_tokens"},
	{"/v1/responses", `"input":"TEXT"`, "usage.input_tokens"},
	{"/v1/messages", `"max_tokens":32000,"messages":[{"role":"user","content":"TEXT"}]`, "usage.input_tokens"},
	{"/api/chat", `"stream":false,"messages":[{"role":"user","content":"TEXT"}]`, "prompt_eval_count"},
	{"/api/generate", `"stream":false,"prompt":"TEXT"`, "prompt_eval_count"},
}

var embeddingRoutes = []struct{ path, body, count string }{
	{"/v1/embeddings", `"input":["a","TEXT"]`, "usage.prompt_tokens"},
	{"/api/embed", `"input":"TEXT"`, "prompt_eval_count"},
	{"/api/embeddings", `"prompt":"TEXT"`, ""},
}

// withTokens completes a body with a model, and a text of that many of its tokens.
func withTokens(model, body string, tokens int) string {
	return `{"model":"` + model + `",` + strings.Replace(body, "TEXT", strings.Repeat("x", tokens), 1) + "}"
}

func loadedContext(m *testbed.Machine, model string) int64 {
	return m.Get("http://127.0.0.1:11434/api/ps").Get(`models.#(name=="` + model + `:latest").context_length`).Int()
}

func TestAPromptThatCannotFitIsRefusedOnEveryRoute(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Ollama("hello", "embed")
		m.LlamaServer([]string{"hello"})
		m.LlamaServer([]string{"embed"}, "--embeddings")
		m.Config("max_context: 4096\n")
		m.Serve()
		m.Await("ollama", "healthy")
		refused := func(path, body string) {
			reply := m.Post(path, body)
			what := path + " " + body[:30]
			m.Equal(what+": "+reply.Body[:min(len(reply.Body), 300)], fmt.Sprint(reply.Status, reply.Code()), "400INVALID_INPUT")
			switch {
			case path == "/v1/messages":
				m.Contains(reply.Get("error.type").Str+reply.Get("error.message").Str, "invalid_request_errorprompt is too long")
			case strings.HasPrefix(path, "/api/"):
				m.Contains(reply.Get("error").Str, "exceeds the context length")
			case reply.Get("error").IsObject():
				m.Equal(what, reply.Get("error.code").Str, "context_length_exceeded")
			default:
				m.Contains(reply.Get("message").Str, "context")
			}
		}
		var llamaChat, llamaEmbed string
		m.Until("both llama-servers are listed", func() bool {
			services := m.Get("/_paperclip-discovery").Get(`services.#(kind=="llama.cpp")#`)
			llamaChat, llamaEmbed = services.Get(`#(models.0.name=="hello").name`).Str, services.Get(`#(models.0.name=="embed").name`).Str
			return llamaChat != "" && llamaEmbed != ""
		})
		for _, route := range textRoutes {
			refused(route.path, withTokens("ollama/hello", route.body, 5000))
			refused(route.path, withTokens(llamaChat+"/hello", route.body, 5000))
		}
		for _, route := range embeddingRoutes {
			refused(route.path, withTokens("ollama/embed", route.body, 5000))
			refused(route.path, withTokens(llamaEmbed+"/embed", route.body, 5000))
		}
	})
}

func TestMixingRoutesNeverReloadsAnOllamaModel(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		ollama := m.Ollama("hello", "embed")
		m.Serve()
		m.Await("ollama", "healthy")
		// Calls of both sizes come together, as a coding tool's first turn and its request for a title do.
		var calls sync.WaitGroup
		for _, tokens := range []int{9300, 10, 9300, 10} {
			calls.Go(func() {
				if reply := m.Post("/v1/chat", withTokens("hello", `"query":"TEXT"`, tokens)); !strings.Contains(reply.Body, `"stop"`) {
					t.Errorf("a call of %d tokens gave %s", tokens, reply.Body)
				}
			})
		}
		calls.Wait()
		m.Equal("the long embedding's count", m.Post("/v1/embeddings", withTokens("embed", `"input":"TEXT"`, 4200)).Get("usage.prompt_tokens").Int() >= 4200, true)
		chatWith(m, "/v1/chat", `{"model":"hello","query":"hi"}`)
		m.Equal("the contexts", fmt.Sprint(loadedContext(m, "hello"), loadedContext(m, "embed")), "16384 8192")

		before := ollama.Loads()
		m.Equal("loads are counted", before > 2, true)
		for _, tokens := range []int{10, 4200} {
			for model, routes := range map[string][]struct{ path, body, count string }{"hello": textRoutes, "embed": embeddingRoutes} {
				for _, route := range routes {
					reply := m.Post(route.path, withTokens(model, route.body, tokens))
					m.Equal(route.path+" answers "+reply.Body[:min(len(reply.Body), 200)], reply.Status, http.StatusOK)
					m.Equal(route.path+" has the whole text", route.count == "" || reply.Get(route.count).Int() >= int64(tokens), true)
				}
			}
		}
		m.Post("/api/chat", withTokens("hello", `"options":{"num_ctx":2048},`+oneMessage, 0))
		m.Post("/api/chat", withTokens("hello", `"options":{"num_ctx":65536},`+oneMessage, 0), "Origin", "http://localhost:5173")
		m.Post("/api/generate", `{"model":"hello"}`)
		m.CLI("warm", "hello", "embed")
		m.Equal("the loads", ollama.Loads(), before)

		m.CLI("unload", "hello")
		m.CLI("warm", "hello")
		chatWith(m, "/v1/chat", withTokens("hello", `"query":"TEXT"`, 10))
		m.Equal("the loads, after warming", ollama.Loads(), before+1)

		m.Post("/api/chat", withTokens("hello", `"options":{"num_ctx":40000},`+oneMessage, 0))
		chatWith(m, "/v1/chat", withTokens("hello", `"query":"TEXT"`, 10))
		m.Equal("the context that a program asked for", loadedContext(m, "hello"), int64(40000))
	})
}

func TestALargerContextSetInOllamaStands(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		ollama := m.Ollama("hello")
		m.Config("max_context: 8192\n")
		m.Serve()
		usable := func() int64 { return m.Await("ollama", "healthy").Get("models.0.context").Int() }
		ask := func(tokens int) { chatWith(m, "/v1/chat", withTokens("hello", `"query":"TEXT"`, tokens)) }
		m.Equal("the context that a call can use", usable(), int64(8192))
		ask(5000)
		m.Equal("the context that we raised", loadedContext(m, "hello"), int64(8192))

		ollama.Stop()
		m.Await("ollama", "stopped")
		t.Setenv("OLLAMA_CONTEXT_LENGTH", "12000")
		ollama = m.Ollama()
		m.Equal("the context that a call can use after the restart", usable(), int64(12000))
		ask(10)
		ask(8500)
		m.Equal("the context and the loads", fmt.Sprint(loadedContext(m, "hello"), ollama.Loads()), "12000 1")

		m.Post("http://127.0.0.1:11434/api/generate", `{"model":"hello","shift":false,"options":{"num_ctx":20000}}`)
		m.CLI("rescan")
		ask(10)
		m.Equal("the size that another program loaded it with", fmt.Sprint(loadedContext(m, "hello"), ollama.Loads()), "20000 2")
	})
}

func TestRecentCallsAndMetricsCountTokens(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.LlamaServer([]string{"hello"})
		m.Serve()
		m.Await("llama.cpp", "healthy")
		m.Post("/v1/chat", `{"query":"hi"}`, "User-Agent", "Mozilla/5.0 (X11)")
		m.Post("/v1/chat/completions", "{"+oneMessage+"}", "User-Agent", "OpenAI/JS 6.49.0")
		m.Post("/v1/chat/completions", `{"stream":true,"stream_options":{"include_usage":true},`+oneMessage+"}", "User-Agent", "claude-cli/2.1 (external)")
		m.Until("the calls are recorded", func() bool { return m.Get("/_paperclip-calls").Get("calls.#").Int() == 3 })
		calls := m.Get("/_paperclip-calls").Get("calls")
		m.Contains(calls.Get("#.[client,tokens_in,tokens_out]").Raw, `["claude-cli/2.1",22,10]`, `["OpenAI/JS",22,10]`, `["browser",22,10]`)
		for _, call := range calls.Get(`#(client!="OpenAI/JS")#`).Array() { // a whole reply does not show its first token
			first := call.Get("first_token_ms").Float()
			m.Equal("the time to the first token in "+call.Raw, first > 0 && first <= call.Get("ms").Float(), true)
		}
		metrics := m.Metrics()
		m.Equal("the tokens in", metrics[`discoverer_tokens_total{route="/v1/chat/completions",direction="in"}`], 44)
		m.Equal("the tokens out", metrics[`discoverer_tokens_total{route="/v1/chat",direction="out"}`], 10)
		m.Equal("the first tokens", metrics[`discoverer_first_token_seconds_count{route="/v1/chat"}`], 1)
	})
}

// The agent's guess at this text's tokens is too low, so it learns the need from Ollama's refusal.
func TestOllamasContextGrowsOnEveryEmbeddingRoute(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Ollama("embed")
		m.Serve()
		m.Await("ollama", "healthy")
		reply := m.Post("/api/embeddings", withTokens("embed", `"prompt":"TEXT"`, 4200))
		m.Equal("the vector's size in "+reply.Body, reply.Get("embedding.#").Int(), int64(32))
		m.Equal("the context", loadedContext(m, "embed"), int64(8192))
		m.Equal("a call with no text", m.Post("/api/embed", `{"model":"embed"}`).Get("embeddings").Raw, "[]")
	})
}
