package rawjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/paperclip"
)

// FuzzBody checks that a body is taken only if encoding/json takes it, and that both read the same in it.
func FuzzBody(f *testing.F) {
	for _, seed := range []string{` { "a" : [ 1 , {"b":"\u00e9\n"} ] , "c":null } `, `{"a":1}x`, `{"a":"\ud83d\\ud83d\ud83d\ude42"}`, "{\"a\":\"\xff\"}", `[]`, `{"a":1,}`, `{"[":[ ],"]":[ "]" , [ ] ] ,"c":[[]]}`, `{"a":[1,]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		fields, err := ParseBody(body)
		if err != nil {
			return
		}
		var want map[string]json.RawMessage
		if err := json.Unmarshal(body, &want); err != nil {
			t.Fatal(err)
		}
		for _, field := range fields {
			bothEmpty := field.Value == "[]" && Value(want[field.Name]).IsEmpty()
			if utf8.Valid(body) && string(field.Value) != string(want[field.Name]) && !bothEmpty {
				t.Fatalf("%q is %s, want %s", field.Name, field.Value, want[field.Name])
			}
			var before, after string
			written := new(Writer).JSON(field.Value).Bytes()
			RepairSurrogates(written)
			if json.Unmarshal(field.Value.Bytes(), &before) == nil && (json.Unmarshal(written, &after) != nil || before != after) {
				t.Fatalf("%s was written as %s", field.Value, written)
			}
		}
	})
}

func TestTheLimitOnNestingIsExactWhereverTheDepthLies(t *testing.T) {
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	for around, format := range map[int]string{0: `%s`, 1: `{"a":%s}`, 2: `{"a":{"b":%s}}`, 3: `{"a":"[[","b":[1,"\"[",{"c":%s},2]}`} {
		for _, depth := range []int{paperclip.MaxDepth, paperclip.MaxDepth + 1, 20 * paperclip.MaxDepth} {
			_, err := ParseBody(fmt.Appendf(nil, format, nested(depth-around)))
			refusal, _ := errors.AsType[*apierror.Error](err)
			if tooDeep := refusal != nil && refusal.Code == paperclip.TooLarge; tooDeep != (depth > paperclip.MaxDepth) {
				t.Errorf("%s at depth %d: %v", format, depth, err)
			}
		}
	}
}

func FuzzQuote(f *testing.F) {
	f.Add("a\"\\\n\r\t\x00\x1f界\xff\ufffd")
	f.Fuzz(func(t *testing.T, plain string) {
		var got string
		quoted := Quote(plain)
		if err := json.Unmarshal(quoted.Bytes(), &got); err != nil || got != string([]rune(plain)) || !utf8.ValidString(string(quoted)) {
			t.Fatalf("%q became %s (%v)", plain, quoted, err)
		}
		if size := Measure(func(w *Writer) { w.String(plain) }); size != len(quoted) {
			t.Fatalf("%s was measured as %d bytes", quoted, size)
		}
	})
}
