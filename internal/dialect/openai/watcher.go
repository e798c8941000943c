package openai

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/sse"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

// maxChoices bounds what a stream can make the watcher remember.
const maxChoices = 1024

// watcher follows a stream of completions or chat completions. An event that keeps to the format passes
// as it came. One with content in parts, or with a piece of a tool call that clients would misread, is rewritten.
type watcher struct {
	service string
	choices map[int64]*watchedChoice
	// wanted is how many choices the request asks for. unfinished counts those that have begun and have no finish reason yet.
	wanted, unfinished int
	// plain is set while the one choice is known to be unfinished, so that an event with only text needs no parsing.
	plain bool
	// template spares most such events even the searches. unproven is set until one has matched it.
	template dialect.ChunkTemplate
	unproven bool
	over     bool
	usage    llm.Usage
	// addArguments is set if the last event that was parsed had only more arguments of a tool call, and passed as it came.
	// It takes the piece in each event that matches argumentsTemplate.
	addArguments      func(piece string)
	argumentsTemplate dialect.ChunkTemplate

	// held are the events of tool calls whose names may go on, and repaired is the same with their calls rewritten.
	held, repaired []byte
	rewritten      bool
}

type watchedChoice struct {
	// isChat is false for the choice of a plain completion.
	isChat, hasRole, finished bool
	calls                     dialect.Calls
	// reason is its first finish reason.
	reason string
	// announced counts the calls whose first piece has been written.
	announced int
}

// Watch returns a watcher for the named service's reply to a request.
func Watch(service string, request rawjson.Object) dialect.Watcher {
	each, _ := request.Get("n").Int()
	prompts := 0
	_ = request.Get("prompt").Each(func(_ int, prompt rawjson.Value) error {
		if !prompt.IsNumber() { // a list of tokens is one prompt
			prompts++
		}
		return nil
	})
	return &watcher{service: service, choices: map[int64]*watchedChoice{}, wanted: int(min(max(each, 1), maxChoices)) * max(prompts, 1)}
}

func (w *watcher) Ended() bool      { return w.over || len(w.choices) >= w.wanted && w.unfinished == 0 }
func (w *watcher) Usage() llm.Usage { return w.usage }

func (w *watcher) Fail(err *apierror.Error, out *dialect.Output) { writeFailure(err, out) }

// Kept returns the size of the tool calls so far.
func (w *watcher) Kept() int {
	size := len(w.held) + len(w.repaired)
	for _, c := range w.choices {
		size += c.calls.Size()
	}
	return size
}

func (w *watcher) Pass(e sse.Event, out *dialect.Output) *apierror.Error {
	data := rawjson.View(e.Data)
	switch {
	case w.over, w.takeArguments(e.Data), w.plain && w.isMoreText(e.Data):
	case data == dialect.Done:
		if err := w.finishAll(out); err != nil {
			return err
		}
		w.over = true
	case dialect.HasError(data):
		w.over = true
	default:
		event, err := paperclip.ParseJSON(e.Data)
		if err != nil {
			return apierror.New(paperclip.ProtocolError, w.service, "%s sent an event that %v", w.service, err)
		}
		return w.passChunk(event, e.Raw, out)
	}
	out.Raw(rawjson.View(e.Raw))
	return nil
}

// isMoreText reports whether an event is only more text of the first choice. It learns a new template
// only after the last has served, since some servers never send the same bytes around two tokens.
func (w *watcher) isMoreText(event []byte) bool {
	if w.template.Match(event) != nil {
		w.unproven = false
		return true
	}
	data := rawjson.View(event)
	if !isPlainToken(data) {
		return false
	}
	if !w.unproven {
		w.unproven = true
		c := readChoice(gjson.Get(data, "choices.0"))
		if c.reasoning.Str != "" {
			c.content = c.reasoning
		}
		w.template.Learn(gjson.Parse(data), c.content)
	}
	return true
}

// takeArguments adds an event's piece to its tool call, and reports whether it could without parsing the event.
func (w *watcher) takeArguments(event []byte) bool {
	if w.addArguments == nil {
		return false
	}
	piece := w.argumentsTemplate.Token(event)
	if piece != "" {
		w.addArguments(piece)
	}
	return piece != ""
}

// learnArguments is called with an event of one choice that passed as it came.
func (w *watcher) learnArguments(event gjson.Result, c choice) {
	if len(c.calls) != 1 || c.reason != "" {
		return
	}
	if p := readPiece(0, c.calls[0]); p.onlyArguments() && w.argumentsTemplate.Learn(event, p.arguments) {
		calls, index := &w.choices[c.index].calls, p.index
		w.addArguments = func(piece string) { calls.Add(index, "", "", piece) }
	}
}

// isPlainToken reports, by searches that are much quicker than a parse, that an event is only more text of the first choice.
// A quote in a string is escaped, so text cannot pass for a field.
func isPlainToken(data string) bool {
	_, rest, found := strings.Cut(data, `"index":0,`)
	return found && strings.Contains(data, `"finish_reason":null`) && strings.Count(data, "[") == 1 &&
		!strings.Contains(rest, `"index"`) && !strings.Contains(data, `"error"`) && strings.Count(data, `"delta"`) <= 1
}

func (w *watcher) passChunk(event gjson.Result, raw []byte, out *dialect.Output) *apierror.Error {
	if usage := event.Get("usage"); usage.IsObject() {
		w.usage = ReadUsage(usage)
	}
	w.addArguments = nil
	waits, choices := false, event.Get("choices").Array()
	var repairs []repair
	var c choice
	for i, data := range choices {
		c = readChoice(data)
		state := w.choice(c.index)
		if state == nil {
			return apierror.New(paperclip.TooLarge, w.service, "%s sent more than %d choices", w.service, maxChoices)
		}
		state.isChat, state.hasRole = state.isChat || data.Get("delta").Exists(), state.hasRole || c.role != ""
		set := func(path string, value rawjson.Value) {
			repairs = append(repairs, repair{i, path, value})
		}
		if c.content.IsArray() {
			text, reasoning := joinParts(c.content)
			set("delta.content", rawjson.Quote(text))
			if reasoning != "" {
				set("delta.reasoning_content", rawjson.Quote(reasoning))
			}
			w.rewritten = true
		}
		if c.reason != "" && dialect.ReasonOf(c.reason) == llm.Stop && dialect.ReasonOf(state.reason) != llm.Stop {
			c.reason, w.rewritten = state.reason, true // clients keep the last, and would take a cut reply for whole
			set("finish_reason", rawjson.Quote(c.reason))
		}
		if len(c.calls) > 0 || state.calls.Len() > 0 && c.reason != "" {
			pieces := w.repairCalls(state, c)
			set("delta.tool_calls", pieces)
		}
		waits = waits || state.calls.Len() > state.announced
		if c.reason != "" {
			if err := w.finish(state, c.reason); err != nil {
				return err
			}
		}
	}
	if waits || w.rewritten || len(w.held) > 0 {
		w.held = append(w.held, raw...)
		w.repaired = append(append(append(w.repaired, "data: "...), dialect.OneLine(withRepairs(event, choices, repairs))...), "\n\n"...)
	} else {
		out.Raw(rawjson.View(raw))
		if len(choices) == 1 {
			w.learnArguments(event, c)
		}
	}
	if !waits || len(w.held) > sse.MaxEvent {
		w.release(out)
	}
	w.plain = len(w.held) == 0 && len(w.choices) == 1 && w.unfinished == 1 && w.choices[0] != nil
	return nil
}

// repair sets a field of the choice at a position in an event.
type repair struct {
	position int
	path     string
	value    rawjson.Value
}

// withRepairs returns an event with its choices repaired. It edits each choice apart, since an edit copies all its text.
func withRepairs(event gjson.Result, choices []gjson.Result, repairs []repair) string {
	if len(repairs) == 0 {
		return event.Raw
	}
	texts := make([]string, len(choices))
	for i := range choices {
		texts[i] = choices[i].Raw
	}
	for _, r := range repairs {
		texts[r.position], _ = sjson.SetRaw(texts[r.position], r.path, string(r.value))
	}
	repaired, _ := sjson.SetRaw(event.Raw, "choices", "["+strings.Join(texts, ",")+"]")
	return repaired
}

func (w *watcher) release(out *dialect.Output) {
	if w.rewritten {
		w.writeRoles(out)
		out.Raw(rawjson.View(w.repaired))
	} else {
		out.Raw(rawjson.View(w.held))
	}
	w.held, w.repaired, w.rewritten = nil, nil, false
}

// writeRoles gives a role to each choice that has none. OpenAI's clients refuse such a choice, so the other repairs would be in vain.
func (w *watcher) writeRoles(out *dialect.Output) {
	for _, index := range slices.Sorted(maps.Keys(w.choices)) {
		if state := w.choices[index]; state.isChat && !state.hasRole {
			out.Raw(`data: {"choices":[{"index":`).Int(index).Raw(`,"delta":{"role":"assistant"},"finish_reason":null}]}` + "\n\n")
			state.hasRole = true
		}
	}
}

func (w *watcher) choice(index int64) *watchedChoice {
	if w.choices[index] == nil && len(w.choices) < maxChoices {
		w.choices[index] = new(watchedChoice)
		w.unfinished++
	}
	return w.choices[index]
}

// repairCalls takes an event's pieces of tool calls, and returns them as the format wants them: each call has its own
// index, and its id and whole name come once. A call is held back until its arguments begin, since its name may go on.
func (w *watcher) repairCalls(state *watchedChoice, c choice) rawjson.Value {
	pieces := new(rawjson.Writer).Raw("[")
	for i, item := range c.calls {
		before, had := state.calls.Len(), state.calls.Size()
		p := readPiece(i, item)
		call := p.addTo(&state.calls)
		ownID, _ := cutExtra(rawjson.Text(call.ID))
		isFirst := state.calls.Len() > before
		w.rewritten = w.rewritten || !p.hasIndex || p.index != int64(call.Position) || p.arguments.IsObject() ||
			isFirst && (p.id == "" || !p.hasType) || p.id != "" && p.id != string(ownID) || p.name != "" && !isFirst
		if state.calls.Size() == had && p.arguments.String() != "" { // the whole call once more
			continue
		}
		if call.Position < state.announced {
			pieces.Comma().Raw(`{"index":`).Int(int64(call.Position)).Raw(`,"function":{"arguments":`).String(p.arguments.String()).Raw("}}")
		} else if len(call.Arguments) > 0 {
			state.announce(pieces, call.Position+1)
		}
	}
	for i := 0; c.reason != "" && dialect.ReasonOf(c.reason) == llm.Stop && i < state.calls.Len(); i++ {
		if call := state.calls.At(i); len(call.Arguments) == 0 { // clients parse them
			call.Arguments, w.rewritten = []byte("{}"), true
			if i < state.announced {
				pieces.Comma().Raw(`{"index":`).Int(int64(i)).Raw(`,"function":{"arguments":"{}"}}`)
			}
		}
	}
	if c.reason != "" {
		state.announce(pieces, state.calls.Len())
	}
	return pieces.Raw("]").Value()
}

// announce writes the first piece of each call before the position end that the caller does not know yet.
func (c *watchedChoice) announce(pieces *rawjson.Writer, end int) {
	for c.announced < end {
		call := c.calls.At(c.announced)
		call.ID = cmp.Or(call.ID, dialect.NewID("call_"))
		WriteCall(pieces.Comma().Raw(`{"index":`).Int(int64(call.Position)), &llm.Call{ID: call.ID, Name: call.Name, Arguments: string(call.Arguments)}).Raw("}")
		c.announced++
	}
}

func (w *watcher) finish(state *watchedChoice, word string) *apierror.Error {
	if !state.finished {
		state.finished, state.reason = true, strings.Clone(word)
		w.unfinished--
	}
	if _, problem := state.calls.Whole(dialect.ReasonOf(word) != llm.Stop); problem != "" {
		return apierror.New(paperclip.ProtocolError, w.service, "%s %s", w.service, problem)
	}
	return nil
}

// finishAll gives a reason to the choices of a server that ends its stream without one.
func (w *watcher) finishAll(out *dialect.Output) *apierror.Error {
	for _, index := range slices.Sorted(maps.Keys(w.choices)) {
		if state := w.choices[index]; !state.finished {
			reason, empty := llm.Stop, `"text":""`
			w.rewritten = true
			if state.isChat {
				empty = `"delta":{}`
			}
			if state.calls.Len() > 0 {
				reason = llm.ToolCalls
			}
			data := new(rawjson.Writer).Raw(`{"choices":[{"index":`).Int(index).Raw(",").Raw(empty).Raw(`,"finish_reason":"`).Raw(string(reason)).Raw(`"}]}`).Value()
			if err := w.passChunk(gjson.Parse(string(data)), nil, out); err != nil {
				return err
			}
		}
	}
	return nil
}

func joinParts(parts gjson.Result) (text, reasoning string) {
	var texts, thoughts strings.Builder
	readParts(parts, func(s string) { texts.WriteString(s) }, func(s string) { thoughts.WriteString(s) })
	return texts.String(), thoughts.String()
}

// needsRepair reports whether clients would misread a whole reply of one choice, which must then go through package llm.
func needsRepair(body gjson.Result) bool {
	choices := body.Get("choices").Array()
	if len(choices) != 1 || !choices[0].Get("message").Exists() {
		return false
	}
	c := readChoice(choices[0])
	for _, call := range c.calls {
		arguments := call.Get("function.arguments")
		if call.Get("function").Exists() && (call.Get("id").Str == "" || !rawjson.IsObject([]byte(arguments.Str))) {
			return true
		}
	}
	_, _, thinks := llm.CutLoneThinkClose(c.content.Str)
	return c.content.IsArray() || thinks && c.reasoning.Str == ""
}
