package openai

import (
	"cmp"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// ReadRequest reads the fields that the agent's own chat route shares with chat completions.
// query, unless empty, follows the messages, and the texts of system go before them.
func ReadRequest(f *dialect.Fields, query rawjson.Text, system ...rawjson.Text) *llm.Request {
	r := &llm.Request{Model: f.Text("model").String(), Stop: f.Stop("stop"), Effort: f.Text("reasoning_effort")}
	r.MaxTokens = cmp.Or(f.MaxTokens("max_tokens"), f.MaxTokens("max_completion_tokens"))
	r.OneToolCall = !f.Bool("parallel_tool_calls", true)
	f.Sampling(r)
	f.Within("response_format", func(format *dialect.Fields) { ReadFormat(format, "json_schema", r) })

	var err error
	messages, tools := f.Value("messages"), f.Value("tools")
	r.Messages, err = llm.ReadMessages(func(b *llm.Builder) error {
		for _, text := range system {
			b.Instruct(text)
		}
		err := dialect.Objects("messages", messages, func(m rawjson.Object) error { return readMessage(b, m) })
		if query != "" {
			b.Begin(llm.User)
			b.Text(query)
		}
		return err
	})
	f.Check(err)
	r.Tools, err = ReadTools(r, tools)
	f.Check(err)
	ReadToolChoice(f, r)
	return r
}

// ReadFormat reads the form that the reply must have. The schema and its name are within the field nested, or else in f.
func ReadFormat(f *dialect.Fields, nested string, r *llm.Request) {
	schema := func(f *dialect.Fields) {
		r.Format = llm.Format{JSON: true, Schema: f.Nested("schema"), Name: f.Text("name"), Strict: f.Bool("strict", false)}
	}
	switch kind := f.Text("type"); {
	case kind == "json_schema" && f.Value(nested) != "":
		f.Within(nested, schema)
	case kind == "json_schema" && f.Value("schema") == "":
		f.Check(dialect.Bad(cmp.Or(nested, "schema"), "is missing: it must be an object"))
	case kind == "json_schema" || kind == "json_object":
		schema(f)
	case kind != "text" && kind != "":
		f.Check(dialect.Bad("type", "must be text, json_object or json_schema"))
	}
}

// ReadToolChoice reads "tool_choice", once the request has its tools.
func ReadToolChoice(f *dialect.Fields, r *llm.Request) {
	choice := ToolMode(f.Value("tool_choice"))
	switch name := ToolName(choice); {
	case choice == "" || choice == `"auto"`:
	case choice == `"none"`:
		r.ToolChoice.Mode = llm.NoTool
	case choice == `"required"` || name != "":
		r.ToolChoice = llm.ToolChoice{Mode: llm.RequireTool, Name: name}
	case choice.Get("type").IsString():
		f.Check(dialect.Unsupported("tool_choice"))
	default:
		f.Check(dialect.Bad("tool_choice", "must be auto, none, required, or an object that names a function"))
	}
	f.CheckToolChoice(r)
}

// ToolMode returns the word for a "tool_choice" that is written as Anthropic's, as some editors send it. It returns any other as it is.
func ToolMode(choice rawjson.Value) rawjson.Value {
	switch mode := choice.Get("type"); mode {
	case `"auto"`, `"none"`, `"required"`:
		return mode
	case `"any"`:
		return `"required"`
	}
	return choice
}

// ToolName returns the name in a tool or a choice of one, with or without OpenAI's wrapper.
func ToolName(tool rawjson.Value) rawjson.Text {
	return cmp.Or(tool.Get("function").Get("name"), tool.Get("name")).Text()
}

// ReadTools reads a list of tools. It also takes one without OpenAI's wrapper, and Anthropic's name for its parameters.
func ReadTools(r *llm.Request, list rawjson.Value) (llm.List[llm.Tool], error) {
	return llm.ReadTools(func(add func(llm.Tool)) error {
		read := func(function rawjson.Object) error {
			tool, err := ReadFunction(function)
			add(tool)
			return err
		}
		return dialect.Objects("tools", list, func(tool rawjson.Object) error {
			switch kind, function := tool.Get("type").Text(), tool.Get("function"); {
			case function.IsObject():
				return dialect.In("function", function.Object(read))
			case kind == "custom" && tool.Get("name") == "":
				return dialect.Unsupported("custom")
			case kind != "" && kind != "function" && tool.Get("name") == "":
				r.Dropped.Add("tools." + dialect.Shown(kind))
				return nil
			}
			return read(tool)
		})
	})
}

// ReadFunction reads a tool's name, description and parameters.
func ReadFunction(function rawjson.Object) (llm.Tool, error) {
	f := dialect.Fields{Object: function}
	tool := llm.Tool{Name: f.Text("name"), Description: f.Text("description"), Strict: f.Bool("strict", false)}
	tool.Schema = cmp.Or(f.Nested("parameters"), f.Nested("input_schema"))
	if tool.Name == "" {
		f.Check(dialect.Bad("name", `is missing: a tool needs a name, as in {"name":"get_weather","description":"…","parameters":{…}}`))
	}
	return tool, f.Err
}

func readMessage(b *llm.Builder, message rawjson.Object) error {
	f := dialect.Fields{Object: message}
	role, err := dialect.Role(f.Text("role"), llm.System, llm.User, llm.Assistant, llm.ToolResult)
	if err != nil {
		return err
	}
	b.Begin(role)
	b.Name, b.CallID = f.Text("name"), f.Text("tool_call_id")
	if thought := cmp.Or(f.Value("reasoning_content").Text(), f.Value("reasoning").Text()); thought != "" {
		b.Add(llm.Part{Kind: llm.ReasoningPart, Text: thought})
	}
	switch content := cmp.Or(f.Value("content"), f.Value("refusal")); {
	case content.IsString():
		b.Text(content.Text())
	case content.IsArray():
		f.Check(dialect.Objects("content", content, func(part rawjson.Object) error { return readPart(b, part) }))
	case content != "":
		f.Check(dialect.Bad("content", "must be a string or a list of parts"))
	}
	f.Refuse("function_call", "audio")
	f.Check(dialect.Objects("tool_calls", f.Value("tool_calls"), func(call rawjson.Object) error {
		part, err := ReadCall(call)
		part.ID = idWithExtra(part.ID, call.Get("extra_content"))
		b.Add(part)
		return err
	}))
	return f.Err
}

// ReadCall reads a past tool call.
func ReadCall(call rawjson.Object) (llm.Part, error) {
	f := dialect.Fields{Object: call}
	function := f.Nested("function")
	part := llm.Part{Kind: llm.ToolCallPart, ID: f.Text("id"), Name: function.Get("name").Text(), Arguments: function.Get("arguments")}
	if part.Name == "" {
		f.Check(dialect.Bad("function.name", "is missing: it must be a string"))
	}
	return part, f.Err
}

func readPart(b *llm.Builder, part rawjson.Object) error {
	f := dialect.Fields{Object: part}
	switch kind, image := f.Text("type"), f.Value("image_url"); {
	case kind == "text" || kind == "refusal":
		b.Text(f.Need(string(kind)))
	case kind == "image_url" && cmp.Or(image.Get("url"), image).Text() != "":
		b.Add(dialect.Image(cmp.Or(image.Get("url"), image).Text()))
	case kind == "input_audio" || kind == "file":
		return dialect.Unsupported(dialect.Shown(kind))
	default:
		return dialect.Bad("", `is not understood: each part of a message must be {"type":"text","text":"…"} or {"type":"image_url","image_url":{"url":"…"}}`)
	}
	return f.Err
}
