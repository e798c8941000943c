// Package responses is OpenAI's Responses API.
package responses

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/dialect/sse"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

// Service calls a server's Responses API. It has the server store nothing.
var Service = &dialect.Service{
	Path: "/v1/responses", WriteRequest: writeRequest, ReadEvent: readEvent, ReadWhole: readWhole, Watch: Watch,
	Optional: []dialect.Optional{{Field: "effort", Refusal: "effort"}},
}

func writeRequest(e *dialect.Encoder, r *llm.Request) {
	e.Raw(`{"model":`).String(r.Model).Raw(`,"input":[`)
	for m := range r.Messages.All() {
		e.DropSpeaker(m)
		writeItems(e, m)
	}
	e.Raw("]")
	if r.Tools.Len() > 0 {
		e.Key("tools").Raw("[")
		for tool := range r.Tools.All() {
			if r.ToolChoice.Name == "" || r.ToolChoice.Name == tool.Name {
				e.Comma().Raw(`{"type":"function"`)
				e.Tool(tool, "parameters")
				e.Key("strict").Raw(strconv.FormatBool(tool.Strict)).Raw("}")
			}
		}
		e.Raw("]")
		openai.WriteToolMode(e, r)
	}
	switch {
	case r.Format.Schema != "":
		e.Raw(`,"text":{"format":{"type":"json_schema"`)
		openai.WriteSchema(e, r.Format)
		e.Raw("}}")
	case r.Format.JSON:
		e.Raw(`,"text":{"format":{"type":"json_object"}}`)
	}
	if r.MaxTokens > 0 {
		e.Key("max_output_tokens").Int(r.MaxTokens)
	}
	if r.Effort != "" && e.Takes("effort") {
		e.Raw(`,"reasoning":{"effort":`).Quoted(r.Effort).Raw("}")
	} else if r.Effort != "" {
		e.Drop("reasoning_effort")
	}
	if r.Stop != "" {
		e.RefuseField("stop")
	}
	if r.Logprobs {
		e.Raw(`,"include":["message.output_text.logprobs"]`).Field("top_logprobs", r.TopLogprobs)
	}
	e.Sampling(r, "top_k", "min_p", "seed", "repeat_penalty")
	e.DropOptions(r)
	e.RefuseCompletion(r.Completion)
	e.Raw(`,"store":false,"stream":true}`)
}

// writeItems writes a message, and then its tool calls. Past reasoning is left out: a server takes back only its own, by an id.
func writeItems(e *dialect.Encoder, m *llm.Message) {
	if m.Role == llm.ToolResult {
		e.Comma().Raw(`{"type":"function_call_output","call_id":`).Quoted(m.CallID).Key("output")
		writeContent(e, m)
	} else if m.Has(llm.TextPart) || m.HasImage() {
		e.Comma().Raw(`{"role":"`).Raw(string(m.Role)).Raw(`","content":`)
		writeContent(e, m)
	}
	for call := range m.Of(llm.ToolCallPart) {
		e.Comma().Raw(`{"type":"function_call","call_id":`).Quoted(call.ID).Key("name").Quoted(call.Name).Key("arguments")
		e.ArgumentsString(call)
		e.Raw("}")
	}
}

// writeContent completes an item.
func writeContent(e *dialect.Encoder, m *llm.Message) {
	if !m.HasImage() {
		e.Joined(m, llm.TextPart)
		e.Raw("}")
		return
	}
	e.Raw("[")
	for i := range m.Parts {
		if p := &m.Parts[i]; p.IsImage() {
			e.Comma().Raw(`{"type":"input_image","image_url":`)
			e.ImageURL(p)
			e.Raw("}")
		} else if p.Kind == llm.TextPart && p.Text != "" {
			e.Comma().Raw(`{"type":"input_text","text":`).Quoted(p.Text).Raw("}")
		}
	}
	e.Raw("]}")
}

func readEvent(r *dialect.Reply, _ string, data gjson.Result) {
	switch data.Get("type").Str {
	case "response.output_text.delta", "response.refusal.delta":
		r.Logprobs(data.Get("logprobs"))
		r.Text(data.Get("delta").Str)
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta":
		r.Reasoning(data.Get("delta").Str)
	case "response.output_item.done":
		readCall(r, data.Get("item"))
	case "response.completed", "response.incomplete", "response.failed":
		finish(r, data.Get("response"))
	case "error":
		r.Fail(paperclip.UpstreamInterrupted, "failed: "+cmp.Or(dialect.ErrorText(data), data.Raw))
	default:
		r.Reported(data)
	}
}

func readWhole(r *dialect.Reply, body gjson.Result) {
	output := body.Get("output")
	if !output.IsArray() {
		r.Fail(paperclip.ProtocolError, `sent a reply with no "output" in it`)
		return
	}
	for item := range output.Values() {
		take, parts := r.Text, item.Get("content").Array()
		if item.Get("type").Str == "reasoning" {
			take = r.Reasoning
			if len(parts) == 0 {
				parts = item.Get("summary").Array()
			}
		}
		for _, part := range parts {
			r.Logprobs(part.Get("logprobs"))
			take(cmp.Or(part.Get("text").Str, part.Get("refusal").Str))
		}
		readCall(r, item)
	}
	finish(r, body)
}

func readCall(r *dialect.Reply, item gjson.Result) {
	if item.Get("type").Str == "function_call" {
		r.Calls.Add(int64(r.Calls.Len()), item.Get("call_id").Str, item.Get("name").Str, item.Get("arguments").String())
	}
}

func finish(r *dialect.Reply, response gjson.Result) {
	if r.Reported(response) {
		return
	}
	r.Usage = readUsage(response.Get("usage"))
	if response.Get("status").Str == "completed" {
		r.Finish("")
	} else {
		r.Finish(cmp.Or(response.Get("incomplete_details.reason").Str, response.Get("status").Str))
	}
	r.Close()
}

func readUsage(usage gjson.Result) llm.Usage {
	return llm.Usage{
		Input: usage.Get("input_tokens").Int(), Cached: usage.Get("input_tokens_details.cached_tokens").Int(),
		Output: usage.Get("output_tokens").Int(), Reasoning: usage.Get("output_tokens_details.reasoning_tokens").Int(),
	}
}

type watcher struct {
	ended  bool
	usage  llm.Usage
	events int64
}

// Watch returns a watcher for one stream.
func Watch(string, rawjson.Object) dialect.Watcher { return new(watcher) }

func (w *watcher) Ended() bool      { return w.ended }
func (w *watcher) Usage() llm.Usage { return w.usage }

func (w *watcher) Fail(err *apierror.Error, out *dialect.Output) { writeFailure(err, w.events, out) }

func (w *watcher) Pass(e sse.Event, out *dialect.Output) *apierror.Error {
	data := rawjson.View(e.Data)
	switch kind := gjson.Get(data, "type").Str; {
	case kind == "response.completed" || kind == "response.incomplete" || kind == "response.failed":
		w.ended, w.usage = true, readUsage(gjson.Get(data, "response.usage"))
	case kind == "error" || !strings.HasPrefix(kind, "response.") && dialect.HasError(data):
		w.ended = true
	}
	w.events++
	out.Raw(rawjson.View(e.Raw))
	return nil
}
