// Package anthropic is Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

// Service calls a server's Messages API.
var Service = &dialect.Service{
	Path: "/v1/messages", WriteRequest: writeRequest, ReadEvent: readEvent, ReadWhole: readWhole, Watch: Watch, CountsTokens: true,
	Optional: []dialect.Optional{{Field: "effort", Refusal: "effort"}},
}

// defaultMaxTokens stands in where the caller sets no limit: the API insists on one.
const defaultMaxTokens = 8192

func writeRequest(e *dialect.Encoder, r *llm.Request) {
	e.Raw(`{"model":`).String(r.Model).Key("max_tokens").Int(cmp.Or(r.MaxTokens, defaultMaxTokens))
	writeMessages(e, r)
	if r.Tools.Len() > 0 {
		writeTools(e, r)
	}
	if r.Format.JSON && r.Format.Schema == "" {
		e.Refuse("response_format", `a "response_format" with no schema`, "give it one")
	}
	if r.Logprobs {
		e.RefuseField("logprobs")
	}
	effort := r.Effort
	switch {
	case effort == llm.NoEffort:
		effort = ""
		e.Raw(`,"thinking":{"type":"disabled"}`)
	case effort != "" && !e.Takes("effort"):
		effort = ""
		e.Drop("reasoning_effort")
	case effort == "minimal":
		effort = "low"
	}
	if effort != "" || r.Format.Schema != "" {
		e.Raw(`,"output_config":{`).TextField("effort", effort)
		if r.Format.Schema != "" {
			e.Key("format").Raw(`{"type":"json_schema","schema":`).JSON(r.Format.Schema).Raw("}")
		}
		e.Raw("}")
	}
	e.Sampling(r, "min_p", "seed", "presence_penalty", "frequency_penalty", "repeat_penalty")
	e.Stop("stop_sequences", r)
	e.DropOptions(r)
	e.RefuseCompletion(r.Completion)
	e.Raw(`,"stream":true}`)
}

func writeTools(e *dialect.Encoder, r *llm.Request) {
	e.Key("tools").Raw("[")
	for tool := range r.Tools.All() {
		e.Comma().Raw("{")
		e.Tool(tool, "input_schema")
		e.Raw("}")
	}
	e.Raw("]")
	switch choice := r.ToolChoice; {
	case choice.Mode == llm.NoTool:
		e.Raw(`,"tool_choice":{"type":"none"}`)
		return
	case choice.Name != "":
		e.Raw(`,"tool_choice":{"type":"tool","name":`).Quoted(choice.Name)
	case choice.Mode == llm.RequireTool:
		e.Raw(`,"tool_choice":{"type":"any"`)
	case r.OneToolCall:
		e.Raw(`,"tool_choice":{"type":"auto"`)
	default:
		return
	}
	if r.OneToolCall {
		e.Raw(`,"disable_parallel_tool_use":true`)
	}
	e.Raw("}")
}

// writeMessages writes "system" and "messages". A system message in mid-conversation stays where it is, as the user's.
func writeMessages(e *dialect.Encoder, r *llm.Request) {
	// closing ends what is open: the system's blocks, or a turn of tool results. The results of parallel calls must share a turn.
	const system, results = "]", "]}"
	closing, spoken := "", false
	for m := range r.Messages.All() {
		e.DropSpeaker(m)
		switch {
		case m.Role != llm.ToolResult && isEmpty(m): // the API refuses it
			continue
		case m.Role == llm.System && !spoken:
			if closing == "" {
				e.Key("system").Raw("[")
			}
			e.Comma().Raw(`{"type":"text","text":`)
			e.Joined(m, llm.TextPart)
			e.Raw("}")
			if m.HasImage() {
				e.Refuse("messages", "an image in a system message", "put it in a user message")
			}
			closing = system
			continue
		case !spoken:
			e.Raw(closing).Key("messages").Raw("[")
			closing, spoken = "", true
		}
		switch m.Role {
		case llm.ToolResult:
			if closing != results {
				e.Comma().Raw(`{"role":"user","content":[`)
			}
			writeID(e.Comma().Raw(`{"type":"tool_result","tool_use_id":`), m.CallID)
			if !isEmpty(m) {
				writeContent(e, m)
			}
			if m.Failed {
				e.Raw(`,"is_error":true`)
			}
			closing = results
		case llm.Assistant:
			e.Raw(closing).Comma().Raw(`{"role":"assistant"`)
			writeContent(e, m)
			closing = ""
		default:
			e.Raw(closing).Comma().Raw(`{"role":"user"`)
			writeContent(e, m)
			closing = ""
		}
		e.Raw("}")
	}
	e.Raw(closing)
	if !spoken {
		e.Key("messages").Raw("[")
	}
	e.Raw("]")
}

// isSent reports whether the API takes a part. It refuses empty text, and thinking that it has not signed.
func isSent(p *llm.Part) bool {
	return (p.Kind != llm.TextPart || p.Text != "") && (p.Kind != llm.ReasoningPart || p.Signature != "")
}

func isEmpty(m *llm.Message) bool {
	for i := range m.Parts {
		if isSent(&m.Parts[i]) {
			return false
		}
	}
	return true
}

func writeContent(e *dialect.Encoder, m *llm.Message) {
	e.Key("content")
	if len(m.Parts) == 1 && m.Parts[0].Kind == llm.TextPart {
		e.Quoted(m.Parts[0].Text)
		return
	}
	e.Raw("[")
	for i := range m.Parts {
		p := &m.Parts[i]
		if !isSent(p) {
			continue
		}
		e.Comma()
		switch p.Kind {
		case llm.TextPart:
			e.Raw(`{"type":"text","text":`).Quoted(p.Text)
		case llm.ImagePart:
			e.Raw(`{"type":"image","source":{"type":"base64","media_type":`).Quoted(p.MediaType).Key("data").Quoted(p.Text).Raw("}")
		case llm.ImageURLPart:
			e.Raw(`{"type":"image","source":{"type":"url","url":`).Quoted(p.Text).Raw("}")
		case llm.ReasoningPart:
			e.Raw(`{"type":"thinking","thinking":`).Quoted(p.Text).Key("signature").Quoted(p.Signature)
		case llm.ToolCallPart:
			writeID(e.Raw(`{"type":"tool_use","id":`), p.ID).Key("name").Quoted(p.Name).Key("input")
			e.ArgumentsObject(p)
		}
		e.Raw("}")
	}
	e.Raw("]")
}

// writeID writes a tool call's id in the characters that the API allows. Other servers' ids may have dots and colons.
func writeID(w *rawjson.Writer, id rawjson.Text) *rawjson.Writer {
	return w.Raw(`"`).Raw(llm.PlainName(string(id))).Raw(`"`)
}

// readEvent goes by each piece's index, since some servers let blocks overlap.
func readEvent(r *dialect.Reply, _ string, data gjson.Result) {
	switch data.Get("type").Str {
	case "content_block_delta":
		switch delta := data.Get("delta"); delta.Get("type").Str {
		case "text_delta":
			text := delta.Get("text")
			r.Text(text.Str)
			r.Learn(data, text, (*dialect.Reply).Text)
		case "thinking_delta":
			thinking := delta.Get("thinking")
			r.Reasoning(thinking.Str)
			r.Learn(data, thinking, (*dialect.Reply).Reasoning)
		case "signature_delta":
			r.Signature(delta.Get("signature").Str)
		case "input_json_delta":
			if index := data.Get("index").Int(); r.Calls.Has(index) {
				piece := delta.Get("partial_json")
				r.Calls.Add(index, "", "", piece.Str)
				r.LearnArguments(data, piece, index)
			}
		}
	case "content_block_start":
		readBlock(r, data.Get("index").Int(), data.Get("content_block"))
	case "message_start":
		addUsage(&r.Usage, data.Get("message.usage"))
	case "message_delta":
		addUsage(&r.Usage, data.Get("usage"))
		if delta := data.Get("delta"); delta.Get("stop_reason").Str != "" {
			finish(r, delta)
		}
	case "message_stop":
		r.Close()
	default:
		r.Reported(data)
	}
}

func readWhole(r *dialect.Reply, message gjson.Result) {
	content := message.Get("content")
	if !content.IsArray() {
		r.Fail(paperclip.ProtocolError, `sent a reply with no "content" in it`)
		return
	}
	for i, block := range content.Array() {
		readBlock(r, int64(i), block)
	}
	addUsage(&r.Usage, message.Get("usage"))
	finish(r, message)
}

func finish(r *dialect.Reply, ending gjson.Result) {
	r.StopSequence = strings.Clone(ending.Get("stop_sequence").Str)
	r.Finish(ending.Get("stop_reason").Str)
}

func readBlock(r *dialect.Reply, index int64, block gjson.Result) {
	r.Reasoning(block.Get("thinking").Str)
	r.Signature(block.Get("signature").Str)
	r.Text(block.Get("text").Str)
	if block.Get("type").Str == "tool_use" {
		input := block.Get("input").Raw
		if rawjson.Value(input).IsEmpty() { // deltas follow, or the token limit came first
			input = ""
		}
		r.Calls.Begin(index, block.Get("id").Str, block.Get("name").Str, input)
	}
}

// addUsage takes running totals. The API counts the tokens of a cached prompt apart from the rest.
func addUsage(u *llm.Usage, usage gjson.Result) {
	cached := usage.Get("cache_read_input_tokens").Int()
	u.Input = max(u.Input, usage.Get("input_tokens").Int()+cached+usage.Get("cache_creation_input_tokens").Int())
	u.Cached, u.Output = max(u.Cached, cached), max(u.Output, usage.Get("output_tokens").Int())
}
