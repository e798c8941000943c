// Package dialect is what the wire formats of chat have in common. Each format is a package below this one, with
// a Service, which calls a server in that format, and a Client, which serves a caller in it. Both meet in package llm.
package dialect

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

const (
	// MaxTranslated is the size limit of a request in the service's dialect, which may be wordier than the caller's.
	MaxTranslated = 48 << 20
	// MaxName is the length limit of a name that translation repeats, so that few bytes cannot become many.
	MaxName = 256
	// measureFrom is the size from which a request is measured before it is written, so that no buffer is outgrown.
	measureFrom = 1 << 20
)

// Service is the side of a dialect that calls a server: it writes requests, and reads replies.
type Service struct {
	Path string
	// PathOf, unless nil, returns the route of a request, where not all have the same.
	PathOf func(*llm.Request) string
	// WriteRequest writes the body of a streamed call.
	WriteRequest func(*Encoder, *llm.Request)
	// ReadEvent takes one event of a stream, with its name where the format has names.
	ReadEvent func(r *Reply, name string, data gjson.Result)
	// ReadWhole takes the reply of a server that did not stream. It is nil where a stream is one JSON object a line.
	ReadWhole func(r *Reply, body gjson.Result)
	// Watch follows a stream that is passed through, because its caller speaks the dialect too. It is nil where calls are always translated.
	Watch func(service string, request rawjson.Object) Watcher
	// NeedsRepair, unless nil, reports whether clients would misread a whole reply. Such a reply is translated instead of passed through.
	NeedsRepair func(body gjson.Result) bool
	// Embedder is nil where the dialect has no route for vectors.
	Embedder *Embedder
	// Optional lists the fields that WriteRequest can do without, since some servers refuse them.
	Optional []Optional
	// CannotForceTool is set where the format has no way to demand a tool call, so that the reply must be checked.
	CannotForceTool bool
	// LoadsOnEmptyCall is set where a call with no input asks the server to load or unload the model.
	LoadsOnEmptyCall bool
	// CountsTokens is set where the format has its own route for counting a prompt's tokens.
	CountsTokens bool
}

// Passable reports whether a caller's own bytes may go to a service that speaks the dialect too.
func (s *Service) Passable() bool { return s.Watch != nil }

// Optional is a field that is sent unless a server refuses it.
type Optional struct {
	Field string
	// Refusal is text in the error of such a server.
	Refusal string
}

// Quirks lists the Optional fields that a server has refused.
type Quirks []string

// AnyIn reports whether a caller's body, which has those fields, may need one of the quirks, and so cannot be passed through.
func (q Quirks) AnyIn(fields rawjson.Object) bool {
	return slices.ContainsFunc(q, func(name string) bool {
		return fields.Get(name) != "" || strings.Contains(string(fields.Get("messages")), `"`+name+`"`)
	})
}

// Adapt returns the quirks to try again with, after a server refused body with an error message.
// It returns false when the error is about something else.
func (s *Service) Adapt(quirks Quirks, body []byte, message string) (Quirks, bool) {
	for _, o := range s.Optional {
		if !slices.Contains(quirks, o.Field) && strings.Contains(message, o.Refusal) && strings.Contains(rawjson.View(body), `"`+o.Field+`"`) {
			return append(slices.Clip(quirks), o.Field), true
		}
	}
	return quirks, false
}

// Encoded is a request in a service's dialect.
type Encoded struct {
	Path string
	Body []byte
	// Dropped names what the caller sent that Body leaves out.
	Dropped llm.Dropped
}

// Encode writes a request for the named service. An error says what the dialect cannot express.
// reserve, unless nil, is called with the size of the buffer before that is made, and may refuse it.
func (s *Service) Encode(service string, r *llm.Request, quirks Quirks, reserve func(size int) error) (Encoded, error) {
	e := &Encoder{service: service, quirks: quirks, dropped: slices.Clip(r.Dropped)}
	size := r.Weight() + r.Weight()/16 + 512
	if size >= measureFrom {
		size = rawjson.Measure(func(w *rawjson.Writer) {
			e.Writer = w
			s.WriteRequest(e, r)
		})
	}
	switch {
	case e.err != nil:
		return Encoded{}, e.err
	case size > MaxTranslated:
		return Encoded{}, apierror.New(paperclip.TooLarge, service, "in the format of %s the request would be larger than %d MiB", service, MaxTranslated>>20).
			WithRemedy("send less at a time")
	case reserve != nil:
		if err := reserve(size); err != nil {
			return Encoded{}, err
		}
	}
	e.Writer = rawjson.NewWriter(size)
	s.WriteRequest(e, r)
	if e.err != nil {
		return Encoded{}, e.err
	}
	rawjson.RepairSurrogates(e.Bytes())
	encoded := Encoded{s.Path, e.Bytes(), e.dropped}
	if s.PathOf != nil {
		encoded.Path = s.PathOf(r)
	}
	return encoded, nil
}
