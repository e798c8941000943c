package dispatch

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/memory"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/internal/router"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/internal/upstream"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// RawCall is a model call whose Body can reach a service as it is, but for its "model".
type RawCall struct {
	// Path is the route, and Query its escaped query, if any.
	Path, Query string
	// Header holds the caller's headers that are passed on.
	Header upstream.Header
	// Fields are the body's own.
	Fields rawjson.Object
	// Model is the name to route by, and Stream whether the body asks for a stream.
	Model  string
	Stream bool
}

// Reply is a service's reply to a model call.
type Reply struct {
	ServiceStatus int
	Header        http.Header
	// Stream, Source and Watcher are set for a streamed reply that is passed through. Stream holds the service's slot until it is closed.
	Stream  io.Closer
	Source  dialect.Source
	Watcher dialect.Watcher
	// Body is a whole reply. With a Refusal it is nil unless it is safe to pass on.
	Body []byte
	// Refusal is set when the service answered with an error.
	Refusal *apierror.Error
	// Ending is set for a chat that was translated.
	Ending *llm.Ending
}

// deliverModelCall returns once a service has accepted a call, or has refused it for good; the body of that refusal is then returned too.
// A refusal that proves that nothing ran leads to another attempt: if sizing can ask for a larger context,
// if the body can be repaired, or if retry, unless nil, says so.
func (d *Dispatcher) deliverModelCall(ctx context.Context, c *Call, q router.ModelQuery, sizing *contextSizing,
	build func(*registry.Service, runtimes.Model) (*upstream.Request, error), retry func(*delivery, []byte) bool,
) (*delivery, []byte, error) {
	var chosen router.Candidate
	spec := dispatchSpec{
		choose: d.chooseModel(ctx, c, q, &chosen),
		build: func(s *registry.Service) (*upstream.Request, error) {
			c.Model = chosen.Model.Name
			return build(s, chosen.Model)
		},
	}
	for repaired := false; ; {
		del, err := d.deliver(ctx, c, spec)
		if err != nil || del.StatusCode/100 == 2 {
			return del, nil, err
		}
		body, err := del.readAll()
		if err != nil {
			return nil, nil, err
		}
		message := del.errorMessage(body)
		again, err := sizing.grow(ctx, del.StatusCode, message)
		if err != nil {
			return nil, nil, err
		}
		if !repaired && refusesSurrogate(message) {
			rawjson.RepairSurrogates(c.Body)
			repaired, again = true, true
		}
		if !again && (retry == nil || !retry(del, body)) {
			return del, body, nil
		}
		c.Delivered = false
	}
}

// refusesSurrogate reports whether an error is llama.cpp's for a body with half of a UTF-16 pair, which it could not parse.
func refusesSurrogate(message string) bool {
	return strings.Contains(message, "json.exception.parse_error") && strings.Contains(message, "invalid string: surrogate")
}

// passingRequest returns the request that passes the caller's body through, with the model's own name in it.
func (d *Dispatcher) passingRequest(c *Call, raw *RawCall, s *registry.Service) (_ *upstream.Request, err error) {
	body, path := c.Body, raw.Path
	if raw.Query != "" {
		path += "?" + raw.Query
	}
	c.Dropped = nil
	if c.Model != "" && c.Model != string(raw.Fields.Get("model").Text()) {
		if err := d.reserveCopy(c, len(body)); err != nil {
			return nil, err
		}
		body, err = withModel(body, raw.Fields, c.Model)
	}
	request := s.Client.Request(http.MethodPost, path, body)
	for _, field := range raw.Header {
		request.Header.Set(field.Name, field.Value)
	}
	return request, err
}

// withModel returns a body with its "model" set, in one allocation.
func withModel(body []byte, fields rawjson.Object, model string) ([]byte, error) {
	// A Go server takes "Model" for "model", and the last one wins. So ours must follow such a field, which is where sjson adds it.
	named := slices.ContainsFunc(fields, func(f rawjson.Field) bool { return strings.EqualFold(f.Name, "model") })
	if named || len(fields) == 0 {
		return sjson.SetBytesOptions(body, "model", model, &sjson.Options{Optimistic: true})
	}
	return bytes.Join([][]byte{[]byte(`{"model":`), rawjson.Quote(model).Bytes(), []byte(","), bytes.TrimSpace(body)[1:]}, nil), nil
}

// reserveCopy makes room in the memory budget for a rewritten copy of the request, beside the caller's.
func (d *Dispatcher) reserveCopy(c *Call, size int) error {
	if size > memory.SmallBody && !d.memory.TryReserve(&c.requestMemory, int64(cap(c.Body)+size)) {
		return errNoRoom()
	}
	return nil
}

// isStream reports whether a reply is a stream. Some servers give a stream's type to one JSON object, so it looks at the first byte.
func (del *delivery) isStream(asked bool) bool {
	if !asked && !strings.HasPrefix(del.Header.Get("Content-Type"), "text/event-stream") {
		return false
	}
	body := &peekedBody{ReadCloser: del.Body}
	n, _ := io.ReadFull(del.Body, body.first[:]) // an error comes again at the next read
	body.unread, del.Body = n > 0, body
	return body.first[0] != '{'
}

// peekedBody is a body whose first byte has been read ahead.
type peekedBody struct {
	io.ReadCloser
	first  [1]byte
	unread bool
}

// Read returns that byte with those after it. It is of no use alone, so nothing is lost by waiting for them.
func (b *peekedBody) Read(p []byte) (int, error) {
	if !b.unread || len(p) == 0 {
		return b.ReadCloser.Read(p)
	}
	p[0], b.unread = b.first[0], false
	n, err := b.ReadCloser.Read(p[1:])
	return n + 1, err
}

// wholeReply reads all of a reply before any is passed on, so that one that breaks off becomes an error.
func (del *delivery) wholeReply(path string) (Reply, gjson.Result, error) {
	body, err := del.readAll()
	if err != nil {
		return Reply{}, gjson.Result{}, err
	}
	s := del.service
	del.StatusCode = s.Runtime.StatusOf(del.StatusCode, body)
	if del.StatusCode/100 != 2 {
		return del.refusalReply(path, body), gjson.Result{}, nil
	}
	parsed, err := paperclip.ParseJSON(body)
	if err != nil {
		return Reply{}, parsed, apierror.New(paperclip.ProtocolError, s.Name, "%s got the call, but its reply %v", s.Name, err)
	}
	del.call.Count(dialect.UsageIn(parsed))
	return Reply{ServiceStatus: del.StatusCode, Header: del.Header, Body: body}, parsed, nil
}

// refusalReply returns the Reply for a service's error.
func (del *delivery) refusalReply(path string, body []byte) Reply {
	reply := Reply{ServiceStatus: del.StatusCode, Header: del.Header, Body: body, Refusal: del.modelRefusal(path, body)}
	e := reply.Refusal
	switch {
	case del.lacksRoute(body) || e.ServiceStatus == 0:
		reply.Body = nil
	case e.Code == paperclip.InvalidInput || e.Code == paperclip.TooLarge || del.StatusCode == http.StatusInternalServerError:
		e.Overflow = dialect.OverflowIn(e.Message + " " + gjson.GetBytes(body, "error.code").Str)
		if e.Overflow != nil {
			e.Code, e.ServiceStatus = paperclip.InvalidInput, http.StatusBadRequest
		}
	}
	return reply
}
