package responses

import (
	"cmp"
	"strings"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// Client returns what serves a caller of the Responses API. The caller finds only the stored responses of its own origin.
func (s *Store) Client(origin string) dialect.Client {
	return func(body rawjson.Object) (*dialect.Call, error) {
		f := &dialect.Fields{Object: body}
		r := &llm.Request{Model: f.Text("model").String(), MaxTokens: f.MaxTokens("max_output_tokens"), OneToolCall: !f.Bool("parallel_tool_calls", true)}
		c := &conversation{request: r, store: s, origin: origin}
		reply := &response{id: dialect.NewID(idPrefix), request: body}
		f.Sampling(r)
		f.Within("reasoning", func(f *dialect.Fields) { r.Effort = f.Text("effort") })
		f.Within("text", func(f *dialect.Fields) {
			f.Within("format", func(f *dialect.Fields) { openai.ReadFormat(f, "", r) })
		})
		r.TopLogprobs, r.Logprobs = f.Number("top_logprobs"), strings.Contains(string(f.Value("include")), `"message.output_text.logprobs"`)

		input, previous := f.Value("input"), c.previous(f)
		c.read(f, f.Text("instructions"), previous, input)
		readTools(f, r)
		f.Refuse("conversation", "prompt")
		if f.Bool("background", false) {
			f.Check(dialect.Unsupported("background"))
		}
		f.Ignore("metadata", "user", "service_tier", "prompt_cache_key", "prompt_cache_retention", "safety_identifier", "stream_options", "max_tool_calls")
		if f.Text("truncation") == "auto" {
			r.Dropped.Add("truncation") // a prompt that does not fit is refused all the same
		}
		if f.Bool("store", true) {
			reply.store, reply.turn = s, &stored{id: reply.id, origin: origin, previous: previous}
		}
		r.Detach = reply.detach
		call := &dialect.Call{Request: r, ContentType: dialect.EventStream, Whole: reply.whole, ShowsRefusal: true}
		if f.Bool("stream", false) {
			call.Stream = reply.stream
		}
		f.DropRest(&r.Dropped, "")
		return call, dialect.Invalid(f.Err)
	}
}

// conversation reads items into messages.
type conversation struct {
	*llm.Builder
	request *llm.Request
	store   *Store
	origin  string
	// referenced keeps the items of each response that the input names, since the input may be read again after they have expired.
	referenced map[string][]rawjson.Value
	// expanded is the size of the referenced items that have been read.
	expanded int
}

const notStored = "names %q, which is not stored here: the agent keeps a response for an hour, in memory, unless \"store\" was false. Send the whole conversation"

func (c *conversation) previous(f *dialect.Fields) *stored {
	id := f.Text("previous_response_id")
	if id == "" {
		return nil
	}
	previous := c.store.find(string(id), c.origin)
	if previous == nil {
		f.Check(dialect.Bad("previous_response_id", notStored, dialect.Shown(id)))
	}
	return previous
}

func (c *conversation) read(f *dialect.Fields, instructions rawjson.Text, previous *stored, input rawjson.Value) {
	history := previous.history()
	var err error
	c.request.Messages, err = llm.ReadMessages(func(b *llm.Builder) error {
		c.Builder, c.expanded = b, 0
		b.Instruct(instructions)
		for _, items := range history {
			if err := c.readItems("previous_response_id", items); err != nil {
				return err
			}
		}
		return c.readItems("input", input)
	})
	f.Check(err)
	if input.IsEmpty() && previous == nil {
		f.Check(dialect.Bad("input", "is missing: it must be a string or a list of items"))
	}
}

func (c *conversation) readItems(field string, items rawjson.Value) error {
	if items.IsString() {
		c.Continue(llm.User)
		c.Text(items.Text())
		return nil
	}
	return dialect.Objects(field, items, c.readItem)
}

// readItem joins the assistant's reasoning, text and tool calls into one message, as other dialects have them.
func (c *conversation) readItem(item rawjson.Object) error {
	f := dialect.Fields{Object: item}
	switch kind := f.Text("type"); {
	case kind == "item_reference" || kind == "" && len(item) == 1 && f.Value("id") != "":
		return c.readReference(f.Need("id"))
	case kind == "message" || kind == "":
		role, err := dialect.Role(f.Text("role"), llm.System, llm.User, llm.Assistant)
		if err != nil {
			return err
		}
		c.Continue(role)
		f.Check(c.readContent("content", f.Value("content")))
	case kind == "reasoning":
		f.Check(c.readReasoning(&f))
	case kind == "function_call" || kind == "custom_tool_call":
		call := llm.Part{Kind: llm.ToolCallPart, ID: f.Need("call_id"), Name: flatName(f.Text("namespace"), f.Need("name")), Arguments: f.Value("arguments")}
		if kind == "custom_tool_call" {
			call.Text = f.Text("input")
		}
		c.Continue(llm.Assistant)
		c.Add(call)
	case kind == "function_call_output" || kind == "custom_tool_call_output":
		c.Begin(llm.ToolResult)
		c.CallID = f.Need("call_id")
		f.Check(c.readContent("output", f.Value("output")))
	case strings.HasSuffix(string(kind), "_call") || strings.HasSuffix(string(kind), "_output") || strings.HasPrefix(string(kind), "mcp_"):
		c.request.Dropped.Add("input." + dialect.Shown(kind)) // the record of a hosted tool
	default:
		f.Check(dialect.Bad("type", "is %q, a kind of item that cannot be translated for this model's server", dialect.Shown(kind)))
	}
	return f.Err
}

func (c *conversation) readReference(id rawjson.Text) error {
	responseID, i := splitItemID(string(id))
	items, known := c.referenced[responseID]
	if !known {
		if c.referenced == nil {
			c.referenced = map[string][]rawjson.Value{}
		}
		items = c.store.items(responseID, c.origin)
		c.referenced[responseID] = items
	}
	if i >= len(items) {
		return dialect.Bad("id", notStored, dialect.Shown(id))
	}
	// Few bytes could otherwise name one large item again and again.
	c.expanded += len(items[i])
	if c.expanded > dialect.MaxTranslated {
		return dialect.Bad("id", "is one of references to more than %d MiB of items", dialect.MaxTranslated>>20)
	}
	return items[i].Object(c.readItem)
}

func (c *conversation) readReasoning(f *dialect.Fields) error {
	field := "content"
	if f.Value(field).IsEmpty() {
		field = "summary"
	}
	signature, texts := f.Text("encrypted_content"), f.Value(field)
	c.Continue(llm.Assistant)
	if texts.IsEmpty() && signature != "" {
		c.Add(llm.Part{Kind: llm.ReasoningPart, Signature: signature})
	}
	return dialect.Objects(field, texts, func(part rawjson.Object) error {
		c.Add(llm.Part{Kind: llm.ReasoningPart, Text: part.Get("text").Text(), Signature: signature})
		return nil
	})
}

func (c *conversation) readContent(field string, content rawjson.Value) error {
	if content.IsString() {
		c.Text(content.Text())
		return nil
	}
	if !content.IsArray() {
		return dialect.Bad(field, "must be a string or a list of parts")
	}
	return dialect.Objects(field, content, func(part rawjson.Object) error {
		f := dialect.Fields{Object: part}
		switch kind := f.Need("type"); kind {
		case "input_text", "output_text", "text":
			c.Text(f.Need("text"))
		case "refusal":
			c.Text(f.Need("refusal"))
		case "input_image":
			f.Refuse("file_id")
			c.Add(dialect.Image(f.Need("image_url")))
		default:
			f.Check(dialect.Bad("type", "is %q, a kind of part that cannot be translated for this model's server", dialect.Shown(kind)))
		}
		return f.Err
	})
}

func readTools(f *dialect.Fields, r *llm.Request) {
	tools := f.Value("tools")
	var err error
	r.Tools, err = llm.ReadTools(func(add func(llm.Tool)) error {
		return eachTool(tools, "", func(namespace rawjson.Text, definition rawjson.Object) error {
			kind := definition.Get("type").Text()
			if kind != "function" && kind != "custom" {
				r.Dropped.Add("tools." + dialect.Shown(cmp.Or(kind, "unknown")))
				return nil
			}
			tool, err := openai.ReadFunction(definition)
			tool.Name = flatName(namespace, tool.Name)
			if kind == "custom" {
				tool.Schema = `{"type":"object","properties":{"input":{"type":"string"}},"required":["input"]}`
				tool.Grammar = definition.Get("format").Get("definition").Text()
			}
			add(tool)
			return err
		})
	})
	f.Check(err)
	openai.ReadToolChoice(f, r)
}

// eachTool visits the tools of a list, and those in its namespaces. Codex puts each MCP server's tools in one.
func eachTool(tools rawjson.Value, namespace rawjson.Text, visit func(namespace rawjson.Text, tool rawjson.Object) error) error {
	return dialect.Objects("tools", tools, func(tool rawjson.Object) error {
		if namespace == "" && tool.Get("type") == `"namespace"` {
			if len(tool.Get("name")) > dialect.MaxName {
				return dialect.Bad("name", "is longer than %d bytes", dialect.MaxName)
			}
			return eachTool(tool.Get("tools"), cmp.Or(tool.Get("name").Text(), "tools"), visit)
		}
		return visit(namespace, tool)
	})
}

// flatName returns the one name under which a service knows a tool of a namespace.
func flatName(namespace, name rawjson.Text) rawjson.Text {
	if namespace == "" || strings.HasSuffix(string(namespace), "__") {
		return namespace + name
	}
	return namespace + "__" + name
}
