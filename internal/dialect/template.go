package dialect

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/rawjson"
)

// ChunkTemplate is an event that carried one token and nothing else, with that token's string cut out.
// Most servers send the same bytes around every token, so an event that matches needs only its string checked.
type ChunkTemplate struct{ before, after []byte }

// Learn remembers the event around token, and reports whether it could.
func (t *ChunkTemplate) Learn(event, token gjson.Result) bool {
	at := token.Index - event.Index
	if token.Type != gjson.String || at <= 0 || at > len(event.Raw) || !strings.HasPrefix(event.Raw[at:], token.Raw) {
		return false // gjson does not promise an index
	}
	t.before, t.after = append(t.before[:0], event.Raw[:at]...), append(t.after[:0], event.Raw[at+len(token.Raw):]...)
	return true
}

// Token is Match for the token's plain text, which may be a view of event.
func (t *ChunkTemplate) Token(event []byte) string {
	return gjson.Parse(rawjson.View(t.Match(event))).Str
}

// Match returns the token, as JSON, of an event that differs from the template in nothing else. For any other it returns nil.
func (t *ChunkTemplate) Match(event []byte) []byte {
	rest, opens := bytes.CutPrefix(event, t.before)
	token, closes := bytes.CutSuffix(rest, t.after)
	if len(t.before) == 0 || !opens || !closes || len(token) == 0 || token[0] != '"' || !gjson.ValidBytes(token) {
		return nil
	}
	return token
}
