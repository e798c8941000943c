package dialect

import (
	"strings"

	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// maxStops is the size of the longest list that is worth searching each token for.
const maxStops = 2 << 10

// Stops finds a stop sequence in a reply's text, however tokens split it. A server that
// finds one itself removes it, and may not tell that from the end of the model's turn.
type Stops struct {
	sequences []string
	// held is the end of the text so far, if that could be the start of a sequence.
	held  string
	found string
}

// NewStops returns the finder of a request's stop sequences, or nil if they are best left to the server.
func NewStops(r *llm.Request) *Stops {
	if !r.ReportsStop || !r.Stop.IsArray() || len(r.Stop) > maxStops {
		return nil
	}
	s := new(Stops)
	_ = r.Stop.Each(func(_ int, sequence rawjson.Value) error {
		if !sequence.IsEmpty() {
			s.sequences = append(s.sequences, sequence.Text().String())
		}
		return nil
	})
	return s
}

// cut takes the next piece of text, and returns what is known to come before any sequence.
func (s *Stops) cut(piece string) string {
	text := s.held + piece
	start, end := len(text), len(text)
	for _, sequence := range s.sequences { // the one that ends first wins, and then the longest
		if i := strings.Index(text[:end], sequence); i >= 0 && (i+len(sequence) < end || i < start) {
			s.found, start, end = sequence, i, i+len(sequence)
		}
	}
	if s.found != "" {
		s.held = ""
		return text[:start]
	}
	for _, sequence := range s.sequences {
		for i := max(len(text)-len(sequence)+1, 0); i < start; i++ {
			if strings.HasPrefix(sequence, text[i:]) {
				start = i
			}
		}
	}
	s.held = strings.Clone(text[start:])
	return text[:start]
}

// emitUntilStop is emit for a reply that has Stops.
func (r *Reply) emitUntilStop(kind llm.EventKind, text string) {
	s := r.stops
	if s.found != "" {
		return
	}
	if kind == llm.Text {
		text = s.cut(text)
	} else {
		r.releaseStop()
	}
	r.write(kind, text)
	if s.found != "" {
		r.over, r.callsBeforeStop, r.Calls = true, r.Calls, Calls{}
	}
}

// releaseStop writes the text that was held back.
func (r *Reply) releaseStop() {
	r.write(llm.Text, r.stops.held)
	r.stops.held = ""
}

// endAtStop is called at the end of a reply. If a sequence was found, nothing that the server sent after it counts.
func (r *Reply) endAtStop() {
	if r.stops == nil {
		return
	}
	r.releaseStop()
	if r.stops.found == "" {
		return
	}
	r.reason, r.err, r.StopSequence = llm.Stop, nil, r.stops.found
	r.Calls, r.callsBeforeStop = r.callsBeforeStop, Calls{}
}
