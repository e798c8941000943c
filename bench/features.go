//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
)

// work is a call to the agent, what its service answers, and a text that the caller must get count times.
type work struct {
	path, body, reply, want string
	count                   int
}

const formType = "multipart/form-data; boundary=boundary"

// workloads name the model "chat" of an OpenAI server, "keyed/chat" of one with a stored key, and "llama" of Ollama.
var workloads = []struct {
	title string
	usual int
	build func(n int) work
}{
	{"messages of 3 KB, Messages to chat completions", 60, func(n int) work {
		return work{"/v1/messages", withModel(newConversation(20, n, n*3400).messages(), "chat"), tokenEvent + endEvents, " token", 1}
	}},
	{"messages of 1 KB, Responses to Ollama", 200, func(n int) work {
		return work{"/v1/responses", withModel(newConversation(20, n, n*1250).responses(), "llama"), ollamaEnd, "event: response.completed", 1}
	}},
	{"tokens of thinking, Ollama to Messages", 10_000, func(n int) work {
		const line = `{"model":"llama","created_at":"2027-01-02T17:23:20.%09dZ","message":{"role":"assistant","content":"","thinking":" token"},"done":false}` + "\n"
		return work{"/v1/messages", shortChat("llama"), numbered(line, n) + ollamaEnd, " token", n}
	}},
	{"tokens from a service with a stored key", 10_000, func(n int) work {
		return work{"/v1/chat/completions", shortChat("keyed/chat"), strings.Repeat(tokenEvent, n) + endEvents, " token", n}
	}},
	{"pieces of a tool call, passed through", 10_000, func(n int) work {
		return work{"/v1/chat/completions", shortChat("chat"), callInPieces(n), " token", n}
	}},
	{"pieces of a tool call, to Messages", 10_000, func(n int) work {
		return work{"/v1/messages", shortChat("chat"), callInPieces(n), " token", n}
	}},
	{"tools, each called once, to Responses", 100, func(n int) work {
		call := callEvent(`"index":%[1]d,"id":"call_%[1]d","type":"function","function":{"name":"tool_%[1]d","arguments":"{}"}`)
		return work{"/v1/responses", withModel(newConversation(n, 1, n<<10).responses(), "chat"), numbered(call, n) + endEvents, "event: response.output_item.done", n}
	}},
	{"vectors of 4,096, Ollama to base64", 50, func(n int) work {
		numbers := make([]string, 4096)
		for i := range numbers {
			numbers[i] = strconv.FormatFloat(rand.NormFloat64()/64, 'g', -1, 32)
		}
		body := `{"model":"llama","encoding_format":"base64","input":[` + strings.Repeat(`,"text"`, n)[1:] + `]}`
		return work{"/v1/embeddings", body, `{"embeddings":[` + strings.Repeat(",["+strings.Join(numbers, ",")+"]", n)[1:] + `]}`, `"index"`, n}
	}},
	{"MB of audio to transcribe", 3, func(n int) work {
		const part = "--boundary\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n"
		body := fmt.Sprintf(part+part+"--boundary--\r\n", "file", strings.Repeat("audio", n*1e6/5), "model", "chat")
		return work{"/v1/audio/transcriptions", body, `{"text":"heard"}`, "heard", 1}
	}},
}

const ollamaEnd = `{"message":{"content":"."},"done":true,"done_reason":"stop"}` + "\n"

func withModel(request object, model string) string {
	request["model"] = model
	return string(must(json.Marshal(request)))
}

// shortChat is a request in both chat completions and Messages.
func shortChat(model string) string {
	return withModel(object{"stream": true, "max_tokens": 1000, "messages": []object{{"role": "user", "content": "Hello"}}}, model)
}

// numbered joins format for each number below n.
func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func callEvent(fields string) string {
	return strings.Replace(tokenEvent, `"content":" token"`, `"tool_calls":[{`+fields+`}]`, 1)
}

func callInPieces(n int) string {
	return callEvent(`"index":0,"id":"call_1","type":"function","function":{"name":"write","arguments":"{\"text\":\""}`) +
		strings.Repeat(callEvent(`"index":0,"function":{"arguments":" token"}`), n) + callEvent(`"index":0,"function":{"arguments":"\"}"}`) + endEvents
}

// cannedServer lists models as both OpenAI and Ollama do, and answers any other request with reply.
func cannedServer(reply *atomic.Pointer[string]) *httptest.Server {
	lists := map[string]string{
		"/v1/models": `{"data":[{"id":"chat"}]}`, "/api/tags": `{"models":[{"name":"llama"}]}`, "/api/ps": `{"models":[]}`,
		"/api/show": `{"parameters":"num_ctx 10000000"}`,
	}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		text, listed := lists[r.URL.Path]
		if !listed && r.Method == http.MethodPost {
			text = *reply.Load()
		}
		if strings.HasPrefix(text, "data:") {
			w.Header().Set("Content-Type", "text/event-stream")
		}
		_, _ = io.WriteString(w, text)
	}))
}

// features times each kind of model call at a usual size and at ten times that, beside the same bytes sent straight to the service.
func features(h *harness) {
	var reply atomic.Pointer[string]
	reply.Store(new(string))
	var urls []any
	for range 3 {
		server := cannedServer(&reply)
		defer server.Close()
		urls = append(urls, server.URL)
	}
	h.write("key", "sk-0123456789abcdefghijklmnopqrstuvwxyz")
	h.write("config.yaml", "services:\n  plain: {url: %q, kind: vllm}\n  keyed: {url: %q, kind: vllm, api_key_file: key}\n  ollama: {url: %q, kind: ollama}\n", urls...)
	fmt.Printf("%-56s %9s %9s %9s %9s\n", "", "direct ms", "agent ms", "CPU ms", "peak MB")
	for _, load := range workloads {
		for _, size := range []int{load.usual, 10 * load.usual} {
			w := load.build(size)
			reply.Store(&w.reply)
			agent := h.serve(len(urls)) // a new one has no peak yet
			body, token := []byte(w.body), bytes.TrimSpace(must(os.ReadFile(filepath.Join(h.dir, "token"))))
			headers := []string{"Authorization", "Bearer " + string(token)}
			if body[0] != '{' {
				headers = append(headers, "Content-Type", formType)
			}
			if got := bytes.Count(fetch(agentURL+w.path, body, headers...), []byte(w.want)); got != w.count {
				log.Panicf("%d %s: the reply has %q %d times", size, load.title, w.want, got)
			}
			call := func(name, url string) contender {
				return timed(name, func() {
					answer := open(url+w.path, body, headers...)
					must(io.Copy(io.Discard, answer))
					check(answer.Close())
				})
			}
			peak, before := megabytes(agent, "VmHWM"), cpuTime(agent)
			times := compare(rounds, call("direct", fmt.Sprint(urls[0])), call("agent", agentURL))
			fmt.Printf("%7d %-48s %9.1f %9.1f %9.1f %9.0f\n", size, load.title, times["direct"], times["agent"], milliseconds(cpuTime(agent)-before)/rounds, peak)
			stop(agent)
		}
	}
}
