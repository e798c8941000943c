// Package openai is OpenAI's chat completions API, which most model servers speak.
package openai

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

// Service calls a server's chat completions.
var Service = &dialect.Service{
	Path: chatPath, PathOf: pathOf, WriteRequest: writeRequest, ReadEvent: readEvent, ReadWhole: readWhole, Watch: Watch, NeedsRepair: needsRepair,
	Embedder: embedder,
	Optional: []dialect.Optional{
		{Field: "stream_options", Refusal: "stream_options"},
		{Field: "max_tokens", Refusal: "max_completion_tokens"}, // OpenAI's newer models take only that
		{Field: "reasoning_content", Refusal: "reasoning_content"},
		{Field: "chat_template_kwargs", Refusal: "chat_template_kwargs"},
		{Field: "reasoning_effort", Refusal: "reasoning_effort"},
		{Field: "stream", Refusal: "'stream' is not supported"},               // GPT4All
		{Field: "response_format", Refusal: "'response_format.type' must be"}, // LM Studio, which wants a schema
		{Field: "tool_choice", Refusal: "Invalid tool_choice type"},           // LM Studio; writeRequest never names a tool there
	},
}

// The routes of a chat, and of a text to continue.
const (
	chatPath        = "/v1/chat/completions"
	CompletionsPath = "/v1/completions"
)

func pathOf(r *llm.Request) string {
	if c := r.Completion; c != nil && (c.Raw || c.PreferRaw || c.Suffix != "") {
		return CompletionsPath
	}
	return chatPath
}

func writeRequest(e *dialect.Encoder, r *llm.Request) {
	e.Raw(`{"model":`).String(r.Model)
	if pathOf(r) == CompletionsPath {
		writePrompt(e, r)
	} else {
		e.RefuseCompletion(r.Completion)
		writeMessages(e, r)
	}
	if r.Tools.Len() > 0 {
		e.FunctionTools(r)
		WriteToolMode(e, r)
	}
	switch {
	case r.Format.Schema != "":
		e.Raw(`,"response_format":{"type":"json_schema","json_schema":{`)
		WriteSchema(e, r.Format)
		e.Raw("}}")
	case r.Format.JSON && !e.Takes("response_format"),
		r.Format.JSON && !e.Takes("json_object") && !r.MayCallTools(): // with a schema, llama-server lets the model call no tool
		e.Raw(`,"response_format":{"type":"json_schema","json_schema":{"name":"reply","schema":{"type":"object"}}}`)
	case r.Format.JSON:
		e.Raw(`,"response_format":{"type":"json_object"}`)
	}
	if r.MaxTokens > 0 && e.Takes("max_tokens") {
		e.Key("max_tokens").Int(r.MaxTokens)
	} else if r.MaxTokens > 0 {
		e.Key("max_completion_tokens").Int(r.MaxTokens)
	}
	e.Sampling(r)
	e.Stop("stop", r)
	e.DropOptions(r)
	if e.Takes("reasoning_effort") {
		e.TextField("reasoning_effort", r.Effort)
	} else if r.Effort != "" {
		e.Drop("reasoning_effort")
	}
	if r.Effort == llm.NoEffort && e.Takes("chat_template_kwargs") { // how llama.cpp, vLLM and SGLang turn thinking off
		e.Raw(`,"chat_template_kwargs":{"enable_thinking":false}`)
	}
	if r.Logprobs {
		e.Raw(`,"logprobs":true`).Field("top_logprobs", r.TopLogprobs)
	}
	if r.RunningUsage {
		e.Raw(`,"timings_per_token":true`) // llama-server's field
	}
	if e.Takes("stream") {
		e.Raw(`,"stream":true`)
		if e.Takes("stream_options") {
			e.Raw(`,"stream_options":{"include_usage":true}`)
		}
	}
	e.Raw("}")
}

// WriteToolMode writes whether the model must, or must not, call a tool, and whether it may call several.
func WriteToolMode(e *dialect.Encoder, r *llm.Request) {
	switch r.ToolChoice.Mode {
	case llm.NoTool:
		e.Raw(`,"tool_choice":"none"`)
	case llm.RequireTool:
		e.Raw(`,"tool_choice":"required"`)
	}
	if r.OneToolCall {
		e.Raw(`,"parallel_tool_calls":false`)
	}
}

// WriteSchema writes the fields of a format that has a schema.
func WriteSchema(e *dialect.Encoder, format llm.Format) {
	e.TextField("name", cmp.Or(format.Name, "reply")).Field("schema", format.Schema)
	if format.Strict {
		e.Raw(`,"strict":true`)
	}
}

// writeMessages moves the images in tool results, which take only text, to a user message after the last of those results.
func writeMessages(e *dialect.Encoder, r *llm.Request) {
	images := llm.Message{Role: llm.User}
	writeImages := func() {
		if len(images.Parts) > 0 {
			writeMessage(e, &images)
			images.Parts = images.Parts[:0]
		}
	}
	e.Key("messages").Raw("[")
	for m := range r.Messages.All() {
		if m.Role != llm.ToolResult || len(images.Parts) >= llm.MaxParts {
			writeImages()
		}
		writeMessage(e, m)
		for i := range m.Parts {
			if m.Role == llm.ToolResult && m.Parts[i].IsImage() {
				images.Parts = append(images.Parts, m.Parts[i])
			}
		}
	}
	writeImages()
	e.Raw("]")
}

func writeMessage(e *dialect.Encoder, m *llm.Message) {
	callID, _ := cutExtra(m.CallID)
	e.Comma().Raw(`{"role":"`).Raw(string(m.Role)).Raw(`"`).TextField("name", m.Name).TextField("tool_call_id", callID).Key("content")
	if m.HasImage() && m.Role != llm.ToolResult {
		writeParts(e, m)
	} else {
		e.Joined(m, llm.TextPart) // every server takes a string
	}
	if m.Has(llm.ReasoningPart) && e.Takes("reasoning_content") {
		e.Key("reasoning_content")
		e.Joined(m, llm.ReasoningPart)
	}
	if m.Has(llm.ToolCallPart) {
		e.Key("tool_calls").Raw("[")
		for call := range m.Of(llm.ToolCallPart) {
			id, extra := cutExtra(call.ID)
			e.Comma().Raw(`{"id":`).Quoted(id).Field("extra_content", extra).Raw(`,"type":"function","function":{"name":`).Quoted(call.Name).Key("arguments")
			e.ArgumentsString(call)
			e.Raw("}}")
		}
		e.Raw("]")
	}
	e.Raw("}")
}

func writeParts(e *dialect.Encoder, m *llm.Message) {
	e.Raw("[")
	for i := range m.Parts {
		if p := &m.Parts[i]; p.IsImage() {
			e.Comma().Raw(`{"type":"image_url","image_url":{"url":`)
			e.ImageURL(p)
			e.Raw("}}")
		} else if p.Kind == llm.TextPart && p.Text != "" {
			e.Comma().Raw(`{"type":"text","text":`).Quoted(p.Text).Raw("}")
		}
	}
	e.Raw("]")
}

func readWhole(r *dialect.Reply, body gjson.Result) {
	if !body.Get("choices.0.message").IsObject() && !body.Get("choices.0.text").Exists() {
		r.Fail(paperclip.ProtocolError, `sent a reply with no "choices" in it`)
		return
	}
	readEvent(r, "", body)
}

// readEvent walks each object once, since it may run for every token.
func readEvent(r *dialect.Reply, _ string, data gjson.Result) {
	var first gjson.Result
	plain := true
	for key, value := range data.All() {
		switch key.Str {
		case "choices":
			for first = range value.Values() {
				break
			}
		case "usage":
			if value.IsObject() {
				r.Usage = ReadUsage(value)
			}
		case "timings": // llama-server's, which may come before the usage
			if output := value.Get("predicted_n").Int(); output > r.Usage.Output {
				cached := value.Get("cache_n").Int()
				r.Usage = llm.Usage{Input: value.Get("prompt_n").Int() + cached, Cached: cached, Output: output}
			}
		case "error":
			if r.Reported(data) {
				return
			}
		}
	}
	c := readChoice(first)
	if c.logprobs.IsObject() && r.Logprobs(c.logprobs.Get("content")) {
		plain = false
	}
	r.Reasoning(c.reasoning.Str)
	if c.content.IsArray() {
		readParts(c.content, r.Text, r.Reasoning)
	}
	r.Text(c.content.Str)
	if c.functionCall.IsObject() && len(c.calls) == 0 {
		c.calls = []gjson.Result{gjson.Parse(`{"function":` + c.functionCall.Raw + "}")}
	}
	var last callPiece
	for i, call := range c.calls {
		last = readPiece(i, call)
		last.addTo(&r.Calls)
	}
	switch hasText, hasReasoning := c.content.Str != "", c.reasoning.Str != ""; {
	case c.reason != "":
		r.StopSequence = strings.Clone(first.Get("stop_reason").Str) // vLLM tells
		r.Finish(c.reason)
	case !plain || c.content.IsArray() || c.functionCall.IsObject():
	case len(c.calls) == 0 && hasText && !hasReasoning:
		r.Learn(data, c.content, (*dialect.Reply).Text)
	case len(c.calls) == 0 && !hasText && hasReasoning:
		r.Learn(data, c.reasoning, (*dialect.Reply).Reasoning)
	case len(c.calls) == 1 && !hasText && !hasReasoning && last.onlyArguments():
		r.LearnArguments(data, last.arguments, last.index)
	}
}

// choice is one of an event's choices, or of a whole reply's.
type choice struct {
	index                        int64
	content, reasoning, logprobs gjson.Result
	role, reason                 string
	calls                        []gjson.Result
	// functionCall is the older form of one tool call.
	functionCall gjson.Result
}

func readChoice(data gjson.Result) (c choice) {
	var delta gjson.Result
	for key, value := range data.All() {
		switch key.Str {
		case "delta", "message":
			delta = value
		case "finish_reason":
			c.reason = value.Str
		case "text":
			c.content = value
		case "logprobs":
			c.logprobs = value
		case "index":
			c.index = value.Int()
		}
	}
	for key, value := range delta.All() {
		switch key.Str {
		case "content", "refusal":
			if c.content.Str == "" && !c.content.IsArray() {
				c.content = value
			}
		case "reasoning_content", "reasoning": // some servers send the same text under both
			if c.reasoning.Str == "" {
				c.reasoning = value
			}
		case "role":
			c.role = value.Str
		case "tool_calls":
			c.calls = value.Array()
		case "function_call":
			c.functionCall = value
		}
	}
	return c
}

// readParts reads content that is a list of parts, as Mistral sends it.
func readParts(parts gjson.Result, text, reasoning func(string)) {
	for part := range parts.Values() {
		for _, thought := range part.Get("thinking").Array() {
			reasoning(cmp.Or(thought.Str, thought.Get("text").Str))
		}
		text(cmp.Or(part.Str, part.Get("text").Str))
	}
}

// callPiece is one item of an event's tool calls.
type callPiece struct {
	index            int64
	id, name         string
	arguments, extra gjson.Result
	// hasIndex and hasType are set where the item has those fields.
	hasIndex, hasType bool
}

// readPiece reads the i-th item of an event's tool calls.
func readPiece(i int, item gjson.Result) callPiece {
	function := item.Get("function")
	p := callPiece{
		index: int64(i), id: item.Get("id").Str, name: function.Get("name").Str, arguments: function.Get("arguments"),
		extra: item.Get("extra_content"), hasType: item.Get("type").Str != "",
	}
	if own := item.Get("index"); own.Exists() {
		p.index, p.hasIndex = own.Int(), true
	}
	return p
}

func (p callPiece) onlyArguments() bool { return p.id == "" && p.name == "" && !p.extra.IsObject() }

// addTo adds the piece to its call, and returns that.
func (p callPiece) addTo(calls *dialect.Calls) *dialect.PendingCall {
	id := p.id
	if p.extra.IsObject() {
		id = string(idWithExtra(rawjson.Text(cmp.Or(id, dialect.NewID("call_"))), rawjson.Value(p.extra.Raw)))
	}
	return calls.Add(p.index, id, p.name, p.arguments.String())
}

// ReadUsage reads a usage in the shape of chat completions.
func ReadUsage(usage gjson.Result) llm.Usage {
	return llm.Usage{
		Input: usage.Get("prompt_tokens").Int(), Cached: usage.Get("prompt_tokens_details.cached_tokens").Int(),
		Output: usage.Get("completion_tokens").Int(), Reasoning: usage.Get("completion_tokens_details.reasoning_tokens").Int(),
	}
}
