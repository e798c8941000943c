package dialect

import (
	"bytes"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect/sse"
	"paperclip-discoverer/internal/jsondepth"
	"paperclip-discoverer/internal/lazyregexp"
	"paperclip-discoverer/internal/rawjson"
)

// eventReader reads a service's events, and puts right what is wrong only across events: a split character, or a split secret.
type eventReader struct {
	stream *sse.Reader
	// halves has, for each strand whose last piece ended in one, the first half of a UTF-16 pair.
	halves map[strand]string
	// redactor is nil where there is no secret.
	redactor *redactor
}

func newEventReader(from Source, stream *sse.Reader) *eventReader {
	r := &eventReader{stream: stream}
	if from.Secrets != nil {
		r.redactor = &redactor{from: from}
	}
	return r
}

// next is sse.Reader.Next for the mended stream.
func (r *eventReader) next() (sse.Event, error) {
	if r.redactor != nil {
		return r.redactor.next(r.nextWhole)
	}
	return r.nextWhole()
}

// refused reports whether the stream was ended for a secret, so that events of it were lost.
func (r *eventReader) refused() bool { return r.redactor != nil && r.redactor.refusal != nil }

// nextWhole returns the next event, with no piece that ends inside a character.
func (r *eventReader) nextWhole() (e sse.Event, err error) {
	e, err = r.stream.Next()
	if len(r.halves) > 0 || bytes.IndexByte(e.Data, '\\') >= 0 && mayEndInHalf(e.Data) {
		e = r.joinPairs(e)
	}
	return e, err
}

const (
	// escapeSize is the length of an escape such as \ud83d.
	escapeSize = 6
	// maxStrands bounds what a stream can make its reader remember.
	maxStrands = 8192
)

var (
	firstHalf  = lazyregexp.New(`^\\u[dD][89abAB][0-9a-fA-F]{2}"$`)
	secondHalf = lazyregexp.New(`^"\\u[dD][c-fC-F]`)
)

// mayEndInHalf reports whether any string in data ends in the first half of a UTF-16 pair, or in text that looks like one.
func mayEndInHalf(data []byte) bool {
	for {
		i := bytes.Index(data, []byte(`\u`))
		if i < 0 || i+escapeSize >= len(data) {
			return false
		}
		if data[i+escapeSize] == '"' && data[i+2]|0x20 == 'd' && firstHalf().Match(data[i:i+escapeSize+1]) {
			return true
		}
		data = data[i+2:]
	}
}

// joinPairs moves the half of a UTF-16 pair that ends a piece to the start of its strand's next piece.
// A server in JavaScript or Java may cut its text there, and each half alone would be read as U+FFFD.
func (r *eventReader) joinPairs(e sse.Event) sse.Event {
	var edits []edit
	data := rawjson.View(e.Data)
	eachPiece(data, func(at strand, piece gjson.Result) {
		if piece.Str == "" || at.logprobs {
			return
		}
		if half, ok := r.halves[at]; ok {
			delete(r.halves, at)
			if !secondHalf().MatchString(piece.Raw) {
				half = `\ufffd`
			}
			edits = append(edits, edit{piece.Index + 1, piece.Index + 1, half})
		}
		last := len(piece.Raw) - escapeSize - 1
		if last > 0 && firstHalf().MatchString(piece.Raw[last:]) && !jsondepth.Escaped(e.Data, piece.Index+last) && len(r.halves) < maxStrands {
			if r.halves == nil {
				r.halves = map[strand]string{}
			}
			start := piece.Index + last
			r.halves[at] = string(e.Data[start : start+escapeSize])
			edits = append(edits, edit{start, start + escapeSize, ""})
		}
	})
	return edited(e, edits)
}

// edited returns an event with the edits made in its data.
func edited(e sse.Event, edits []edit) sse.Event {
	if len(edits) == 0 {
		return e
	}
	e.Data = applyEdits(rawjson.View(e.Data), edits)
	raw := "data: " + OneLine(rawjson.View(e.Data)) + "\n\n"
	if len(e.Name) > 0 {
		raw = "event: " + string(e.Name) + "\n" + raw
	}
	e.Raw = []byte(raw)
	return e
}
