package tests

import (
	"strings"
	"testing"

	"paperclip-discoverer/internal/testbed"
)

func TestAModelThatCannotSeeAnswersNoQuestionAboutAnImageAndStillCarriesOn(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Ollama("hello")
		m.LlamaServer([]string{"hello"})
		m.Serve()
		m.Await("ollama", "healthy")
		m.Await("llama.cpp", "healthy")
		const answer, more = `,{"role":"assistant","content":"Hm."}`, `,{"role":"user","content":"Never mind."}`
		for _, service := range []string{"/s/ollama", "/s/llama.cpp"} {
			for route, question := range map[string]string{
				"/v1/chat/completions": `{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,IMAGE"}},{"type":"text","text":"What is it?"}]}`,
				"/v1/responses":        `{"role":"user","content":[{"type":"input_image","image_url":"data:image/png;base64,IMAGE"}]}`,
				"/v1/messages":         `{"role":"user","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"IMAGE"}}]}`,
				"/api/chat":            `{"role":"user","content":"What is it?","images":["IMAGE"]}`,
			} {
				question = strings.Replace(question, "IMAGE", "iVBORw0K"+strings.Repeat("AAAA", len(service)*100+len(route)), 1)
				post := func(messages string) testbed.Reply {
					field := map[bool]string{true: "input", false: "messages"}[route == "/v1/responses"]
					return m.Post(service+route, `{"model":"hello","stream":false,"`+field+`":[`+messages+`]}`)
				}
				// The second has more after the image than the first, and yet is another conversation.
				for _, messages := range []string{more[1:] + "," + question, question + more, question, question} {
					refused := post(messages)
					m.Equal("the status of a question to "+service+route, refused.Status, 400)
					m.Contains(refused.Body, "cannot see images", "a model with vision")
				}
				for _, messages := range []string{question + more, question + answer + more} {
					reply := post(messages)
					m.Contains(reply.Body, helloText)
					m.Equal("what was dropped", reply.Header.Get("X-Paperclip-Dropped"), "images")
				}
			}
			screenshot := m.Post(service+"/v1/messages", `{"model":"hello","messages":[{"role":"user","content":"Look."},
				{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"look","input":{}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"a",
				"content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"iVBORw0KGgo="}}]}]}]}`)
			m.Contains(screenshot.Body, helloText)
		}
		// These models count a token for each byte.
		plain := m.Post("/api/chat", `{"model":"hello:latest","stream":false,"messages":[{"role":"user","content":"a"}`+answer+more+`]}`)
		noted := m.Post("/api/chat", `{"model":"hello:latest","stream":false,"messages":[{"role":"user","content":"a","images":["iVBORw0KGgo="]}`+answer+more+`]}`)
		m.Equal("the model read a note", noted.Get("prompt_eval_count").Int() > plain.Get("prompt_eval_count").Int()+100, true)
		m.Equal("reading the prompt took time", noted.Get("prompt_eval_duration").Int() > 0, true)
	})
}
