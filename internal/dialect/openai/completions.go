package openai

import (
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// Completions serves a caller of /v1/completions, which continues one text.
func Completions(body rawjson.Object) (*dialect.Call, error) {
	f := &dialect.Fields{Object: body}
	r := &llm.Request{Model: f.Text("model").String(), MaxTokens: f.MaxTokens("max_tokens"), Stop: f.Stop("stop")}
	r.Completion = &llm.Completion{PreferRaw: true, Suffix: f.Text("suffix")}
	f.Sampling(r)
	prompt := f.Value("prompt")
	_ = prompt.Each(func(i int, item rawjson.Value) error {
		prompt = item
		if i > 0 {
			f.Check(dialect.Bad("prompt", "must be one string for this model's server"))
		}
		return f.Err
	})
	if !prompt.IsString() || prompt.IsEmpty() && r.Completion.Suffix == "" {
		f.Check(dialect.Bad("prompt", "must be a string that is not empty"))
	}
	r.Messages, _ = llm.ReadMessages(func(b *llm.Builder) error {
		b.Begin(llm.User)
		b.Text(prompt.Text())
		return nil
	})
	for _, name := range []string{"n", "best_of"} {
		if f.Int(name) > 1 {
			f.Check(dialect.Unsupported(name))
		}
	}
	if f.Bool("echo", false) {
		f.Check(dialect.Unsupported("echo"))
	}
	if logprobs := f.Value("logprobs"); logprobs != "" && logprobs != "false" {
		f.Check(dialect.Unsupported("logprobs"))
	}
	f.Refuse("logit_bias")
	f.Ignore("user")
	return newCall(f, r, writeCompletion, func(s stream) llm.Sink { return &completionStream{s} })
}

// completionStream leaves thinking out, since the format has no place for it.
type completionStream struct{ stream }

func (s *completionStream) Write(e llm.Event) {
	switch e.Kind {
	case llm.Start:
		s.head = "data: " + head("text_completion", e.Text)
	case llm.Text:
		s.Raw(s.head).Raw(`{"index":0,"text":`).String(e.Text).Raw(`,"logprobs":null,"finish_reason":null}]}` + "\n\n")
	case llm.End:
		s.end(e.Ending, `"text":"","logprobs":null`)
	}
}

func writeCompletion(reply *llm.Whole) []byte {
	w := rawjson.NewWriter(len(reply.Text) + 1024).Raw(head("text_completion", reply.Model)).Raw(`{"index":0,"text":`).String(reply.Text)
	w.Raw(`,"logprobs":null,"finish_reason":"`).Raw(finishReason(reply.Reason)).Raw(`"}]`)
	return writeUsage(w, reply.Usage).Raw("}").Bytes()
}

// writePrompt writes the text of a request to continue one.
func writePrompt(e *dialect.Encoder, r *llm.Request) {
	e.RefuseCompletion(&llm.Completion{Template: r.Completion.Template, History: r.Completion.History})
	for m := range r.Messages.All() {
		switch {
		case m.Role == llm.System:
			e.RefuseField("system")
		case m.HasImage():
			e.RefuseField("images")
		}
		e.Key("prompt")
		e.Joined(m, llm.TextPart)
	}
	if r.Completion.Suffix != "" && !e.Takes("suffix") {
		e.RefuseField("suffix")
	}
	e.TextField("suffix", r.Completion.Suffix)
	if r.Logprobs {
		e.RefuseField("logprobs")
	}
}
