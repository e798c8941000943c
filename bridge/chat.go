package bridge

import (
	"errors"
	"net/http"
	"strings"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/dialect/responses"
	"paperclip-discoverer/internal/dispatch"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// ChatPath is the route of a chat in the agent's own format.
const ChatPath = "/v1/chat"

// translated returns the handler of a chat route whose calls always go through package llm.
// same is its dialect, or nil where only callers speak that.
func translated(same *dialect.Service, client dialect.Client) handler {
	return func(b *Bridge, x *exchange) error {
		raw, err := x.chatCall()
		if err != nil {
			return err
		}
		// It is read first, so that a bad request waits for no service.
		call, err := client(raw.Fields)
		if err != nil {
			return err
		}
		if call.Request.Messages.Len() == 0 {
			if done, err := b.answerLoad(x, raw.Model, call); done {
				return err
			}
		}
		return b.converse(x, dispatch.ChatCall{RawCall: raw, Dialect: same}, func(rawjson.Object) (*dialect.Call, error) { return call, nil })
	}
}

// passable returns the handler of a chat route whose calls are passed through to a service that speaks the same dialect.
func passable(same *dialect.Service, client dialect.Client) handler {
	return func(b *Bridge, x *exchange) error {
		raw, err := x.chatCall()
		if err != nil {
			return err
		}
		return b.converse(x, dispatch.ChatCall{RawCall: raw, Dialect: same}, client)
	}
}

// respond serves the Responses API. A call that continues a response of the agent's own is never passed through.
func (b *Bridge) respond(x *exchange) error {
	raw, err := x.chatCall()
	if err != nil {
		return err
	}
	call, client := dispatch.ChatCall{RawCall: raw, Dialect: responses.Service}, b.responses.Client(x.Principal.Origin)
	if responses.IsStored(raw.Fields) {
		call.Dialect, call.Path = nil, ""
	}
	streams := raw.Stream // raw must not outlive the body
	err = b.converse(x, call, client)
	// Codex compacts its conversation only when a stream tells it that the prompt is too long.
	if e, ok := errors.AsType[*apierror.Error](err); ok && e.Overflow != nil && x.status == 0 && streams && isCodex(x.r.Header) {
		x.beginStream(dialect.EventStream)
		_ = x.push(responses.FailedStream(x.Model, e))
	}
	return err
}

func isCodex(h http.Header) bool {
	return strings.HasPrefix(strings.ToLower(h.Get("Originator")), "codex") || strings.HasPrefix(strings.ToLower(h.Get("User-Agent")), "codex")
}

// chatCall is rawCall for a chat. Under /m/MODEL the name in the body does not count.
func (x *exchange) chatCall() (dispatch.RawCall, error) {
	raw, err := x.rawCall()
	if x.chatModel != "" {
		raw.Model = x.chatModel
	}
	return raw, err
}

// converse delivers a chat and answers it. client reads the request if it has to be translated.
func (b *Bridge) converse(x *exchange, chat dispatch.ChatCall, client dialect.Client) error {
	var (
		call   *dialect.Call
		whole  llm.Whole
		fields = chat.Fields
	)
	chat.Translate = func() (_ *llm.Request, _ llm.Sink, err error) {
		if call, err = client(fields); err != nil {
			return nil, nil, err
		}
		fields = nil
		if call.Stream == nil {
			return call.Request, &whole, nil
		}
		return call.Request, call.Stream(x.output(call.ContentType)), nil
	}
	reply, err := b.Dispatcher.Converse(x.ctx(), &x.Call, chat)
	fields = nil
	switch {
	case err != nil:
		return err
	case reply.Ending == nil:
		return x.passOn(reply)
	case reply.Ending.Err != nil && (reply.Ending.Reason == llm.Failed || !call.ShowsRefusal):
		return reply.Ending.Err
	case call.Stream == nil:
		x.copyRequestID(reply.Header)
		x.send(http.StatusOK, call.Whole(&whole))
	}
	return nil
}

// output returns where a translated reply is streamed. The reply's head goes out once a service has taken the call.
func (x *exchange) output(contentType string) *dialect.Output {
	return &dialect.Output{Begin: func() { x.beginStream(contentType) }, Send: x.pushEvents}
}

// answerLoad serves a call of Ollama's API that has no prompt, and so asks only to load or unload a model.
// It reports false if the call must go on to the service. Other services load a model at its first call.
func (b *Bridge) answerLoad(x *exchange, model string, call *dialect.Call) (done bool, err error) {
	found, err := b.Dispatcher.FindModel(x.ctx(), &x.Call, model)
	if err != nil {
		return true, err
	}
	if kind := found.Service.Runtime; kind != nil && kind.Dialect != nil && kind.Dialect.LoadsOnEmptyCall && !x.FromPage() {
		return false, nil
	}
	x.Service, x.Model = found.Service.Name, found.Model.Name
	if call.Request.KeepAlive != "" {
		x.Dropped.Add("keep_alive")
	}
	x.send(http.StatusOK, append(call.Whole(&llm.Whole{Model: x.Model}), '\n'))
	return true, nil
}

// countTokens answers with the service's own count, or else with an estimate that says that it is one.
func (b *Bridge) countTokens(x *exchange) error {
	raw, err := x.chatCall()
	if err != nil {
		return err
	}
	reply, err := b.Dispatcher.CountTokens(x.ctx(), &x.Call, raw)
	if err == nil {
		return x.passOn(reply)
	}
	if !errors.Is(err, dispatch.ErrCannotCount) {
		return err
	}
	call, err := anthropic.Client(raw.Fields)
	if err != nil {
		return err
	}
	return x.sendJSON(map[string]any{"input_tokens": call.Request.EstimateTokens(), "estimated": true})
}

// embed returns the handler of a route for vectors. same is its dialect.
func embed(same *dialect.Service, client dialect.EmbeddingClient) handler {
	return func(b *Bridge, x *exchange) error {
		raw, err := x.rawCall()
		if err != nil {
			return err
		}
		reply, err := b.Dispatcher.Embed(x.ctx(), &x.Call, raw, same, client)
		if err != nil {
			return err
		}
		return x.passOn(reply)
	}
}
