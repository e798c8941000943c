package dialect

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect/sse"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

// Watcher follows one stream that is passed through in its own dialect.
type Watcher interface {
	// Pass writes an event to out: as it came, unless the dialect's clients would misread it. An error ends the stream.
	Pass(e sse.Event, out *Output) *apierror.Error
	// Ended reports whether the events so far tell the caller how the reply ended.
	Ended() bool
	// Usage returns the tokens that the events so far have counted.
	Usage() llm.Usage
	// Fail writes the event that makes the dialect's own clients raise an error.
	Fail(err *apierror.Error, out *Output)
}

// Relay passes a stream of server-sent events on, in whole events. If the stream breaks off,
// it adds an error event and returns that error. send must get its bytes to the caller at once.
func Relay(from Source, watcher Watcher, send func([]byte) error) *apierror.Error {
	out := &Output{Send: send}
	defer func() { _ = out.Flush() }() // a caller that left needs no more
	stream := &sse.Reader{Source: from.Body, BeforeRead: out.Flush}
	defer stream.Release()
	if keeper, ok := watcher.(interface{ Kept() int }); ok {
		stream.Kept = keeper.Kept
	}
	events := newEventReader(from, stream)
	var failure *apierror.Error
	for failure == nil {
		e, err := events.next()
		switch {
		case err != nil && watcher.Ended() && !events.refused():
			return nil
		case err != nil:
			failure = Interrupted(from.Service, err)
		case e.Cut && !complete(&e): // half an event would run into ours
		case len(e.Data) == 0:
			out.Raw(rawjson.View(e.Raw))
		default:
			failure = watcher.Pass(e, out)
		}
	}
	watcher.Fail(failure, out)
	return failure
}

// complete adds the blank line to a last event that lacks only that, and reports whether it did.
func complete(e *sse.Event) bool {
	if _, err := paperclip.ParseJSON(e.Data); err != nil && string(e.Data) != Done {
		return false
	}
	e.Raw = append(bytes.Clone(bytes.TrimRight(e.Raw, "\r\n")), "\n\n"...)
	return true
}

// HasError reports whether an event's data has an error at its top. It spares nearly every event a parse.
func HasError(data string) bool {
	return strings.Contains(data, `"error"`) && IsError(gjson.Get(data, "error"))
}
