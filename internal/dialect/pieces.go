package dialect

import (
	"slices"

	"github.com/tidwall/gjson"
)

// maxPieceDepth is how deep in an event or a reply any dialect has a piece.
const maxPieceDepth = 12

var (
	// textFields are where the dialects have a piece of text, which clients join to the piece before.
	textFields = []string{
		"content", "text", "delta", "response", "refusal", "transcript", "word",
		"reasoning_content", "reasoning", "thinking", "name", "arguments", "partial_json",
	}
	// tokenFields are the same within logprobs.
	tokenFields = []string{"token", "tokens", "bytes"}
	// indexFields tell apart the choices, blocks and tool calls whose pieces a stream may interleave.
	indexFields = []string{"index", "output_index", "content_index", "summary_index"}
)

// strand names a text that comes in pieces.
type strand struct {
	field string
	// lane is a hash of the indexes around the field, and 0 where there are none.
	lane uint64
	// logprobs is set for the tokens of logprobs, and rival for those that were not chosen.
	logprobs, rival bool
}

// eachPiece calls visit with each piece in an event or a whole reply of any dialect. A piece is a string, or a token's list of bytes.
func eachPiece(data string, visit func(strand, gjson.Result)) {
	walkPieces(gjson.Parse(data), strand{}, 0, visit)
}

func walkPieces(value gjson.Result, at strand, depth int, visit func(strand, gjson.Result)) {
	switch {
	case value.Type == gjson.String || at.field == "bytes" && value.IsArray():
		if at.field != "" && (at.field != "name" || at.lane != 0) { // a name with no index is not a tool call's
			visit(at, value)
		}
	case depth > maxPieceDepth:
	case value.IsArray():
		for item := range value.Values() {
			walkPieces(item, at, depth+1, visit)
		}
	case value.IsObject():
		for key, field := range value.All() {
			if field.Type == gjson.Number && slices.Contains(indexFields, key.Str) {
				at.lane = at.lane*1_000_003 + field.Uint() + 1
			}
		}
		for key, field := range value.All() {
			walkPieces(field, at.enter(key.Str), depth+1, visit)
		}
	}
}

// enter returns the strand of an object's field.
func (s strand) enter(key string) strand {
	s.rival = s.rival || key == "top_logprobs" || key == "top_probs"
	s.logprobs = s.logprobs || key == "logprobs" || key == "completion_probabilities"
	fields := textFields
	if s.logprobs {
		fields = tokenFields
	}
	s.field = ""
	if i := slices.Index(fields, key); i >= 0 {
		s.field = fields[i] // key may be a view of a buffer
	}
	return s
}

// pieceText returns the plain text of a piece.
func pieceText(piece gjson.Result) string {
	if !piece.IsArray() {
		return piece.Str
	}
	var text []byte
	for number := range piece.Values() {
		text = append(text, byte(number.Uint()))
	}
	return string(text)
}

// edit replaces a range of bytes.
type edit struct {
	start, end int
	text       string
}

// applyEdits returns a copy of text with the edits made. Of two that overlap, the later only widens the range of the earlier.
func applyEdits(text string, edits []edit) []byte {
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	edited, copied := make([]byte, 0, len(text)), 0
	for _, e := range edits {
		if e.start >= copied {
			edited = append(append(edited, text[copied:e.start]...), e.text...)
		}
		copied = max(copied, e.end)
	}
	return append(edited, text[copied:]...)
}
