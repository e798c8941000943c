package anthropic

import (
	"cmp"
	"strings"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// Client serves a caller of the Messages API.
func Client(body rawjson.Object) (*dialect.Call, error) {
	f := &dialect.Fields{Object: body}
	r := &llm.Request{Model: f.Text("model").String(), MaxTokens: f.MaxTokens("max_tokens"), Stop: f.Stop("stop_sequences"), ReportsStop: true}
	f.Sampling(r)
	readConversation(f, r)
	readTools(f, r)
	readFormat := func(f *dialect.Fields) { r.Format = llm.Format{JSON: true, Schema: f.Nested("schema")} }
	f.Within("output_format", readFormat)
	f.Within("output_config", func(f *dialect.Fields) {
		r.Effort = f.Text("effort")
		f.Within("format", readFormat)
		f.DropRest(&r.Dropped, "output_config.")
	})
	if f.Nested("thinking").Get("type") == `"disabled"` {
		r.Effort = llm.NoEffort
	}
	f.Ignore("metadata", "service_tier", "cache_control", "inference_geo", "speed")
	call := &dialect.Call{Request: r, ContentType: dialect.EventStream, Whole: writeWhole, ShowsRefusal: true}
	if f.Bool("stream", false) {
		call.Stream = newStream
	}
	f.DropRest(&r.Dropped, "")
	return call, dialect.Invalid(f.Err)
}

func readConversation(f *dialect.Fields, r *llm.Request) {
	system, messages := f.Value("system"), f.Value("messages")
	var err error
	r.Messages, err = llm.ReadMessages(func(b *llm.Builder) error {
		c := conversation{Builder: b, request: r}
		if err := c.readContent("system", system, llm.System); err != nil {
			return err
		}
		return dialect.Objects("messages", messages, func(message rawjson.Object) error {
			role, err := dialect.Role(message.Get("role").Text(), llm.User, llm.Assistant, llm.System)
			if err != nil {
				return err
			}
			if message.Get("content").IsNull() {
				return dialect.Bad("content", "is missing: it must be a string or a list of blocks")
			}
			return c.readContent("content", message.Get("content"), role)
		})
	})
	f.Check(err)
	if messages.IsEmpty() {
		f.Check(dialect.Bad("messages", "needs at least one message"))
	}
}

type conversation struct {
	*llm.Builder
	request    *llm.Request
	inDocument bool
}

// readContent adds a string or a list of blocks to the role's message.
func (c conversation) readContent(field string, content rawjson.Value, role llm.Role) error {
	switch {
	case content.IsString():
		c.addText(role, content.Text())
	case content.IsArray():
		return dialect.Objects(field, content, func(block rawjson.Object) error { return c.readBlock(block, role) })
	case !content.IsNull():
		return dialect.Bad(field, "must be a string or a list of blocks")
	}
	return nil
}

// billingHeader opens the system prompt of Claude Code. It changes at every turn, which would defeat the prefix cache.
const billingHeader = "x-anthropic-billing-header:"

func (c conversation) addText(role llm.Role, text rawjson.Text) {
	if role == llm.System && strings.HasPrefix(string(text), billingHeader) {
		_, rest, _ := strings.Cut(string(text), `\n`)
		text = rawjson.Text(rest)
	}
	if text != "" || role != llm.System {
		c.add(role, llm.Part{Text: text})
	}
}

func (c conversation) add(role llm.Role, part llm.Part) {
	c.Continue(role)
	c.Add(part)
}

func (c conversation) readBlock(block rawjson.Object, role llm.Role) error {
	f := dialect.Fields{Object: block}
	switch kind := f.Need("type"); {
	case kind == "text":
		c.addText(role, f.Need("text"))
	case kind == "image":
		f.Check(dialect.In("source", f.Nested("source").Object(func(source rawjson.Object) error { return c.readImage(source, role) })))
	case kind == "document" && !c.inDocument:
		f.Check(c.readDocument(f.Nested("source"), role))
	case kind == "tool_reference":
		c.addText(role, f.Need("tool_name"))
	case role == llm.ToolResult && (kind == "thinking" || kind == "tool_use" || kind == "tool_result"):
		f.Check(dialect.Bad("type", "cannot be %s inside a tool result", dialect.Shown(kind)))
	case kind == "thinking":
		c.add(role, llm.Part{Kind: llm.ReasoningPart, Text: f.Text("thinking"), Signature: f.Text("signature")})
	case kind == "tool_use":
		c.add(role, llm.Part{Kind: llm.ToolCallPart, ID: f.Need("id"), Name: f.Need("name"), Arguments: f.Nested("input")})
	case kind == "tool_result":
		c.Begin(llm.ToolResult)
		c.CallID, c.Failed = f.Need("tool_use_id"), f.Bool("is_error", false)
		f.Check(c.readContent("content", f.Value("content"), llm.ToolResult))
	case kind == "redacted_thinking" || strings.HasSuffix(string(kind), "_tool_use") || strings.HasSuffix(string(kind), "_tool_result"):
		c.request.Dropped.Add("content." + dialect.Shown(kind)) // only Anthropic can read it
	default:
		f.Check(dialect.Bad("type", "is %q, a kind of block that cannot be translated for this model's server", dialect.Shown(kind)))
	}
	return f.Err
}

func (c conversation) readImage(source rawjson.Object, role llm.Role) error {
	f := dialect.Fields{Object: source}
	switch f.Text("type") {
	case "base64":
		c.add(role, llm.Part{Kind: llm.ImagePart, MediaType: f.Need("media_type"), Text: f.Need("data")})
	case "url":
		c.add(role, dialect.Image(f.Need("url")))
	default:
		f.Check(dialect.Bad("type", "must be base64 or url"))
	}
	return f.Err
}

func (c conversation) readDocument(source rawjson.Value, role llm.Role) error {
	if kind := source.Get("type"); kind != `"text"` && kind != `"content"` {
		return dialect.Bad("source", "is a kind of document that this model's server cannot read: send its text")
	}
	c.inDocument = true
	return c.readContent("source", cmp.Or(source.Get("data"), source.Get("content")), role)
}

func readTools(f *dialect.Fields, r *llm.Request) {
	tools := f.Value("tools")
	var err error
	r.Tools, err = llm.ReadTools(func(add func(llm.Tool)) error {
		return dialect.Objects("tools", tools, func(tool rawjson.Object) error {
			f := dialect.Fields{Object: tool}
			if kind := f.Text("type"); kind != "" && kind != "custom" { // Anthropic runs it, or has trained its models on it
				r.Dropped.Add("tools." + dialect.Shown(cmp.Or(f.Text("name"), kind)))
			} else {
				add(llm.Tool{Name: f.Need("name"), Description: f.Text("description"), Schema: f.Nested("input_schema"), Strict: f.Bool("strict", false)})
			}
			return f.Err
		})
	})
	f.Check(err)
	f.Within("tool_choice", func(f *dialect.Fields) {
		r.OneToolCall = f.Bool("disable_parallel_tool_use", false)
		switch f.Text("type") {
		case "auto":
		case "none":
			r.ToolChoice.Mode = llm.NoTool
		case "any":
			r.ToolChoice.Mode = llm.RequireTool
		case "tool":
			r.ToolChoice = llm.ToolChoice{Mode: llm.RequireTool, Name: f.Need("name")}
		default:
			f.Check(dialect.Bad("type", "must be auto, any, tool or none"))
		}
	})
	f.CheckToolChoice(r)
}
