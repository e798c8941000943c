package dialect

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect/sse"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

const (
	// maxHeld bounds the bytes of the events that wait to see whether their pieces spell a secret.
	maxHeld = 1 << 20
	// maxTemplate is the size of the largest event that is worth a template.
	maxTemplate = 4 << 10
	// A text may end by chance as a secret begins. So a start that is not telling waits for only shortWait events.
	shortWait = 16
)

// Redact returns a whole reply with no secret in its pieces. It fails where one cannot be masked.
func (from Source) Redact(reply []byte) ([]byte, error) {
	if from.Secrets == nil || !rawjson.IsObject(reply) {
		return reply, nil
	}
	r, e := redactor{from: from}, &heldEvent{Event: sse.Event{Data: reply}}
	r.scan(e)
	if r.refusal != nil {
		return nil, r.refusal
	}
	if len(e.masked) == 0 {
		return reply, nil
	}
	return applyEdits(rawjson.View(reply), e.edits()), nil
}

// RedactEvents returns a stream of events in no known dialect, with no secret in their pieces. Closing it closes body.
func RedactEvents(from Source, body io.Closer) io.ReadCloser {
	stream := &sse.Reader{Source: from.Body, BeforeRead: func() error { return nil }}
	return &redactedEvents{events: newEventReader(from, stream), Closer: body}
}

type redactedEvents struct {
	io.Closer
	events *eventReader
	unread []byte
}

func (r *redactedEvents) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		e, err := r.events.next()
		if err != nil {
			return 0, err
		}
		r.unread = e.Raw
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// redactor takes out of a reply a secret that is split over its pieces. Other events pass as they came, and all keep their order.
type redactor struct {
	from Source
	// tails has the strands that end in what may be the start of a secret.
	tails map[strand]*tail
	// held are the events that have been read, and have not gone out.
	held     []*heldEvent
	heldSize int
	// template is the last event that had just one piece.
	template ChunkTemplate
	// err is why the stream has ended. refusal is set if that was for a secret.
	err, refusal error
}

// tail is the end of a strand, and the pieces that it is in.
type tail struct {
	text   string
	pieces []*piece
	// latest is the last event that has it among its tails.
	latest *heldEvent
}

type piece struct {
	event *heldEvent
	// start and end are its place in the event's data, and masks are edits of its text.
	start, end int
	text       string
	masks      []edit
}

type heldEvent struct {
	sse.Event
	// tails are those that had a piece of the event when it was read. masked are its pieces that have masks.
	tails  []*tail
	masked []*piece
	sent   bool
}

// next returns the next event of source that can go out.
func (r *redactor) next(source func() (sse.Event, error)) (sse.Event, error) {
	for r.err == nil && (len(r.held) == 0 || r.mustWait()) {
		if len(r.held) > 0 { // the source reuses its buffer
			e := r.held[len(r.held)-1]
			e.Name, e.Data, e.Raw = bytes.Clone(e.Name), bytes.Clone(e.Data), bytes.Clone(e.Raw)
		}
		var read sse.Event
		if read, r.err = source(); r.err == nil {
			if len(r.held) == 0 && r.isHarmless(read.Data) {
				return read, nil
			}
			e := &heldEvent{Event: read}
			r.held, r.heldSize = append(r.held, e), r.heldSize+len(e.Raw)
			r.scan(e)
		}
	}
	if r.refusal != nil || len(r.held) == 0 {
		return sse.Event{}, r.err
	}
	first := r.held[0]
	r.held[0] = nil
	r.held, r.heldSize = r.held[1:], r.heldSize-len(first.Raw)
	e := edited(first.Event, first.edits())
	*first = heldEvent{sent: true}
	return e, nil
}

// mustWait reports whether the first held event has a part of what may yet become a secret.
func (r *redactor) mustWait() bool {
	first, last := r.held[0], r.held[len(r.held)-1]
	if r.heldSize > maxHeld || string(last.Data) == Done {
		return false
	}
	return slices.ContainsFunc(first.tails, func(t *tail) bool {
		return (r.from.Secrets.IsTelling(t.text) || len(r.held) <= shortWait) &&
			slices.ContainsFunc(t.pieces, func(p *piece) bool { return p.event == first })
	})
}

// isHarmless reports, with no walk of an event, that its one piece has no part of a secret.
func (r *redactor) isHarmless(data []byte) bool {
	if len(r.tails) > 0 {
		return false
	}
	token, found := r.template.Token(data), false
	return token != "" && r.from.Secrets.Scan(token, true, func(int, int, string) { found = true }) == len(token) && !found
}

func (r *redactor) scan(e *heldEvent) {
	var last gjson.Result
	count := 0
	eachPiece(rawjson.View(e.Data), func(at strand, value gjson.Result) {
		last, count = value, count+1
		p := &piece{event: e, start: value.Index, end: value.Index + len(value.Raw), text: pieceText(value)}
		if p.text == "" || r.refusal != nil {
			return
		}
		r.extend(at, p)
		if at.lane != 0 { // clients also join the blocks of a reply
			at.lane = 0
			r.extend(at, p)
		}
		if len(p.masks) > 0 || len(e.tails) > 0 {
			p.text = strings.Clone(p.text)
		}
	})
	if count == 1 && len(e.Data) <= maxTemplate {
		r.template.Learn(gjson.Result{Raw: rawjson.View(e.Data)}, last)
	}
}

// extend adds a piece to a strand, and masks the secrets that this completes.
func (r *redactor) extend(at strand, p *piece) {
	t := cmp.Or(r.tails[at], new(tail))
	t.pieces = append(t.pieces, p)
	text, pieces := t.text+p.text, t.pieces
	stop := r.from.Secrets.Scan(text, true, func(start, end int, mask string) {
		if at.logprobs { // a token comes with its bytes, its id and its rivals, and any of them gives it away
			r.refuse("repeated its key in the logprobs of its reply, where the key cannot be masked", "ask without logprobs")
		}
		maskPieces(pieces, len(text), edit{start, end, mask})
	})
	first := len(pieces)
	for size := 0; size < len(text)-stop; size += len(pieces[first].text) {
		first--
	}
	t.text, t.pieces = strings.Clone(text[stop:]), pieces[first:]
	switch {
	case t.text == "":
		delete(r.tails, at)
	case len(r.tails) >= maxStrands:
		r.refuse("sent more texts at once than can be checked for its key", "ask for less at a time")
	default:
		if r.tails == nil {
			r.tails = map[strand]*tail{}
		}
		r.tails[at] = t
		if t.latest != p.event {
			t.latest, p.event.tails = p.event, append(p.event.tails, t)
		}
	}
}

// maskPieces makes an edit of the last size bytes of the pieces' joined text. The mask goes in the first piece that has not gone out.
func maskPieces(pieces []*piece, size int, mask edit) {
	offset := size
	for _, p := range pieces {
		offset -= len(p.text)
	}
	for _, p := range pieces {
		if start, end := max(mask.start-offset, 0), min(mask.end-offset, len(p.text)); start < end && !p.event.sent {
			if len(p.masks) == 0 {
				p.event.masked = append(p.event.masked, p)
			}
			p.masks, mask.text = append(p.masks, edit{start, end, mask.text}), ""
		}
		offset += len(p.text)
	}
}

func (r *redactor) refuse(what, remedy string) {
	r.refusal = apierror.New(paperclip.ProtocolError, r.from.Service, "%s %s", r.from.Service, what).WithRemedy("%s", remedy)
	r.err = r.refusal
}

// edits returns the edits of the event's data that its masks come to.
func (e *heldEvent) edits() (edits []edit) {
	for _, p := range e.masked {
		edits = append(edits, edit{p.start, p.end, string(rawjson.Quote(rawjson.View(applyEdits(p.text, p.masks))))})
	}
	return edits
}
