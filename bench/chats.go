//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os/exec"
	"strings"
)

const (
	chatTokens      = 200
	chatConnections = 16
	ollaPort        = 4040
)

// chats measures what chat clients send: streamed calls, small and of a coding tool's size, passed through and translated.
func chats(h *harness) {
	h.start(h.service(openAIPort, "-models", "1", "-tokens", fmt.Sprint(chatTokens)))
	h.caddy(4011, openAIPort)
	h.serve(1)
	for _, size := range []struct {
		name string
		conversation
	}{{"small", newConversation(0, 1, 200)}, {"large", newConversation(20, 60, 200<<10)}} {
		measure := func(name string, port int, path string, body object) contender {
			l := h.load(path, string(must(json.Marshal(body))))
			l.connections = chatConnections
			return contender{name, func() float64 {
				// A round's first call checks the reply, and lets the agent learn which routes the service has.
				if got := bytes.Count(fetch(urlOf(port)+path, []byte(l.body)), []byte(`" token"`)); got != chatTokens {
					log.Panicf("%s gave %d tokens of %d", name, got, chatTokens)
				}
				return l.rate(name, port).measure()
			}}
		}
		report("A "+size.name+" streamed chat, passed through", "calls/s", compare(rounds,
			measure("discoverer", agentPort, "/v1/chat/completions", size.completions()),
			measure("Caddy", 4011, "/v1/chat/completions", size.completions())))

		translated := []contender{
			measure("discoverer", agentPort, "/v1/messages", size.messages()),
			measure("discoverer, Responses", agentPort, "/v1/responses", size.responses()),
		}
		if h.olla != "" {
			olla := measure("Olla", ollaPort, "/olla/anthropic/v1/messages", size.messages())
			translated = append(translated, contender{olla.name, func() float64 {
				// The calls that wrk drops at a round's end can open Olla's circuit breaker. It then sends empty replies, with status 200.
				defer stop(h.serveOlla())
				return olla.measure()
			}})
		}
		report("A "+size.name+" streamed chat, Messages translated to chat completions", "calls/s", compare(rounds, translated...))
	}
}

// serveOlla starts Olla before the chat service, with no rate limit and no log of requests.
func (h *harness) serveOlla() *exec.Cmd {
	config := h.write("olla.yaml", `server:
  host: 127.0.0.1
  port: %d
  request_logging: false
  rate_limits: {global_requests_per_minute: 0, per_ip_requests_per_minute: 0}
logging: {level: error}
translators: {anthropic: {enabled: true, passthrough_enabled: false}}
discovery:
  static:
    endpoints:
      - {url: %q, name: service, type: openai-compatible, model_url: /v1/models, health_check_url: /v1/models, check_interval: 30s, check_timeout: 5s}
`, ollaPort, urlOf(openAIPort))
	cmd := h.server(ollaPort, "env", "-C", h.dir, "OLLA_LOG_LEVEL=error", "OLLA_FILE_OUTPUT=false", h.olla, "--config", config)
	until("Olla has the model", func() bool { return bytes.Contains(fetch(urlOf(ollaPort)+"/olla/models", nil), []byte("model-0")) })
	return cmd
}

type object = map[string]any

// conversation is a coding tool's request: a system prompt, tools, and turns in which every second reply calls a tool.
type conversation struct {
	system string
	tools  []tool
	turns  []turn
}

type tool struct {
	name, description string
	schema            object
}

// turn is a message of text. With a callID it is an assistant's call of a tool, or that call's result.
type turn struct{ role, text, callID string }

// newConversation returns a conversation of about size bytes. Its text is like source code, so JSON must escape some of it.
func newConversation(tools, turns, size int) (c conversation) {
	random := rand.New(rand.NewPCG(1, 1))
	words := strings.Split("func return error the a file of line \"name\" if { } ( ) := nil \n \n\t value request context café //", " ")
	text := func(length int) string {
		var b strings.Builder
		for b.Len() < length {
			b.WriteString(words[random.IntN(len(words))] + " ")
		}
		return b.String()
	}
	if tools > 0 {
		c.system = text(size / 10)
	}
	for i := range tools {
		properties := object{}
		for _, name := range []string{"path", "pattern", "content", "mode"} {
			properties[name] = object{"type": "string", "description": text(80)}
		}
		c.tools = append(c.tools, tool{fmt.Sprint("tool_", i), text(size / 10 / tools), object{"type": "object", "properties": properties, "required": []string{"path"}}})
	}
	for i := range turns {
		t := turn{role: []string{"user", "assistant"}[(turns-1-i)%2], text: text(size * 6 / 10 / turns)}
		if step := (turns - 1 - i) % 4; i > 0 && step < 2 && turns > 1 {
			t.callID = fmt.Sprint("call_", (turns-1-i)/4)
		}
		c.turns = append(c.turns, t)
	}
	c.turns[0].role = "user"
	return c
}

const arguments = `{"path":"internal/dispatch/send.go"}`

func (c conversation) completions() object {
	var messages, tools []object
	if c.system != "" {
		messages = append(messages, object{"role": "system", "content": c.system})
	}
	for _, t := range c.turns {
		m := object{"role": t.role, "content": t.text}
		if t.callID != "" && t.role == "user" {
			m["role"], m["tool_call_id"] = "tool", t.callID
		} else if t.callID != "" {
			m["tool_calls"] = []object{{"id": t.callID, "type": "function", "function": object{"name": "tool_0", "arguments": arguments}}}
		}
		messages = append(messages, m)
	}
	for _, t := range c.tools {
		tools = append(tools, object{"type": "function", "function": object{"name": t.name, "description": t.description, "parameters": t.schema}})
	}
	return withTools(object{"model": "model-0", "stream": true, "messages": messages}, tools)
}

func (c conversation) messages() object {
	var messages, tools []object
	for _, t := range c.turns {
		blocks := []object{{"type": "text", "text": t.text}}
		if t.callID != "" && t.role == "user" {
			blocks = []object{{"type": "tool_result", "tool_use_id": t.callID, "content": t.text}}
		} else if t.callID != "" {
			blocks = append(blocks, object{"type": "tool_use", "id": t.callID, "name": "tool_0", "input": json.RawMessage(arguments)})
		}
		messages = append(messages, object{"role": t.role, "content": blocks})
	}
	for _, t := range c.tools {
		tools = append(tools, object{"name": t.name, "description": t.description, "input_schema": t.schema})
	}
	return withTools(object{"model": "model-0", "stream": true, "max_tokens": 1000, "system": c.system, "messages": messages}, tools)
}

func (c conversation) responses() object {
	var input, tools []object
	for _, t := range c.turns {
		if t.callID != "" && t.role == "user" {
			input = append(input, object{"type": "function_call_output", "call_id": t.callID, "output": t.text})
			continue
		}
		input = append(input, object{"role": t.role, "content": t.text})
		if t.callID != "" {
			input = append(input, object{"type": "function_call", "call_id": t.callID, "name": "tool_0", "arguments": arguments})
		}
	}
	for _, t := range c.tools {
		tools = append(tools, object{"type": "function", "name": t.name, "description": t.description, "parameters": t.schema})
	}
	return withTools(object{"model": "model-0", "stream": true, "store": false, "instructions": c.system, "input": input}, tools)
}

func withTools(request object, tools []object) object {
	if tools != nil {
		request["tools"] = tools
	}
	return request
}
