// Package ollama is Ollama's native API. Unlike its /v1 routes, it reports a failure in
// mid-stream, and can refuse a prompt that it would otherwise cut short.
package ollama

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// Service calls Ollama's /api/chat.
var Service = &dialect.Service{
	Path: chatPath, PathOf: pathOf, WriteRequest: writeRequest, ReadEvent: readEvent, CannotForceTool: true, Embedder: embedder,
	LoadsOnEmptyCall: true,
	Optional:         []dialect.Optional{{Field: "think", Refusal: "think"}}, // only some models take a level
}

// The routes of a chat, and of a text to continue.
const (
	chatPath     = "/api/chat"
	GeneratePath = "/api/generate"
)

func pathOf(r *llm.Request) string {
	if r.Completion != nil {
		return GeneratePath
	}
	return chatPath
}

func writePrompt(e *dialect.Encoder, r *llm.Request) {
	for m := range r.Messages.All() {
		if m.Role == llm.System {
			e.Key("system")
		} else {
			e.Key("prompt")
		}
		e.Joined(m, llm.TextPart)
		writeImages(e, m)
	}
	c := r.Completion
	e.TextField("suffix", c.Suffix).TextField("template", c.Template).Field("context", c.History)
	if c.Raw {
		e.Raw(`,"raw":true`)
	}
}

func writeChat(e *dialect.Encoder, r *llm.Request) {
	e.Key("messages").Raw("[")
	toolNames := map[rawjson.Text]rawjson.Text{}
	for m := range r.Messages.All() {
		writeMessage(e, m, toolNames)
	}
	if r.ToolChoice.Mode == llm.RequireTool { // Ollama has no field for it
		e.Comma().Raw(`{"role":"user","content":"Answer by calling `).Text(cmp.Or(r.ToolChoice.Name, "one of the tools")).Raw(`."}`)
	}
	e.Raw("]")
	if r.MayCallTools() {
		e.FunctionTools(r)
	}
}

func writeRequest(e *dialect.Encoder, r *llm.Request) {
	e.Raw(`{"model":`).String(r.Model)
	if r.Completion != nil {
		writePrompt(e, r)
	} else {
		writeChat(e, r)
	}
	if r.Format.JSON {
		e.Field("format", cmp.Or(r.Format.Schema, `"json"`))
	}
	switch {
	case r.Effort == llm.NoEffort:
		e.Raw(`,"think":false`)
	case r.Effort != "" && e.Takes("think"):
		e.TextField("think", levelOf(r.Effort))
	case r.Effort != "":
		e.Drop("reasoning_effort")
	}
	if r.Logprobs {
		e.Raw(`,"logprobs":true`).Field("top_logprobs", r.TopLogprobs)
	}
	e.Field("keep_alive", r.KeepAlive).Raw(`,"stream":true,"truncate":false,"shift":false,"options":{`)
	e.Sampling(r)
	e.Stop("stop", r)
	if r.MaxTokens > 0 {
		e.Key("num_predict").Int(r.MaxTokens)
	}
	closeOptions(e.Writer, &r.Loading)
}

// closeOptions completes "options", and the request.
func closeOptions(w *rawjson.Writer, l *llm.Loading) {
	if l.Context > 0 {
		w.Key("num_ctx").Int(int64(l.Context))
	}
	if l.Batch > 0 {
		w.Key("num_batch").Int(int64(l.Batch))
	}
	for _, option := range l.Options {
		w.Comma().String(option.Name).Raw(":").JSON(option.Value)
	}
	w.Raw("}}")
}

// levelOf returns the nearest of Ollama's three levels of thinking.
func levelOf(effort rawjson.Text) rawjson.Text {
	switch effort {
	case "minimal", "low":
		return "low"
	case "medium":
		return effort
	}
	return "high"
}

// writeMessage keeps the names of the latest tool calls in toolNames, by id, since Ollama's templates want one with each result.
func writeMessage(e *dialect.Encoder, m *llm.Message, toolNames map[rawjson.Text]rawjson.Text) {
	e.DropSpeaker(m)
	e.Comma().Raw(`{"role":"`).Raw(string(m.Role)).Raw(`","content":`)
	e.Joined(m, llm.TextPart)
	if m.Has(llm.ReasoningPart) {
		e.Key("thinking")
		e.Joined(m, llm.ReasoningPart)
	}
	writeImages(e, m)
	if m.Has(llm.ToolCallPart) {
		clear(toolNames)
		e.Key("tool_calls").Raw("[")
		for call := range m.Of(llm.ToolCallPart) {
			e.Comma().Raw("{").TextField("id", call.ID).Key("function").Raw(`{"name":`).Quoted(call.Name).Key("arguments")
			e.ArgumentsObject(call)
			e.Raw("}}")
			if len(call.Name) <= dialect.MaxName {
				toolNames[call.ID] = call.Name
			}
		}
		e.Raw("]")
	}
	if m.Role == llm.ToolResult {
		e.TextField("tool_call_id", m.CallID).TextField("tool_name", cmp.Or(toolNames[m.CallID], m.Name))
	}
	e.Raw("}")
}

func writeImages(e *dialect.Encoder, m *llm.Message) {
	if m.Has(llm.ImageURLPart) {
		e.Refuse("messages", "an image by address", "send it as a base64 data URL")
	}
	if m.Has(llm.ImagePart) {
		e.Key("images").Raw("[")
		for image := range m.Of(llm.ImagePart) {
			e.Comma().Quoted(image.Text)
		}
		e.Raw("]")
	}
}

func readEvent(r *dialect.Reply, _ string, data gjson.Result) {
	var message gjson.Result
	done := false
	for key, value := range data.All() {
		switch key.Str {
		case "message":
			message = value
		case "response":
			r.Text(value.Str)
		case "thinking":
			r.Reasoning(value.Str)
		case "context":
			if value.IsArray() {
				r.History = strings.Clone(dialect.OneLine(value.Raw))
			}
		case "logprobs":
			r.Logprobs(value)
		case "done":
			done = value.Bool()
		case "error":
			if r.Reported(data) {
				return
			}
		}
	}
	r.Reasoning(message.Get("thinking").Str)
	r.Text(message.Get("content").Str)
	for _, call := range message.Get("tool_calls").Array() {
		r.Calls.Add(int64(r.Calls.Len()), call.Get("id").Str, call.Get("function.name").Str, call.Get("function.arguments").String())
	}
	if done {
		r.Usage = llm.Usage{Input: data.Get("prompt_eval_count").Int(), Output: data.Get("eval_count").Int()}
		if reason := data.Get("done_reason").Str; reason == "load" || reason == "unload" {
			r.Finish("")
		} else {
			r.Finish(reason)
		}
		r.Close()
	}
}
