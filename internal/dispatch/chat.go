package dispatch

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/sjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/internal/upstream"
	"paperclip-discoverer/registry"
)

// ChatCall is a chat in a caller's own dialect, which is passed through if the service speaks that too.
type ChatCall struct {
	RawCall
	// Dialect is the caller's, or nil where no service speaks it.
	Dialect *dialect.Service
	// Translate returns the request, and the sink for its reply. It is called at most once, and only if need be.
	Translate func() (*llm.Request, llm.Sink, error)
}

// Chat sends a chat in the dialect of whichever service gets it, and writes the reply to out.
// An error means that the reply never began, and out got nothing. A later failure is in the Ending.
func (d *Dispatcher) Chat(ctx context.Context, c *Call, request *llm.Request, out llm.Sink) (llm.Ending, error) {
	reply, err := d.Converse(ctx, c, ChatCall{
		RawCall:   RawCall{Model: request.Model},
		Translate: func() (*llm.Request, llm.Sink, error) { return request, out, nil },
	})
	switch {
	case err != nil:
		return llm.Ending{}, err
	case reply.Refusal != nil:
		return llm.Ending{}, reply.Refusal
	}
	return *reply.Ending, nil
}

// Converse delivers a ChatCall. If it is translated, the reply goes to the sink and the Reply has only its Ending.
func (d *Dispatcher) Converse(ctx context.Context, c *Call, call ChatCall) (Reply, error) {
	a := &chatAttempts{dispatcher: d, call: c, ChatCall: call, sizing: d.newContextSizing(c)}
	q := d.modelQuery(call.Model, c.Pinned)
	q.Affinity = a.affinity
	del, refusal, err := d.deliverModelCall(ctx, c, q, a.sizing,
		func(s *registry.Service, model runtimes.Model) (*upstream.Request, error) {
			return a.build(ctx, s, model)
		}, a.retry)
	if err != nil {
		return Reply{}, err
	}
	if del.StatusCode/100 != 2 {
		return a.refusal(del, refusal), nil
	}
	d.adaptations.remember(a.key, del.service, a.adaptation, a.assumed)
	if !a.passing {
		return a.decode(del, del), nil
	}
	// A reply in a form that the caller did not ask for, or would misread, is translated after all if the request can be.
	streamed := del.isStream(a.Stream)
	if streamed != a.Stream && a.translate() == nil {
		return a.decode(del, del), nil
	}
	if streamed {
		watcher := a.Dialect.Watch(del.service.Name, a.Fields)
		d.releaseRequest(c)
		return Reply{ServiceStatus: del.StatusCode, Header: del.Header, Stream: del, Source: del.source(del), Watcher: watcher}, nil
	}
	reply, body, err := del.wholeReply(a.Path)
	if err == nil && reply.Refusal == nil && a.Dialect.NeedsRepair != nil && a.Dialect.NeedsRepair(body) && a.translate() == nil {
		return a.decode(del, bytes.NewReader(reply.Body)), nil
	}
	d.releaseRequest(c)
	if err == nil && reply.Refusal == nil {
		reply.Body, err = del.source(nil).Redact(reply.Body)
	}
	return reply, err
}

// chatAttempts finds the way to put one chat to a service. A service runs nothing of a
// call that it refuses for its route or for a field, so the call may be tried in another way.
type chatAttempts struct {
	ChatCall
	dispatcher *Dispatcher
	call       *Call
	sizing     *contextSizing

	// request and sink are set once the call has been translated.
	request   *llm.Request
	sink      llm.Sink
	needsTool bool
	// needsJSON is set where the reply must be JSON, and the service may not see to that.
	needsJSON bool
	// stops is set where the agent looks for the stop sequences itself.
	stops *dialect.Stops

	// key says to whom the fields below apply. They start afresh if the call fails over.
	key adaptationKey
	adaptation
	// assumed is the adaptation that the call began with, and untried the routes that are left.
	assumed adaptation
	untried []*dialect.Service
	// blind is set once the model is known not to see images.
	blind bool
	// expandsSchemas is set once the service has refused a schema that is true or false.
	expandsSchemas bool
	// passing is set while the caller's own bytes are sent. path and body are those of the latest attempt.
	passing bool
	path    string
	body    []byte
}

func (a *chatAttempts) build(ctx context.Context, s *registry.Service, model runtimes.Model) (request *upstream.Request, err error) {
	if key := (adaptationKey{s.Name, model.Name, a.Path}); key != a.key {
		a.key, a.untried = key, s.Runtime.Dialects(a.Dialect)
		a.blind, a.expandsSchemas = !s.Runtime.Relayed && model.IgnoresImages(), false
		a.adaptation = a.dispatcher.adaptations.recall(key, s, a.untried[0])
		a.assumed = a.adaptation
	}
	a.passing = a.dialect == a.Dialect && a.dialect.Passable() && !a.blind && !a.quirks.AnyIn(a.Fields)
	a.stops = nil
	if a.passing {
		request, err = a.buildPassing(s)
	} else {
		request, err = a.buildTranslated(ctx, s, model)
	}
	if err != nil || !a.expandsSchemas {
		return request, err
	}
	if err := a.dispatcher.reserveCopy(a.call, 2*len(a.body)); err != nil {
		return nil, err
	}
	if expanded := dialect.ExpandBooleanSchemas(a.body); expanded != nil {
		request.Body, a.body = expanded, expanded
	}
	return request, nil
}

func (a *chatAttempts) buildTranslated(ctx context.Context, s *registry.Service, model runtimes.Model) (_ *upstream.Request, err error) {
	if err := a.translate(); err != nil {
		return nil, err
	}
	if a.request.Context, err = a.sizing.sizeFor(ctx, s, model); err != nil {
		return nil, err
	}
	a.request.Model, a.body = model.Name, nil
	request := a.request
	if _, images := request.Size(); images > 0 && a.blind {
		if request, err = a.dispatcher.withoutImages(a.call, request); err != nil {
			return nil, err
		}
	}
	// A call with no message only loads the model, and a stop sequence may cut JSON short.
	a.needsJSON = request.Format.JSON && request.Messages.Len() > 0 && request.Stop == "" && request.Effort != llm.NoEffort && model.MayIgnoreFormat()
	if s.Runtime.AgentFindsStop {
		a.stops = dialect.NewStops(request)
	}
	if a.stops != nil {
		request = new(*request)
		request.Stop, request.RunningUsage = "", true
	}
	quirks := s.Runtime.Quirks
	if len(a.quirks) > 0 {
		quirks = slices.Concat(quirks, a.quirks)
	}
	encoded, err := a.dialect.Encode(s.Name, request, quirks, func(size int) error { return a.dispatcher.reserveCopy(a.call, size) })
	a.path, a.body, a.call.Dropped = encoded.Path, encoded.Body, encoded.Dropped
	return s.Client.Request(http.MethodPost, a.path, a.body), err
}

// buildPassing returns the request with the caller's own body, mended if the service needs that.
func (a *chatAttempts) buildPassing(s *registry.Service) (_ *upstream.Request, err error) {
	var changes rawjson.Object
	if mend := s.Runtime.Mend; mend != nil {
		if changes, err = mend(a.Fields); err != nil {
			return nil, err
		}
	}
	request, err := a.dispatcher.passingRequest(a.call, &a.RawCall, s)
	if err != nil {
		return nil, err
	}
	for _, change := range changes {
		if err := a.dispatcher.reserveCopy(a.call, len(request.Body)); err != nil {
			return nil, err
		}
		if request.Body, err = sjson.SetRawBytes(request.Body, change.Name, change.Value.Bytes()); err != nil {
			return nil, apierror.Invalid(change.Name, "%q cannot be set in this body", change.Name)
		}
	}
	a.path, a.body = a.Path, request.Body
	return request, nil
}

func (a *chatAttempts) translate() (err error) {
	if a.request != nil {
		return nil
	}
	request, sink, err := a.Translate()
	if err != nil {
		return err
	}
	const bytesPerImage = 2048 // as much text as takes an image's tokens
	text, images := request.Size()
	a.sizing.promptBytes, a.sizing.asked = text+images*bytesPerImage, request.Context
	a.call.limitLoading(&request.Loading, &request.Dropped)
	a.request, a.sink, a.needsTool = request, llm.Limit(sink, request), request.ToolChoice.Mode == llm.RequireTool
	return nil
}

// retry takes an error reply, and reports whether there is another way to try.
func (a *chatAttempts) retry(del *delivery, body []byte) (again bool) {
	switch {
	case del.lacksRoute(body):
		a.untried = without(a.untried, a.dialect)
		again = len(a.untried) > 0
		if again {
			a.adaptation = adaptation{dialect: a.untried[0]}
		}
	case !a.blind && refusesImages(del.errorMessage(body)):
		a.blind, again = true, true
	case !a.expandsSchemas && dialect.RefusesBooleanSchema(del.errorMessage(body)):
		a.expandsSchemas, again = true, true
	case del.StatusCode == http.StatusBadRequest || del.StatusCode == http.StatusUnprocessableEntity:
		if message := del.errorMessage(body); dialect.OverflowIn(message) == nil {
			a.quirks, again = a.dialect.Adapt(a.quirks, a.body, message)
		}
	}
	return again
}

func (a *chatAttempts) refusal(del *delivery, body []byte) Reply {
	if del.lacksRoute(body) && a.Dialect != nil && a.Dialect.Passable() {
		a.path = a.Path
	}
	reply := del.refusalReply(a.path, body)
	if !a.passing {
		reply.Body = nil // it is in another dialect, or about a body that the caller did not write
	}
	return reply
}

// decode reads a reply into the sink, and closes the delivery.
func (a *chatAttempts) decode(del *delivery, body io.Reader) Reply {
	if body == io.Reader(del) {
		defer func() { _ = del.Close() }()
	}
	c, service, sizing, from := a.call, a.dialect, a.sizing, del.source(body)
	from.NeedsTool, from.NeedsJSON, from.Stops = a.needsTool, a.needsJSON, a.stops
	sink := &timedSink{a.sink, c}
	a.releaseBody()
	// Nothing may hold a view of the body, or the translation, while a long reply streams.
	*a.request, *a = llm.Request{}, chatAttempts{}
	ending := service.Decode(from, sink)
	c.Count(ending.Usage)
	sizing.ended(del.ctx, &ending)
	return Reply{Header: del.Header, Ending: &ending}
}

// releaseBody gives back the request's memory before a reply is written, which may take long.
// If the reply's writer has views of an ordinary body, that costs less to keep than to copy from.
func (a *chatAttempts) releaseBody() {
	const ordinaryBody = 1 << 20
	if a.request.Detach != nil {
		if size := cap(a.call.Body); size <= ordinaryBody {
			a.dispatcher.memory.Shrink(&a.call.requestMemory, int64(size))
			return
		}
		a.request.Detach()
	}
	a.dispatcher.releaseRequest(a.call)
}

// timedSink notes when the first token comes.
type timedSink struct {
	llm.Sink
	call *Call
}

func (t *timedSink) Write(e llm.Event) {
	if t.call.FirstToken.IsZero() && e.Kind != llm.Start && e.Kind != llm.End {
		t.call.FirstToken = time.Now()
	}
	t.Sink.Write(e)
}
