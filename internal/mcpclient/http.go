package mcpclient

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"paperclip-discoverer/internal/memory"
	"paperclip-discoverer/internal/upstream"
	"paperclip-discoverer/internal/version"
	"paperclip-discoverer/paperclip"
)

// SessionHeader names an older client's session.
const SessionHeader = "Mcp-Session-Id"

var errSessionLost = errors.New("the server no longer knows the session")

// overHTTP returns the SDK's transport, on the session's pool. The SDK puts its URL in errors, so it gets a stand-in.
func (s *Session) overHTTP() mcp.Transport {
	return &mcp.StreamableClientTransport{
		Endpoint:     "http://server/",
		MaxEventSize: 2 * paperclip.MaxBody,
		HTTPClient: &http.Client{
			Transport:     roundTripper{s},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// roundTripper sends the SDK's requests through the pool, which knows whether one was written.
// It turns one call's bad reply into an error of that call, where the SDK would end the session for all.
type roundTripper struct{ *Session }

func (t roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	var message []byte
	if request.Body != nil {
		var err error
		if message, err = io.ReadAll(request.Body); err != nil {
			return nil, &transportError{&upstream.NotDeliveredError{Err: err}}
		}
	}
	reply, err := t.send(request, callOf(request.Context()).withArguments(message))
	if err != nil {
		return nil, &transportError{err}
	}
	for _, key := range t.keys {
		upstream.Redact(reply, key)
	}
	if request.Method == http.MethodPost {
		if err := t.receive(request, message, reply); err != nil {
			return nil, &transportError{err}
		}
	}
	return reply, nil
}

// send sends message with the request's method and headers.
func (t roundTripper) send(request *http.Request, message []byte) (*http.Response, error) {
	r := &upstream.Request{Method: request.Method, Path: t.endpoint.Path, Body: message}
	r.Header.Set("User-Agent", "discoverer/"+version.Version)
	for _, field := range t.endpoint.Header {
		r.Header.Set(http.CanonicalHeaderKey(field.Name), field.Value)
	}
	for name, values := range request.Header {
		r.Header.Set(name, values[0])
	}
	if c := callOf(request.Context()); c != nil {
		c.written.Store(true) // the pool's error says if it was not
	}
	other := toggleSlash(r.Path)
	if t.redirected.Load() {
		r.Path = other
	}
	reply, err := t.pool.Do(request.Context(), r)
	if err != nil || r.Path == other || !RedirectsTo(reply.StatusCode, reply.Header, other) {
		return reply, err
	}
	// Such a redirect says that the request did not run.
	_ = reply.Body.Close()
	t.redirected.Store(true)
	r.Path = other
	return t.pool.Do(request.Context(), r)
}

// toggleSlash adds a final slash to a path, or takes it away.
func toggleSlash(path string) string {
	if short, ok := strings.CutSuffix(path, "/"); ok {
		return short
	}
	return path + "/"
}

// RedirectsTo reports whether a reply asks for the same request at path. Python's servers do so from /mcp to /mcp/.
func RedirectsTo(status int, header http.Header, path string) bool {
	location, err := url.Parse(header.Get("Location"))
	return (status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect) && err == nil && location.RequestURI() == path
}

// receive checks the reply to a POST. Unless that is a stream, it reads the body and puts it back.
func (t roundTripper) receive(request *http.Request, message []byte, reply *http.Response) error {
	contentType := reply.Header.Get("Content-Type")
	if reply.StatusCode == http.StatusOK && strings.HasPrefix(contentType, "text/event-stream") {
		reply.Body = t.newEvents(reply.Body, callOf(request.Context()), message)
		return nil
	}
	body, err := memory.ReadAll(reply.Body, reply.ContentLength, callOf(request.Context()).reserve)
	_ = reply.Body.Close()
	reply.Body = io.NopCloser(bytes.NewReader(body))
	switch status := reply.StatusCode; {
	case errors.Is(err, memory.ErrTooLarge):
		return ErrTooLarge
	case err != nil:
		return err
	case status == http.StatusOK && answersAnother(body, message):
		return &RefusalError{Reason: "sent a reply that has another call's id"}
	case status == http.StatusOK && strings.HasPrefix(contentType, "application/json"):
		reply.Body = io.NopCloser(bytes.NewReader(maskClosingCode(callOf(request.Context()).takeResult(body, message))))
		return nil
	case status/100 == 2 && len(bytes.TrimSpace(body)) == 0,
		status == http.StatusAccepted:
		return nil
	case request.Header.Get(SessionHeader) != "" && lostSession(status, body) && (callOf(request.Context()) == nil || t.refusesPing(request)):
		t.close()
		return &upstream.NotDeliveredError{Err: errSessionLost}
	case isErrorResponse(body) && status != http.StatusUnauthorized && status != http.StatusForbidden && status < http.StatusInternalServerError:
		asResponse(reply, body, message)
		return nil
	}
	return &RefusalError{Status: reply.StatusCode, Reason: fmt.Sprintf("answers HTTP %d, with no MCP reply", reply.StatusCode)}
}

// asResponse makes an error that came with a failing status the response to its request.
// The SDK would mix it with errors of its own, which have the same type.
func asResponse(reply *http.Response, body, request []byte) {
	if id := gjson.GetBytes(request, "id"); id.Exists() {
		body, _ = sjson.SetRawBytes(body, "id", []byte(id.Raw)) // it was decoded before
		reply.StatusCode, reply.Body = http.StatusOK, io.NopCloser(bytes.NewReader(maskClosingCode(body)))
		reply.Header.Set("Content-Type", "application/json")
	}
}

// lostSession reports whether a server refused a request for its session id. The protocol says 404, and many servers say 400.
func lostSession(status int, body []byte) bool {
	return status == http.StatusNotFound || status == http.StatusBadRequest && bytes.Contains(bytes.ToLower(body), []byte("session id"))
}

// refusesPing reports whether the server refuses a ping in the request's session too. A tool that ran can fail with
// the same status and words, so only this shows that the call did not run.
func (t roundTripper) refusesPing(request *http.Request) bool {
	reply, err := t.send(request, []byte(`{"jsonrpc":"2.0","id":"`+rand.Text()+`","method":"ping"}`))
	if err != nil {
		return false
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode < http.StatusBadRequest {
		return false
	}
	body, _ := io.ReadAll(io.LimitReader(reply.Body, memory.SmallBody)) // its start is enough
	return lostSession(reply.StatusCode, body)
}

// answersAnother reports whether a reply has an id other than its request's. The SDK would wait for ever for the right one.
func answersAnother(reply, request []byte) bool {
	want, got := gjson.GetBytes(request, "id"), gjson.GetBytes(reply, "id")
	return want.Exists() && got.Exists() && (got.Type != want.Type || got.String() != want.String())
}

func isErrorResponse(body []byte) bool {
	message, _ := jsonrpc.DecodeMessage(body) // what is no message is no response
	response, ok := message.(*jsonrpc.Response)
	return ok && response.Error != nil
}
