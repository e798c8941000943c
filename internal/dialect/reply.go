package dialect

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect/sse"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/internal/redact"
	"paperclip-discoverer/paperclip"
)

// Done is the data of the last event in OpenAI's streams.
const Done = "[DONE]"

// Source is a service's reply to a chat.
type Source struct {
	// Service and Model name who answers.
	Service, Model string
	Body           io.Reader
	// Secrets are taken out of the reply.
	Secrets *redact.Secrets
	// NeedsTool is set when the request demanded a tool call.
	NeedsTool bool
	// NeedsJSON is set when the text must be checked to be JSON.
	NeedsJSON bool
	// Stops is set when the server was not sent the request's stop sequences.
	Stops *Stops
}

// Reply turns what a Service finds in a reply into events.
type Reply struct {
	// Usage, StopSequence and History go into the ending.
	Usage                 llm.Usage
	StopSequence, History string
	Calls                 Calls

	service  string
	sink     llm.Sink
	tags     thinkTags
	template ChunkTemplate
	// take takes the token of an event that matches template.
	take   func(*Reply, string)
	reason llm.Reason
	err    *apierror.Error
	// over is set once nothing more is to come. A reason alone may still be followed by the usage.
	over bool
	// begun is set once there has been any text or reasoning.
	begun bool
	// text keeps the answer if that is to be checked, and is nil otherwise.
	text *strings.Builder
	// stops is nil unless stop sequences are to be found here. callsBeforeStop is set when one is.
	stops           *Stops
	callsBeforeStop Calls
}

// Decode reads a reply to its end, and writes its events to sink, from Start to End.
// The reply is a stream, or one JSON object from a server that does not stream.
func (s *Service) Decode(from Source, sink llm.Sink) llm.Ending {
	r := &Reply{service: from.Service, sink: sink, stops: from.Stops}
	r.tags.emit = r.emit
	if from.NeedsJSON {
		r.text = new(strings.Builder)
	}
	sink.Write(llm.Event{Kind: llm.Start, Text: from.Model})
	stream := &sse.Reader{Source: from.Body, BeforeRead: sink.Flush, Kept: func() int { return sink.Kept() + r.Calls.Size() }}
	var err error
	if isJSON := stream.OpensWithObject(); isJSON && s.ReadWhole != nil {
		err = r.readWhole(s, from, stream)
	} else {
		stream.Lines = isJSON
		err = r.readEvents(s, newEventReader(from, stream))
	}
	if r.reason == "" {
		r.reason, r.err = llm.Failed, Interrupted(from.Service, err)
	}
	r.tags.release()
	r.endAtStop()
	r.writeCalls()
	if r.reason == llm.Stop && from.NeedsTool && s.CannotForceTool {
		r.Fail(paperclip.ProtocolError, `called no tool, though "tool_choice" demands one`)
		r.err.Remedy = "this server cannot enforce it, so ask again or choose another model"
	}
	r.checkJSON()
	ending := llm.Ending{Reason: r.reason, StopSequence: r.StopSequence, History: r.History, Usage: r.Usage, Err: r.err}
	sink.Write(llm.Event{Kind: llm.End, Ending: &ending})
	r.Calls, r.text = Calls{}, nil // a slow reader must not hold them
	stream.Release()
	_ = sink.Flush() // the caller has left, and there is nobody to tell
	return ending
}

func (r *Reply) readEvents(s *Service, events *eventReader) error {
	for !r.over {
		e, err := events.next()
		if err != nil {
			if events.refused() {
				r.reason = ""
			}
			return err
		}
		if string(e.Data) == Done {
			if r.reason == "" && (r.begun || r.Calls.Len() > 0) { // some servers never give a reason
				r.Finish("")
			}
			return nil
		}
		if len(e.Data) == 0 {
			continue
		}
		if token := r.template.Token(e.Data); token != "" && string(e.Name) != "error" {
			r.take(r, token)
		} else {
			r.readEvent(s, e)
		}
		if r.Calls.tooLarge() {
			r.Fail(paperclip.TooLarge, tooManyCalls)
		}
	}
	return nil
}

func (r *Reply) readEvent(s *Service, e sse.Event) {
	data, err := paperclip.ParseJSON(e.Data)
	switch {
	case string(e.Name) == "error":
		r.report(data, rawjson.View(e.Data))
	case err == nil:
		s.ReadEvent(r, rawjson.View(e.Name), data)
	case !e.Cut:
		r.Fail(paperclip.ProtocolError, "sent an event that "+err.Error())
	}
}

func (r *Reply) readWhole(s *Service, from Source, stream *sse.Reader) error {
	body, err := stream.Rest(paperclip.MaxBody)
	if err == nil {
		body, err = from.Redact(body)
	}
	if err != nil {
		return err
	}
	if reply, err := paperclip.ParseJSON(body); err != nil {
		r.Fail(paperclip.ProtocolError, "sent a reply that "+err.Error())
	} else if !r.Reported(reply) {
		s.ReadWhole(r, reply)
	}
	if r.Calls.tooLarge() {
		r.Fail(paperclip.TooLarge, tooManyCalls)
	} else if r.reason == "" {
		r.Finish("")
	}
	return nil
}

// Interrupted returns the error of a stream that stopped, for the cause err, with no ending of its own.
func Interrupted(service string, err error) *apierror.Error {
	if own, ok := errors.AsType[*apierror.Error](err); ok {
		return own
	}
	if errors.Is(err, sse.ErrTooLarge) {
		return apierror.New(paperclip.TooLarge, service, "%s %v", service, err).WithRemedy("ask for less at a time")
	}
	return apierror.New(paperclip.UpstreamInterrupted, service, "%s stopped before its reply was complete", service).WithRemedy("see its log, and ask again")
}

func (r *Reply) emit(kind llm.EventKind, text string) {
	if r.stops == nil {
		r.write(kind, text)
	} else if text != "" {
		r.emitUntilStop(kind, text)
	}
}

func (r *Reply) write(kind llm.EventKind, text string) {
	if text != "" {
		r.begun = true
		if r.text != nil && kind == llm.Text {
			r.keep(text)
		}
		r.sink.Write(llm.Event{Kind: kind, Text: text})
	}
}

// Text takes a piece of the answer, which may hold thinking in tags.
func (r *Reply) Text(text string) { r.tags.text(text) }

// Reasoning takes a piece of thinking.
func (r *Reply) Reasoning(text string) { r.emit(llm.Reasoning, text) }

// Signature takes the signature of the thinking so far.
func (r *Reply) Signature(text string) { r.emit(llm.Signature, text) }

// Logprobs takes a list of OpenAI's entries, and reports whether it had any.
func (r *Reply) Logprobs(list gjson.Result) bool {
	has := list.IsArray() && !rawjson.Value(list.Raw).IsEmpty()
	if has {
		r.emit(llm.Logprobs, OneLine(list.Raw))
	}
	return has
}

// Learn says that event held token and nothing else, so that events like it need no parsing: take gets their tokens.
func (r *Reply) Learn(event, token gjson.Result, take func(*Reply, string)) {
	if r.template.Learn(event, token) {
		r.take = take
	}
}

// LearnArguments is Learn for a piece of the arguments of the tool call at an index.
func (r *Reply) LearnArguments(event, piece gjson.Result, index int64) {
	r.Learn(event, piece, func(r *Reply, piece string) { r.Calls.Add(index, "", "", piece) })
}

// Finish takes a service's word for why it stopped. An empty one is an ordinary stop.
// Some proxies add a stop of their own at the end, which must not hide that the reply was cut.
func (r *Reply) Finish(word string) {
	if r.err != nil || r.reason == llm.Length && ReasonOf(word) == llm.Stop {
		return
	}
	r.reason = ReasonOf(word)
	switch r.reason {
	case llm.Refused:
		r.err = apierror.New(paperclip.UpstreamInterrupted, r.service, "%s declined to finish its reply, and gave the reason %s", r.service, word)
	case llm.Failed:
		r.Fail(paperclip.UpstreamInterrupted, "cut its reply short, and gave the reason "+word)
	}
}

// ReasonOf translates any service's word for why it stopped. A word that is not known is a failure.
func ReasonOf(word string) llm.Reason {
	switch strings.ToLower(word) {
	case "", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "tool_calls", "tool_call", "tool_use", "function_call":
		return llm.Stop
	case "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded":
		return llm.Length
	case "content_filter", "refusal", "safety", "recitation":
		return llm.Refused
	}
	return llm.Failed
}

// Close says that no event follows.
func (r *Reply) Close() { r.over = true }

// Closed reports whether the reply has been closed, or has failed.
func (r *Reply) Closed() bool { return r.over }

// Fail ends the reply in an error. what completes a sentence that starts with the name of the service.
func (r *Reply) Fail(code paperclip.Code, what string) {
	r.reason, r.over, r.err = llm.Failed, true, apierror.New(code, r.service, "%s %s", r.service, apierror.Clip(what, 2000))
}

// Reported ends the reply if data holds an error, and says whether it did.
func (r *Reply) Reported(data gjson.Result) bool {
	failed := IsError(data.Get("error"))
	if failed {
		r.report(data, data.Raw)
	}
	return failed
}

func (r *Reply) report(data gjson.Result, raw string) {
	r.Fail(paperclip.UpstreamInterrupted, "failed: "+cmp.Or(ErrorText(data), raw))
	if !r.begun {
		r.err.Overflow = OverflowIn(r.err.Message)
	}
}

// writeCalls hands out the tool calls, which are whole and valid or else end the reply in an error.
// Where the reply says that it ran out of tokens, the call that this cut off is left out.
func (r *Reply) writeCalls() {
	if r.err != nil || r.Calls.Len() == 0 {
		return
	}
	calls, problem := r.Calls.Whole(r.reason == llm.Length)
	if problem != "" {
		r.Fail(paperclip.ProtocolError, problem)
		return
	}
	for i := range calls {
		r.sink.Write(llm.Event{Kind: llm.ToolCall, Call: &calls[i]})
	}
	if r.reason == llm.Stop {
		r.reason = llm.ToolCalls
	}
}

// keep adds to the text that is to be checked. One that outgrows maxChecked goes unchecked.
func (r *Reply) keep(text string) {
	const maxChecked = 1 << 20
	r.text.WriteString(text)
	if r.text.Len() > maxChecked {
		r.text = nil
	}
}

func (r *Reply) checkJSON() {
	if r.text == nil || r.reason != llm.Stop {
		return
	}
	if _, err := paperclip.ParseJSON([]byte(r.text.String())); err != nil {
		r.Fail(paperclip.ProtocolError, "answered with text that is not JSON, though the request asks for JSON")
		r.err.Remedy = "turn thinking off, since this server enforces a format only then, or after the model has thought"
	}
}

// IsError reports whether a reply's "error" field holds one.
func IsError(field gjson.Result) bool { return field.Str != "" || field.IsObject() }

// ErrorText returns the words in a service's error, in any dialect, or nothing.
func ErrorText(reply gjson.Result) string {
	return cmp.Or(reply.Get("error.message").Str, reply.Get("error").Str, reply.Get("message").String(), reply.Get("detail").String(), reply.Str)
}

// UsageIn returns the tokens that a whole reply counts, in OpenAI's or Anthropic's shape.
func UsageIn(reply gjson.Result) (u llm.Usage) {
	for key, value := range reply.Get("usage").All() {
		switch key.Str {
		case "prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens":
			u.Input += value.Int()
		case "completion_tokens", "output_tokens":
			u.Output = value.Int()
		}
	}
	return u
}

// OneLine returns valid JSON with no line break in it, so that it fits an event or a line.
func OneLine(json string) string {
	if strings.ContainsAny(json, "\r\n") {
		return gjson.Get(json, "@ugly").Raw
	}
	return json
}
