package dialect

import (
	"slices"
	"strings"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// Encoder is where a Service writes a request.
type Encoder struct {
	*rawjson.Writer
	service string
	quirks  Quirks
	dropped llm.Dropped
	err     error
}

// Takes reports whether an Optional field may be sent.
func (e *Encoder) Takes(field string) bool { return !slices.Contains(e.quirks, field) }

// Drop notes that a field is left out.
func (e *Encoder) Drop(name string) { e.dropped.Add(name) }

// DropOptions notes that the request's Options are left out.
func (e *Encoder) DropOptions(r *llm.Request) {
	for _, option := range r.Options {
		e.Drop("options." + option.Name)
	}
}

// DropSpeaker notes that the name of a message's speaker, if it has one, is left out.
func (e *Encoder) DropSpeaker(m *llm.Message) {
	if m.Name != "" && m.Role != llm.ToolResult {
		e.Drop("messages.name")
	}
}

// Refuse fails the request, because the dialect cannot express what the field asks for.
func (e *Encoder) Refuse(field, what, remedy string) {
	if e.err == nil {
		e.err = apierror.Invalid(field, "%s cannot take %s", e.service, what).WithRemedy("%s", remedy)
	}
}

// RefuseField is Refuse for a field that the dialect has nothing like.
func (e *Encoder) RefuseField(field string) {
	e.Refuse(field, `"`+field+`"`, "leave it out, or choose another model")
}

// RefuseCompletion refuses what a request to continue a text has beyond a chat.
func (e *Encoder) RefuseCompletion(c *llm.Completion) {
	switch {
	case c == nil:
	case c.Template != "":
		e.RefuseField("template")
	case c.History != "":
		e.RefuseField("context")
	case c.Raw:
		e.RefuseField("raw")
	case c.Suffix != "":
		e.RefuseField("suffix")
	}
}

// Joined writes a message's parts of one kind as one string, with a line break between them.
func (e *Encoder) Joined(m *llm.Message, kind llm.PartKind) {
	e.Raw(`"`)
	e.Texts(m, kind)
	e.Raw(`"`)
}

// Texts is Joined inside a string that is open.
func (e *Encoder) Texts(m *llm.Message, kind llm.PartKind) {
	separator := ""
	for i := range m.Parts {
		if m.Parts[i].Kind == kind {
			e.Raw(separator).Text(m.Parts[i].Text)
			separator = `\n`
		}
	}
}

// ImageURL writes an image as a string: its address, or a data URL.
func (e *Encoder) ImageURL(p *llm.Part) {
	e.Raw(`"`)
	if p.Kind == llm.ImagePart {
		e.Raw("data:").Text(p.MediaType).Raw(";base64,")
	}
	e.Text(p.Text).Raw(`"`)
}

// ArgumentsString writes a past tool call's arguments as a string.
func (e *Encoder) ArgumentsString(call *llm.Part) {
	switch arguments := call.Arguments; {
	case call.Text != "":
		e.Raw(`"{\"input\":\"`).Escaped(string(call.Text)).Raw(`\"}"`)
	case isBlank(arguments):
		e.Raw(`"{}"`)
	case arguments.IsString():
		e.JSON(arguments)
	default:
		e.String(string(arguments))
	}
}

// ArgumentsObject writes a past tool call's arguments as an object. Any that are none become its one field.
func (e *Encoder) ArgumentsObject(call *llm.Part) {
	switch arguments := call.Arguments; {
	case call.Text != "":
		e.Raw(`{"input":`).Quoted(call.Text).Raw("}")
	case isBlank(arguments):
		e.Raw("{}")
	case arguments.IsObject():
		e.JSON(arguments)
	case !arguments.IsString() || !e.Unquoted(arguments):
		e.Raw(`{"arguments":`).JSON(arguments).Raw("}")
	}
}

func isBlank(v rawjson.Value) bool {
	return v.IsNull() || v.IsString() && strings.TrimSpace(string(v.Text())) == ""
}

// Stop writes the request's stop sequences, if it has any, as a list.
func (e *Encoder) Stop(name string, r *llm.Request) {
	if r.Stop.IsString() {
		e.Key(name).Raw("[").JSON(r.Stop).Raw("]")
	} else {
		e.Field(name, r.Stop)
	}
}

// Sampling writes the request's sampling under the usual names. It refuses those that the dialect lacks, unless they are 0.
func (e *Encoder) Sampling(r *llm.Request, lacks ...string) {
	for name, value := range r.Sampling.All() {
		if !slices.Contains(lacks, name) {
			e.Field(name, *value)
		} else if n, whole := value.Int(); name == "seed" && whole {
			e.Drop(name) // it picks one of the answers that the caller might get anyway
		} else if !value.IsNull() && (!whole || n != 0) {
			e.RefuseField(name)
		}
	}
}

// Tool adds a tool's name, its description and, under the key given, its schema to an object.
func (e *Encoder) Tool(tool *llm.Tool, schemaKey string) {
	e.Key("name").Quoted(tool.Name)
	if tool.Grammar == "" {
		e.TextField("description", tool.Description)
	} else {
		e.Key("description").Raw(`"`).Text(tool.Description).Raw(`\n\nThe input follows this grammar:\n`).Text(tool.Grammar).Raw(`"`)
	}
	e.Field(schemaKey, tool.Schema)
}

// FunctionTools writes tools in OpenAI's shape, which Ollama shares. Local servers cannot be told
// which tool to call, so a request that names one is given that one alone.
func (e *Encoder) FunctionTools(r *llm.Request) {
	e.Key("tools").Raw("[")
	for tool := range r.Tools.All() {
		if r.ToolChoice.Name != "" && r.ToolChoice.Name != tool.Name {
			continue
		}
		e.Comma().Raw(`{"type":"function","function":{`)
		e.Tool(tool, "parameters")
		if tool.Strict {
			e.Raw(`,"strict":true`)
		}
		e.Raw("}}")
	}
	e.Raw("]")
}
