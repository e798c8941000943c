package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/testbed"
)

const oneField = `{"type":"object","properties":{"a":{"enum":["b"]}},"required":["a"],"additionalProperties":false}`

func TestWhatLlamaServerWouldIgnoreIsHonouredOrRefused(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.LlamaServer([]string{"hello"})
		m.LlamaServer([]string{"tool"})
		m.Serve()
		m.Until("both are listed", func() bool { return m.Get("/v1/models").Get("data.#").Int() == 2 })
		const chat, messages = "/v1/chat/completions", "/v1/messages"
		post := func(route, model, more string) testbed.Reply {
			return m.Post(route, chatBody(route, model, "hi", `,"seed":1`+more))
		}

		for _, text := range []string{
			post(chat, "hello", `,"max_tokens":40,"response_format":{"type":"json_object"}`).Get("choices.0.message.content").Str,
			post("/api/chat", "hello", `,"stream":false,"options":{"num_predict":40,"seed":1},"format":"json"`).Get("message.content").Str,
		} {
			m.Equal(fmt.Sprintf("%q begins as JSON", text), strings.HasPrefix(text, "{"), true)
		}

		forced := func(name string) string {
			return `,"max_tokens":30,"tools":` + weatherTool + `,"tool_choice":{"type":"function","function":{"name":"` + name + `"}}`
		}
		m.Equal("the forced call", post(chat, "tool", forced("get_weather")).Get("choices.0.message.tool_calls.0.function.name").Str, "get_weather")
		m.Equal("the end of a model that never calls it", post(chat, "hello", forced("get_weather")).Get("choices.0.finish_reason").Str, "length")

		for _, more := range []string{
			`"response_format":{"type":"json_object"}`, `"tool_choice":{"type":"auto"}`, `"tool_choice":{"type":"any"}`,
			`"tool_choice":{"type":"function","name":"get\u005fweather"}`,
			`"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[{"type":"function","function":{"name":"get_weather"}}]}}`,
		} {
			reply := post(chat, "tool", `,"max_tokens":30,"tools":`+weatherTool+","+more)
			m.Equal("the call with "+more, reply.Get("choices.0.message.tool_calls.0.function.name").Str, "get_weather")
		}
		translated := post("/api/chat", "tool", `,"stream":false,"options":{"num_predict":30},"format":"json","tools":`+weatherTool)
		m.Equal("the call beside a format", translated.Get("message.tool_calls.0.function.name").Str, "get_weather")

		stopped := post(messages, "hello", `,"stop_sequences":["界"]`)
		m.Equal("the ending", stopped.Get("[stop_reason,stop_sequence]").Raw, `["stop_sequence","界"]`)
		shaped := post(messages, "hello", `,"stop_sequences":["界"],"output_config":{"format":{"type":"json_schema","schema":{"enum":["a"]}}}`)
		m.Contains(shaped.Get("content.0.text").Str, `"a"`)
		noTool := post(messages, "tool", `,"stop_sequences":["界"],"tools":[{"name":"get_weather","input_schema":{"type":"object"}}],"tool_choice":{"type":"none"}`)
		m.Equal("the ending with no tool allowed", noTool.Get("stop_reason").Str, "end_turn")

		for field, refused := range map[string]testbed.Reply{
			"tool_choice": post(chat, "tool", forced("other")),
			"functions":   post(chat, "tool", `,"functions":[{"name":"f"}]`),
			"echo":        m.Post("/v1/completions", `{"model":"hello","prompt":"a","echo":true}`),
			"suffix":      m.Post("/api/generate", `{"model":"hello","prompt":"a","suffix":"b"}`),
		} {
			m.Equal("the status for "+field, refused.Status, 400)
			m.Contains(refused.Body, field)
		}
		m.Equal("the status for the defaults", m.Post("/v1/completions", `{"model":"hello","prompt":"a","echo":false,"best_of":1,"suffix":null}`).Status, 200)
		m.Equal("the status for no more candidates than choices", m.Post("/v1/completions", `{"model":"hello","prompt":"a","n":2,"best_of":2}`).Status, 200)
	})
}

func TestMessagesTellsWhichStopSequenceMatchedOnLlamaServer(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.LlamaServer([]string{"think"})
		m.LlamaServer([]string{"endless"})
		m.Serve()
		m.Until("both are listed", func() bool { return m.Get("/v1/models").Get("data.#").Int() == 2 })
		const messages, more = "/v1/messages", `,"thinking":{"type":"enabled","budget_tokens":1024},"tools":[{"name":"f","input_schema":{"type":"object"}}]`
		for _, c := range [][3]string{
			{"endless", `["never","we go"]`, `[["on and on "],"stop_sequence","we go",5]`},
			{"think", `[" me","the"]`, `[["Hi "],"stop_sequence","the",7]`},
			{"think", `["there!"]`, `[["Hi there"],"end_turn",null,8]`},
		} {
			reply := m.Post(messages, chatBody(messages, c[0], "hi", more+`,"stop_sequences":`+c[1]))
			m.Equal("the reply for "+c[1], reply.Get("[content.#.text,stop_reason,stop_sequence,usage.output_tokens]").Raw, c[2])
			m.Equal("the prompt is counted in "+reply.Body, reply.Get("usage.input_tokens").Int() > 0, true)
		}
	})
}

func TestAToolMayHaveASchemaThatIsTrueOrFalse(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Ollama("tool")
		m.LlamaServer([]string{"tool"})
		m.Serve()
		m.Await("ollama", "healthy")
		m.Await("llama.cpp", "healthy")
		const schema = `{"type":"object","properties":{"city":true,"old":false,"list":{"type":"array","items":true}},"required":["city"]}`
		for route, more := range map[string]string{
			"/v1/chat/completions": `,"tool_choice":"required","tools":[{"type":"function","function":{"name":"get_weather","parameters":` + schema + `}}]`,
			"/v1/messages":         `,"tool_choice":{"type":"any"},"tools":[{"name":"get_weather","input_schema":` + schema + `}]`,
		} {
			for _, model := range []string{"ollama/tool", "llama.cpp/tool"} {
				reply := m.Post(route, chatBody(route, model, "hi", more))
				arguments := reply.Get("choices.0.message.tool_calls.0.function.arguments").Str + reply.Get("content.0.input").Raw
				m.Equal("the city in "+reply.Body, gjson.Get(arguments, "city").Str, "Paris")
			}
		}
	})
}

func TestHalfAnEmojiDoesNotFailACallToLlamaServer(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.LlamaServer([]string{"hello"})
		m.LlamaServer([]string{"embed"}, "--embeddings", "--pooling", "mean")
		m.Serve()
		m.Until("both are listed", func() bool { return m.Get("/v1/models").Get("data.#").Int() == 2 })
		m.Contains(m.Post("/v1/chat/completions", chatBody("/v1/chat/completions", "hello", `a\ud83d`, "")).Body, helloText)
		for _, route := range []string{"/v1/embeddings", "/api/embed"} {
			m.Equal("the status of "+route, m.Post(route, `{"model":"embed","input":["a\ud83d","\ude42b"]}`).Status, 200)
		}
	})
}

func TestWhatOllamaWouldIgnoreIsNamedOrIsAnError(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Ollama("hello", "think")
		m.Serve()
		m.Await("ollama", "healthy")
		m.Until("both models can think", func() bool { return strings.Count(m.Get("/api/tags").Body, `"thinking"`) == 2 })
		post := func(model, more string) testbed.Reply {
			return m.Post("/api/chat", chatBody("/api/chat", model, "hi", `,"stream":false,"options":{"seed":1},"format":`+oneField+more))
		}
		named := m.Post("/v1/chat/completions", `{"model":"hello","messages":[{"role":"user","name":"Ann","content":"hi"}]}`)
		m.Equal("what was dropped", named.Header.Get("X-Paperclip-Dropped"), "messages.name")
		m.Contains(post("hello", "").Get("error").Str, "not JSON", "turn thinking off")
		m.Equal("the status of a call that only loads", m.Post("/api/generate", `{"model":"think","format":"json","stream":false}`).Status, 200)
		for _, reply := range []testbed.Reply{post("hello", `,"think":false`), post("think", "")} {
			m.Equal("the field in "+reply.Body, gjson.Get(reply.Get("message.content").Str, "a").Str, "b")
		}
	})
}

func TestAReplyThatFillsOllamasContextGetsMoreRoomNextTime(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Ollama("endless")
		m.Serve()
		m.Await("ollama", "healthy")
		written := func(text string, most int) int64 {
			reply := m.Post("/v1/chat/completions", chatBody("/v1/chat/completions", "endless", text, fmt.Sprintf(`,"max_tokens":%d`, most)))
			m.Equal("the ending", reply.Get("choices.0.finish_reason").Str, "length")
			return reply.Get("usage.completion_tokens").Int()
		}
		written("hi", 5)
		written("hi", 5)
		m.Equal("the context after the caller's own limit", loadedContext(m, "endless"), int64(4096))
		prompt := strings.Repeat("x", 4000)
		m.Equal("the first reply filled the context", written(prompt, 200) < 200, true)
		m.Equal("the tokens of the second", written(prompt, 200), int64(200))
	})
}
