package bridge

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/dispatch"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

const messagesPath = "/v1/messages"

// rawCall reads what routing needs from a model call.
func (x *exchange) rawCall() (dispatch.RawCall, error) {
	fields, err := rawjson.ParseBody(x.Body)
	if err != nil {
		return dispatch.RawCall{}, err
	}
	f := dialect.Fields{Object: fields}
	raw := dispatch.RawCall{
		Path: x.route.path,
		// A URL from the tunnel may hold a space, which would end a request line.
		Query:  strings.ReplaceAll(x.r.URL.RawQuery, " ", "%20"),
		Fields: fields, Model: f.Model(), Stream: f.Value("stream") == "true",
	}
	for name, values := range x.r.Header {
		if strings.HasPrefix(name, "Anthropic-") || name == "Openai-Beta" {
			raw.Header.Set(name, strings.Join(values, ","))
		}
	}
	return raw, dialect.Invalid(f.Err)
}

// passOn answers with a service's own reply.
func (x *exchange) passOn(reply dispatch.Reply) error {
	x.copyRequestID(reply.Header)
	switch {
	case reply.Refusal != nil:
		if x.suits(reply) {
			x.serviceError = reply.Body
		}
		return reply.Refusal
	case reply.Stream == nil:
		x.send(reply.ServiceStatus, reply.Body)
		return nil
	}
	defer reply.Stream.Close()
	x.FirstToken = time.Now() // its first byte has been read
	x.beginStream(dialect.EventStream)
	failure := dialect.Relay(reply.Source, reply.Watcher, x.pushEvents)
	x.Count(reply.Watcher.Usage())
	if failure != nil {
		return failure
	}
	return nil
}

// suits reports whether a service's error can go out as it came. Clients act on an error's fields, so
// it must have the route's shape, and say in the route's own way that a prompt is too long, if it is.
func (x *exchange) suits(reply dispatch.Reply) bool {
	body, _ := paperclip.ParseJSON(reply.Body)
	tooLong := "context_length_exceeded"
	if x.wantsAnthropic() {
		tooLong = "prompt is too long"
	}
	return body.Get("error.message").Str != "" && (body.Get("type").Str == "error") == x.wantsAnthropic() &&
		(reply.Refusal.Overflow == nil || bytes.Contains(reply.Body, []byte(tooLong)))
}

func (x *exchange) copyRequestID(from http.Header) {
	for _, name := range [...]string{"Request-Id", "X-Request-Id"} {
		if id := from[name]; id != nil {
			x.w.Header()[name] = id
		}
	}
}

func (x *exchange) wantsAnthropic() bool {
	return strings.HasPrefix(x.route.path, messagesPath) || x.route.method == http.MethodGet && x.r.Header.Get("Anthropic-Version") != ""
}

// clientError has the shape of OpenAI's errors, or of Anthropic's on that API's routes.
func clientError(x *exchange, status int, e *apierror.Error) []byte {
	switch {
	case x.serviceError != nil:
		return x.serviceError
	case x.wantsAnthropic():
		return anthropic.ErrorBody(status, e)
	}
	return openai.ErrorBody(status, e)
}
