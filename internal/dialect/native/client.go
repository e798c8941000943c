// Package native is the agent's own chat format: /v1/chat and its two variants for callers, and /v1/chat of a Paperclip service.
package native

import (
	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// Chat serves /v1/chat.
func Chat(body rawjson.Object) (*dialect.Call, error) {
	return read(&dialect.Fields{Object: body}, "query", "")
}

// Code serves /v1/code, which asks for code alone.
func Code(body rawjson.Object) (*dialect.Call, error) {
	f := &dialect.Fields{Object: body}
	instruction := rawjson.Text("You write code. Reply with the code alone, complete and ready to run, with no Markdown fence and no prose around it.")
	if language := f.Text("language"); language != "" {
		instruction += " Write it in " + language + "."
	}
	return read(f, "prompt", instruction)
}

// Agent serves /v1/agent, which gives one turn as whole steps. The caller runs the tools.
func Agent(body rawjson.Object) (*dialect.Call, error) {
	call, err := read(&dialect.Fields{Object: body}, "input", "")
	if err == nil {
		call.Stream = func(out *dialect.Output) llm.Sink { return &steps{out: out} }
	}
	return call, err
}

// read reads a request. field names the text that may stand for, or follow, its messages.
func read(f *dialect.Fields, field string, instruction rawjson.Text) (*dialect.Call, error) {
	query := f.Text(field)
	r := openai.ReadRequest(f, query, instruction, f.Text("system"))
	if f.Err != nil {
		return nil, dialect.Invalid(f.Err)
	}
	if query == "" && f.Value("messages").IsEmpty() {
		return nil, apierror.Invalid(field, `the body needs %q or "messages", as in {%[1]q:"…"}`, field)
	}
	f.Ignore("stream")
	f.DropRest(&r.Dropped, "")
	return &dialect.Call{Request: r, ContentType: dialect.NDJSON, Stream: func(out *dialect.Output) llm.Sink { return &lines{Output: out} }}, nil
}

// lines writes a reply as it comes, one JSON object a line.
type lines struct {
	*dialect.Output
	calls []llm.Call
}

func (l *lines) Write(e llm.Event) {
	const unfinished = `,"finish_reason":null}` + "\n"
	switch e.Kind {
	case llm.Text:
		l.Raw(`{"delta":`).String(e.Text).Raw(unfinished)
	case llm.Reasoning:
		l.Raw(`{"delta":"","reasoning":`).String(e.Text).Raw(unfinished)
	case llm.ToolCall:
		l.calls = append(l.calls, *e.Call)
	case llm.End:
		if len(l.calls) > 0 {
			openai.WriteCalls(l.Raw(`{"delta":""`), l.calls).Raw(unfinished)
		}
		writeEnding(l.Raw(`{"delta":""`), e.Ending)
		l.calls = nil
	}
}

// steps writes a reply once it has ended: a plan, a response, its tool calls, and done.
type steps struct {
	llm.Whole
	out *dialect.Output
}

func (s *steps) Write(e llm.Event) {
	s.Whole.Write(e)
	if e.Kind != llm.End {
		return
	}
	if s.Reasoning != "" {
		s.out.Raw(`{"type":"plan","content":`).String(s.Reasoning).Raw("}\n")
	}
	if s.Text != "" {
		s.out.Raw(`{"type":"response","content":`).String(s.Text).Raw("}\n")
	}
	for _, call := range s.Calls {
		s.out.Raw(`{"type":"tool","content":"","toolName":`).String(call.Name)
		s.out.Field("toolInput", rawjson.Value(dialect.OneLine(call.Arguments))).Key("toolCallId").String(call.ID).Raw("}\n")
	}
	writeEnding(s.out.Raw(`{"type":"done"`), e.Ending)
	s.Whole = llm.Whole{} // a slow reader must not hold it
}

func (s *steps) Flush() error {
	if err := s.out.Flush(); err != nil {
		return err
	}
	return s.Whole.Flush()
}

// writeEnding completes a stream's last line.
func writeEnding(w *rawjson.Writer, ending *llm.Ending) {
	if err := ending.Err; err != nil {
		w.Raw(`,"finish_reason":"error","error":{"code":`).String(string(err.Code)).Key("message").String(err.Error())
	} else {
		openai.WriteCounts(w.Key("finish_reason").String(string(ending.Reason)), ending.Usage)
	}
	w.Raw("}}\n")
}
