package responses

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// response builds the reply to one request, and streams it if it has an output.
type response struct {
	id string
	// request is nil once it has been detached. echo and tools are then what is left of it.
	request rawjson.Object
	echo    string
	tools   map[rawjson.Text]declaredTool
	// store, unless nil, keeps a response that has not failed. turn is its entry, until that has been added.
	store *Store
	turn  *stored

	// out gets the events. It is nil for a reply that is given whole.
	out      *dialect.Output
	sequence int64
	// head is the response's fields that never change.
	head string

	// items has the items that are done, and count is their number.
	items rawjson.Writer
	count int
	// open is the kind of event that fills the open item, or llm.Start when there is none.
	open                      llm.EventKind
	openID, signature         string
	text, logprobs, nextProbs rawjson.Writer
}

func (r *response) stream(out *dialect.Output) llm.Sink {
	r.out = out
	out.KeepAlive = func() { r.lifecycle("response.in_progress", nil) } // Codex counts only events as signs of life
	return r
}

func (r *response) whole(reply *llm.Whole) []byte {
	r.start(reply.Model)
	for _, e := range []llm.Event{
		{Kind: llm.Reasoning, Text: reply.Reasoning}, {Kind: llm.Signature, Text: reply.Signature},
		{Kind: llm.Logprobs, Text: reply.Logprobs}, {Kind: llm.Text, Text: reply.Text},
	} {
		if e.Text != "" {
			r.Write(e)
		}
	}
	for i := range reply.Calls {
		r.addCall(&reply.Calls[i])
	}
	r.finish(&reply.Ending)
	return r.writeResponse(rawjson.NewWriter(r.Kept()+len(r.head)+512), &reply.Ending).Bytes()
}

func (r *response) Flush() error {
	if err := r.out.Flush(); err != nil {
		return err
	}
	return llm.CheckSize(r.Kept())
}

func (r *response) Kept() int {
	return len(r.items.Bytes()) + len(r.text.Bytes()) + len(r.logprobs.Bytes())
}

func (r *response) Write(e llm.Event) {
	switch e.Kind {
	case llm.Start:
		r.start(e.Text)
		r.lifecycle("response.created", nil)
		r.lifecycle("response.in_progress", nil)
	case llm.Text, llm.Reasoning:
		r.begin(e.Kind)
		from := len(r.text.Bytes())
		delta := rawjson.Text(rawjson.View(r.text.Escaped(e.Text).Bytes()[from:]))
		r.partEvent(textEvents[e.Kind].delta, func(w *rawjson.Writer) {
			w.Key("delta").Quoted(delta)
			if e.Kind == llm.Text {
				w.Raw(`,"logprobs":[`).JSON(r.nextProbs.Value()).Raw("]")
			}
		})
		if len(r.nextProbs.Bytes()) > 0 && e.Kind == llm.Text {
			r.logprobs.Comma().JSON(r.nextProbs.Value())
		}
		r.nextProbs.Reset()
	case llm.Signature:
		r.begin(llm.Reasoning)
		r.signature = strings.Clone(e.Text)
		r.closeItem("completed")
	case llm.Logprobs:
		r.nextProbs.Comma().JSON(rawjson.Value(e.Text[1 : len(e.Text)-1]))
	case llm.ToolCall:
		r.addCall(e.Call)
	case llm.End:
		// The last four events each repeat the open item, and the very last also the others.
		const framing = 4 << 10
		open := len(r.text.Bytes()) + len(r.logprobs.Bytes()) + framing
		r.out.Grow(4*open + len(r.items.Bytes()) + len(r.head))
		r.items.Grow(open)
		r.finish(e.Ending)
		r.lifecycle("response."+statusOf(e.Ending), e.Ending)
		if e.Ending.Reason == llm.Failed {
			writeFailure(e.Ending.Err, r.sequence, r.out)
		} else {
			r.out.Raw("data: " + dialect.Done + "\n\n")
		}
		r.items, r.text, r.logprobs = rawjson.Writer{}, rawjson.Writer{}, rawjson.Writer{} // a slow reader must not hold them
	}
}

func (r *response) start(model string) {
	w := rawjson.NewWriter(1024).Raw(`{"id":"`).Raw(r.id).Raw(`","object":"response","created_at":`).Int(time.Now().Unix()).Key("model").String(model)
	if r.echo == "" {
		writeEcho(w, r.request)
	}
	w.Raw(r.echo)
	r.head = string(w.Value())
}

func (r *response) finish(ending *llm.Ending) {
	if ending.Reason == llm.Failed {
		return
	}
	r.closeItem(statusOf(ending))
	if r.store != nil {
		r.storeInput()
		r.store.finish(r.id, "["+r.items.Value()+"]")
	}
}

func (r *response) storeInput() {
	if r.turn != nil {
		r.store.add(r.turn, r.request)
		r.turn = nil
	}
}

// detach gives up the request. Its input goes to the store at once, and so counts against the store's limit.
func (r *response) detach() {
	w := new(rawjson.Writer).Raw("0") // so that a comma follows
	writeEcho(w, r.request)
	r.echo = string(w.Value()[1:])
	r.readTools()
	r.storeInput()
	r.request = nil
}

func statusOf(ending *llm.Ending) string {
	switch {
	case ending == nil:
		return "in_progress"
	case ending.Reason == llm.Failed:
		return "failed"
	case ending.Reason == llm.Length || ending.Reason == llm.Refused:
		return "incomplete"
	}
	return "completed"
}

// writeResponse writes the response object: as it ended, or in progress if ending is nil.
func (r *response) writeResponse(w *rawjson.Writer, ending *llm.Ending) *rawjson.Writer {
	w.Raw(r.head).Key("status").String(statusOf(ending))
	if ending == nil {
		return w.Raw(`,"completed_at":null,"output":[],"error":null,"incomplete_details":null,"usage":null}`)
	}
	w.Key("completed_at").Int(time.Now().Unix()).Raw(`,"output":[`).Raw(string(r.items.Value())).Raw("]")
	switch ending.Reason {
	case llm.Failed:
		openai.WriteErrorCode(w.Raw(`,"error":{`), ending.Err).Raw(`},"incomplete_details":null`)
	case llm.Length:
		w.Raw(`,"error":null,"incomplete_details":{"reason":"max_output_tokens"}`)
	case llm.Refused:
		w.Raw(`,"error":null,"incomplete_details":{"reason":"content_filter"}`)
	default:
		w.Raw(`,"error":null,"incomplete_details":null`)
	}
	u := ending.Usage
	w.Raw(`,"usage":{"input_tokens":`).Int(u.Input).Raw(`,"input_tokens_details":{"cached_tokens":`).Int(u.Cached).Raw("}")
	w.Key("output_tokens").Int(u.Output).Raw(`,"output_tokens_details":{"reasoning_tokens":`).Int(u.Reasoning).Raw("}")
	return w.Key("total_tokens").Int(u.Input + u.Output).Raw("}}")
}

// event streams one event, whose own fields write adds.
func (r *response) event(name string, write func(*rawjson.Writer)) {
	if r.out != nil {
		write(r.out.Event(name).Key("sequence_number").Int(r.sequence))
		r.out.EndEvent()
		r.sequence++
	}
}

func (r *response) lifecycle(name string, ending *llm.Ending) {
	r.event(name, func(w *rawjson.Writer) { r.writeResponse(w.Key("response"), ending) })
}

// itemEvent streams an event about the open item.
func (r *response) itemEvent(name string, write func(*rawjson.Writer)) {
	r.event(name, func(w *rawjson.Writer) {
		write(w.Raw(`,"item_id":"`).Raw(r.openID).Raw(`","output_index":`).Int(int64(r.count)))
	})
}

// partEvent streams an event about the one part of the open message or reasoning.
func (r *response) partEvent(name string, write func(*rawjson.Writer)) {
	r.itemEvent(name, func(w *rawjson.Writer) { write(w.Key(textEvents[r.open].index).Raw("0")) })
}

// textEvents has the names that differ between a message and reasoning.
var textEvents = [...]struct{ idPrefix, index, part, text, delta string }{
	llm.Text:      {"msg", "content_index", "response.content_part", "response.output_text.done", "response.output_text.delta"},
	llm.Reasoning: {"rs", "summary_index", "response.reasoning_summary_part", "response.reasoning_summary_text.done", "response.reasoning_summary_text.delta"},
}

// begin opens a message or reasoning, unless one is open.
func (r *response) begin(kind llm.EventKind) {
	if r.open == kind {
		return
	}
	r.closeItem("completed")
	r.open, r.openID = kind, itemID(textEvents[kind].idPrefix, r.id, r.count)
	r.added(func(w *rawjson.Writer) { r.writeItem(w, "in_progress") })
	r.partEvent(textEvents[kind].part+".added", func(w *rawjson.Writer) { r.writePart(w.Key("part")) })
}

func (r *response) closeItem(status string) {
	if r.open == llm.Start {
		return
	}
	r.partEvent(textEvents[r.open].text, func(w *rawjson.Writer) { r.writeText(w) })
	r.partEvent(textEvents[r.open].part+".done", func(w *rawjson.Writer) { r.writePart(w.Key("part")) })
	r.done(func(w *rawjson.Writer) { r.writeItem(w, status) })
	r.open, r.signature = llm.Start, ""
	r.text.Reset()
	r.logprobs.Reset()
}

func (r *response) added(item func(*rawjson.Writer)) {
	r.event("response.output_item.added", func(w *rawjson.Writer) { item(w.Key("output_index").Int(int64(r.count)).Key("item")) })
}

func (r *response) done(item func(*rawjson.Writer)) {
	r.event("response.output_item.done", func(w *rawjson.Writer) { item(w.Key("output_index").Int(int64(r.count)).Key("item")) })
	item(r.items.Comma())
	r.count++
}

func (r *response) writeItem(w *rawjson.Writer, status string) {
	w.Raw(`{"id":`).String(r.openID)
	if r.open == llm.Text {
		w.Raw(`,"type":"message","role":"assistant","status":`).String(status).Raw(`,"content":[`)
	} else {
		w.Raw(`,"type":"reasoning"`).TextField("encrypted_content", rawjson.Escape(r.signature)).Raw(`,"summary":[`)
	}
	if status != "in_progress" {
		r.writePart(w)
	}
	w.Raw("]}")
}

func (r *response) writePart(w *rawjson.Writer) {
	if r.open == llm.Text {
		w.Raw(`{"type":"output_text","annotations":[]`)
	} else {
		w.Raw(`{"type":"summary_text"`)
	}
	r.writeText(w).Raw("}")
}

func (r *response) writeText(w *rawjson.Writer) *rawjson.Writer {
	w.Key("text").Quoted(rawjson.Text(r.text.Value()))
	if r.open == llm.Text {
		w.Raw(`,"logprobs":[`).JSON(r.logprobs.Value()).Raw("]")
	}
	return w
}

// declaredTool is how the request gave a tool that is not a plain function.
type declaredTool struct {
	name, namespace rawjson.Text
	custom          bool
}

// readTools finds those tools, by the names that a service knows them by.
func (r *response) readTools() {
	if r.tools != nil {
		return
	}
	r.tools = map[rawjson.Text]declaredTool{}
	clone := func(t rawjson.Text) rawjson.Text { return rawjson.Text(strings.Clone(string(t))) }
	_ = eachTool(r.request.Get("tools"), "", func(namespace rawjson.Text, tool rawjson.Object) error {
		if custom := tool.Get("type") == `"custom"`; custom || namespace != "" {
			declared := declaredTool{clone(tool.Get("name").Text()), clone(namespace), custom}
			r.tools[flatName(declared.namespace, declared.name)] = declared
		}
		return nil
	})
}

// addCall adds a tool call as the kind of tool, and under the names, that the request gave it.
func (r *response) addCall(call *llm.Call) {
	r.closeItem("completed")
	r.readTools()
	flat := rawjson.Escape(call.Name)
	tool := r.tools[flat]
	name, namespace := cmp.Or(tool.name, flat), tool.namespace
	prefix, kind, events, field, value := "fc", "function_call", "response.function_call_arguments", "arguments", rawjson.Escape(call.Arguments)
	if tool.custom {
		prefix, kind, events, field = "ctc", "custom_tool_call", "response.custom_tool_call_input", "input"
		value = cmp.Or(rawjson.Value(call.Arguments).Get("input").Text(), value)
	}
	r.openID = itemID(prefix, r.id, r.count)
	item := func(w *rawjson.Writer, status string, value rawjson.Text) {
		w.Raw(`{"id":`).String(r.openID).Key("type").String(kind).Key("status").String(status).Key("call_id").String(call.ID)
		w.TextField("namespace", namespace).TextField("name", name).Key(field).Quoted(value).Raw("}")
	}
	r.added(func(w *rawjson.Writer) { item(w, "in_progress", "") })
	r.itemEvent(events+".delta", func(w *rawjson.Writer) { w.Key("delta").Quoted(value) })
	r.itemEvent(events+".done", func(w *rawjson.Writer) { w.TextField("name", name).Key(field).Quoted(value) })
	r.done(func(w *rawjson.Writer) { item(w, "completed", value) })
}

// FailedStream returns the whole stream of a response that failed before it began.
func FailedStream(model string, e *apierror.Error) []byte {
	r := &response{id: dialect.NewID(idPrefix), out: new(dialect.Output)}
	r.Write(llm.Event{Kind: llm.Start, Text: model})
	r.Write(llm.Event{Kind: llm.End, Ending: &llm.Ending{Reason: llm.Failed, Err: e}})
	return r.out.Bytes()
}

// writeFailure writes an error's fields twice. The format has them at the top, but OpenAI's clients raise only what is under "error".
func writeFailure(e *apierror.Error, sequence int64, out *dialect.Output) {
	openai.WriteErrorCode(out.Event("error").Key("sequence_number").Int(sequence), e)
	openai.WriteError(out.Raw(`,"error":{`), http.StatusInternalServerError, e).Raw("}")
	out.EndEvent()
}
