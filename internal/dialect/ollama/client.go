package ollama

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// Chat serves a caller of /api/chat. A request with no message asks to load or unload the model.
func Chat(body rawjson.Object) (*dialect.Call, error) {
	f := &dialect.Fields{Object: body}
	r := readSettings(f)
	messages := f.Value("messages")
	var err error
	r.Messages, err = llm.ReadMessages(func(b *llm.Builder) error {
		var calls pastCalls
		return dialect.Objects("messages", messages, func(m rawjson.Object) error { return readMessage(b, m, &calls) })
	})
	f.Check(err)
	r.Tools, err = openai.ReadTools(r, f.Value("tools"))
	f.Check(err)
	return newCall(f, r, false)
}

// Generate serves a caller of /api/generate. A request with no prompt asks to load or unload the model.
func Generate(body rawjson.Object) (*dialect.Call, error) {
	f := &dialect.Fields{Object: body}
	r := readSettings(f)
	system, prompt, images := f.Text("system"), f.Text("prompt"), f.Value("images")
	r.Completion = &llm.Completion{Raw: f.Bool("raw", false), Template: f.Text("template"), Suffix: f.Text("suffix")}
	if history := f.Value("context"); !history.IsEmpty() {
		r.Completion.History = history
	}
	if prompt != "" || r.Completion.Suffix != "" || !images.IsEmpty() {
		var err error
		r.Messages, err = llm.ReadMessages(func(b *llm.Builder) error {
			b.Instruct(system)
			b.Begin(llm.User)
			b.Text(prompt)
			return readImages(b, images)
		})
		f.Check(err)
	}
	if r.Messages.Len() > 2 {
		f.Check(dialect.Bad("images", "must be fewer than %d", llm.MaxParts))
	}
	return newCall(f, r, true)
}

func newCall(f *dialect.Fields, r *llm.Request, generates bool) (*dialect.Call, error) {
	w := &replyWriter{generates: generates, began: time.Now()}
	w.stop = "stop"
	if r.Messages.Len() == 0 {
		w.stop = "load"
		if wait, err := time.ParseDuration(strings.Trim(string(r.KeepAlive), `"`)); err == nil && wait == 0 {
			w.stop = "unload"
		}
	}
	call := &dialect.Call{Request: r, ContentType: dialect.NDJSON, Whole: w.whole}
	if f.Bool("stream", true) {
		call.Stream = func(out *dialect.Output) llm.Sink {
			w.Output = out
			return w
		}
	}
	f.Ignore("truncate", "shift") // the agent lets no prompt be cut
	f.DropRest(&r.Dropped, "")
	return call, dialect.Invalid(f.Err)
}

func readSettings(f *dialect.Fields) *llm.Request {
	r := &llm.Request{Model: f.Text("model").String()}
	r.KeepAlive = f.Value("keep_alive")
	r.Logprobs, r.TopLogprobs = f.Bool("logprobs", false), f.Number("top_logprobs")
	switch format := f.Value("format"); {
	case format.IsObject():
		r.Format = llm.Format{JSON: true, Schema: format}
	case format == `"json"`:
		r.Format.JSON = true
	case !format.IsEmpty():
		f.Check(dialect.Bad("format", `must be "json" or a JSON Schema`))
	}
	switch think := f.Value("think"); {
	case think.IsString():
		r.Effort = think.Text()
	case !f.Bool("think", true):
		r.Effort = llm.NoEffort
	}
	f.Within("options", func(f *dialect.Fields) {
		r.MaxTokens, r.Context, r.Stop = f.MaxTokens("num_predict"), int(max(f.Int("num_ctx"), 0)), f.Stop("stop")
		f.Sampling(r)
		r.Options = f.Rest()
	})
	return r
}

// pastCalls gives ids to past tool calls and results that have none. The ids follow
// from the calls' places, so that a conversation that grows keeps those that it had.
type pastCalls struct {
	count      int
	unanswered []pastCall
	// ids repeat after maxIDs, so that a million calls take no memory.
	ids []rawjson.Text
}

type pastCall struct{ id, name rawjson.Text }

const maxIDs = 8192

func (c *pastCalls) add(call *llm.Part) {
	if c.count == len(c.ids) && c.count < maxIDs {
		c.ids = append(c.ids, rawjson.Text("call_"+strconv.Itoa(c.count+1)))
	}
	call.ID = cmp.Or(call.ID, c.ids[c.count%maxIDs])
	c.count++
	if len(c.unanswered) < dialect.MaxToolCalls {
		c.unanswered = append(c.unanswered, pastCall{call.ID, call.Name})
	}
}

// answer returns the id of the call that a result is for: the one with its id, else the first with its name, else the first.
func (c *pastCalls) answer(id, name rawjson.Text) rawjson.Text {
	i := slices.IndexFunc(c.unanswered, func(call pastCall) bool { return id == call.id || id == "" && name == call.name })
	if i < 0 && (id != "" || len(c.unanswered) == 0) {
		return id
	}
	i = max(i, 0)
	id = c.unanswered[i].id
	c.unanswered = slices.Delete(c.unanswered, i, i+1)
	return id
}

func readMessage(b *llm.Builder, message rawjson.Object, calls *pastCalls) error {
	f := dialect.Fields{Object: message}
	role, err := dialect.Role(rawjson.Text(strings.ToLower(string(f.Text("role")))), llm.System, llm.User, llm.Assistant, llm.ToolResult)
	if err != nil {
		return err
	}
	b.Begin(role)
	if role == llm.ToolResult {
		b.Name = cmp.Or(f.Text("tool_name"), f.Text("name"))
		b.CallID = calls.answer(f.Text("tool_call_id"), b.Name)
	} else {
		calls.unanswered = calls.unanswered[:0]
	}
	if thought := f.Text("thinking"); thought != "" {
		b.Add(llm.Part{Kind: llm.ReasoningPart, Text: thought})
	}
	if text := f.Text("content"); text != "" {
		b.Text(text)
	}
	f.Check(readImages(b, f.Value("images")))
	f.Check(dialect.Objects("tool_calls", f.Value("tool_calls"), func(call rawjson.Object) error {
		part, err := openai.ReadCall(call)
		calls.add(&part)
		b.Add(part)
		return err
	}))
	return f.Err
}

func readImages(b *llm.Builder, images rawjson.Value) error {
	const problem = "must be a list of strings in base64"
	if images != "" && !images.IsArray() {
		return dialect.Bad("images", problem)
	}
	return images.Each(func(_ int, image rawjson.Value) error {
		if image.Text() == "" {
			return dialect.Bad("images", problem)
		}
		b.Add(llm.Part{Kind: llm.ImagePart, MediaType: mediaType(string(image.Text())), Text: image.Text()})
		return nil
	})
}

// mediaType tells an image's format by its first bytes, since Ollama's API does not name it.
func mediaType(base64 string) rawjson.Text {
	switch {
	case strings.HasPrefix(base64, "/9j") || strings.HasPrefix(base64, `\/9j`):
		return "image/jpeg"
	case strings.HasPrefix(base64, "R0lG"):
		return "image/gif"
	case strings.HasPrefix(base64, "UklG"):
		return "image/webp"
	}
	return "image/png"
}

// replyWriter writes a reply in the shape of /api/chat, or of /api/generate.
type replyWriter struct {
	*dialect.Output
	generates bool
	// head opens every line, and stop is the word for an ordinary ending.
	head, stop string
	// The reply's durations are the agent's own measure. The first token counts as the end of reading the prompt.
	began, firstToken time.Time
	calls             int
}

func (r *replyWriter) start(model string) {
	r.head = `{"model":` + string(rawjson.Quote(model)) + `,"created_at":"` + time.Now().UTC().Format(time.RFC3339Nano) + `"`
}

func (r *replyWriter) Write(e llm.Event) {
	if r.firstToken.IsZero() && e.Kind != llm.Start {
		r.firstToken = time.Now()
	}
	switch w := &r.Writer; e.Kind {
	case llm.Start:
		r.start(e.Text)
		return
	case llm.Text:
		r.open(w, e.Text, "", nil)
	case llm.Reasoning:
		r.open(w, "", e.Text, nil)
	case llm.Logprobs:
		r.open(w, "", "", nil).Field("logprobs", rawjson.Value(e.Text))
	case llm.ToolCall:
		r.open(w, "", "", []llm.Call{*e.Call})
	case llm.End:
		if e.Ending.Err != nil {
			w.Raw(rawjson.View(ErrorBody(0, e.Ending.Err))).Raw("\n")
		} else {
			r.close(r.open(w, "", "", nil), e.Ending).Raw("\n")
		}
		return
	default:
		return
	}
	r.Raw(`,"done":false}` + "\n")
}

func (r *replyWriter) whole(reply *llm.Whole) []byte {
	r.start(reply.Model)
	r.firstToken = r.began.Add(max(reply.FirstToken().Sub(r.began), 0))
	w := r.open(rawjson.NewWriter(len(reply.Text)+len(reply.Reasoning)+1024), reply.Text, reply.Reasoning, reply.Calls)
	return r.close(w.Field("logprobs", rawjson.Value(reply.Logprobs)), &reply.Ending).Bytes()
}

func (r *replyWriter) open(w *rawjson.Writer, text, thinking string, calls []llm.Call) *rawjson.Writer {
	w.Raw(r.head)
	if r.generates {
		w.Key("response").String(text)
	} else {
		w.Raw(`,"message":{"role":"assistant","content":`).String(text)
	}
	if thinking != "" {
		w.Key("thinking").String(thinking)
	}
	if r.generates {
		return w
	}
	if len(calls) > 0 {
		w.Key("tool_calls").Raw("[")
		for _, call := range calls {
			w.Comma().Raw(`{"id":`).String(call.ID).Raw(`,"function":{"index":`).Int(int64(r.calls)).Key("name").String(call.Name)
			w.Field("arguments", rawjson.Value(dialect.OneLine(call.Arguments))).Raw("}}")
			r.calls++
		}
		w.Raw("]")
	}
	return w.Raw("}")
}

func (r *replyWriter) close(w *rawjson.Writer, ending *llm.Ending) *rawjson.Writer {
	reason := r.stop
	if ending.Reason == llm.Length {
		reason = "length"
	}
	w.Field("context", rawjson.Value(ending.History)).Raw(`,"done":true,"done_reason":`).String(reason).Key("total_duration").Int(int64(time.Since(r.began)))
	w.Raw(`,"load_duration":0`) // clients expect the field, but loading counts as reading the prompt
	w.Key("prompt_eval_count").Int(ending.Usage.Input).Key("prompt_eval_duration").Int(int64(r.firstToken.Sub(r.began)))
	return w.Key("eval_count").Int(ending.Usage.Output).Key("eval_duration").Int(int64(time.Since(r.firstToken))).Raw("}")
}

// ErrorBody returns an error in Ollama's shape. Its clients show the text, and look at nothing but the status.
func ErrorBody(_ int, e *apierror.Error) []byte {
	text := e.Error()
	if e.Overflow != nil && !strings.Contains(text, tooLong) {
		text = "the input length " + tooLong + ": " + text
	}
	w := new(rawjson.Writer).Raw(`{"error":`).String(text).Key("code").String(string(e.Code))
	dialect.WriteModels(w, e)
	return w.Raw("}").Bytes()
}

const tooLong = "exceeds the context length"
