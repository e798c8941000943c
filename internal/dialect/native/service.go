package native

import (
	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/paperclip"
)

// Service calls the chat route of a Paperclip service.
var Service = &dialect.Service{Path: "/v1/chat", WriteRequest: writeRequest, ReadEvent: readEvent, ReadWhole: readWhole}

// writeRequest writes a conversation out as a transcript, since the service takes only one text.
func writeRequest(e *dialect.Encoder, r *llm.Request) {
	const remedy = "leave them out, or choose another model"
	if r.Tools.Len() > 0 {
		e.Refuse("tools", "tools", remedy)
	}
	if _, images := r.Size(); images > 0 {
		e.Refuse("messages", "images", remedy)
	}
	if r.Format.JSON {
		e.RefuseField("response_format")
	}
	if r.Logprobs {
		e.RefuseField("logprobs")
	}
	if r.Effort != "" && r.Effort != llm.NoEffort {
		e.Drop("reasoning_effort")
	}
	e.DropOptions(r)
	e.RefuseCompletion(r.Completion)
	e.Raw(`{"query":"`)
	separator := ""
	for m := range r.Messages.All() {
		e.DropSpeaker(m)
		e.Raw(separator)
		if r.Messages.Len() > 1 {
			e.Raw(string(m.Role)).Raw(": ")
		}
		e.Texts(m, llm.TextPart)
		for call := range m.Of(llm.ToolCallPart) {
			e.Raw(`\n`).Text(call.Name).Raw(" ")
			if call.Arguments.IsString() {
				e.Text(call.Arguments.Text())
			} else {
				e.Escaped(string(call.Arguments))
			}
		}
		separator = `\n\n`
	}
	e.Raw(`"`)
	if r.Model != "" {
		e.Key("model").String(r.Model)
	}
	if r.MaxTokens > 0 {
		e.Key("max_tokens").Int(r.MaxTokens)
	}
	e.Sampling(r)
	e.Stop("stop", r)
	e.Raw("}")
}

func readEvent(r *dialect.Reply, name string, data gjson.Result) {
	switch {
	case name == "token":
		r.Text(data.Get("text").Str)
	case !r.Reported(data) && name == "done":
		finish(r, data)
	}
}

// readWhole reads the reply of a service that does not stream: its own, in an envelope or not, or a model server's.
func readWhole(r *dialect.Reply, body gjson.Result) {
	switch data := body.Get("data"); {
	case body.Get("choices").IsArray():
		openai.Service.ReadWhole(r, body)
		return
	case body.Get("content").IsArray():
		anthropic.Service.ReadWhole(r, body)
		return
	case data.IsObject():
		body = data
	}
	for _, field := range []string{"text", "response", "content", "message.content"} {
		if text := body.Get(field); text.Type == gjson.String {
			r.Text(text.Str)
			finish(r, body)
			return
		}
	}
	r.Fail(paperclip.ProtocolError, `sent a reply with no "text" in it`)
}

func finish(r *dialect.Reply, data gjson.Result) {
	r.Usage = openai.ReadUsage(data.Get("usage"))
	r.Finish(data.Get("finish_reason").Str)
	r.Close()
}
