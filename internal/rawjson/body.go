package rawjson

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/jsondepth"
	"paperclip-discoverer/paperclip"
)

// ParseBody checks a caller's body and returns its fields, in one pass. They are views of body.
func ParseBody(body []byte) (Object, error) {
	r := newReader(Value(View(body)))
	defer r.release()
	if r.Next() != jx.Object {
		return nil, refusal(body, "is not a JSON object")
	}
	object, err := r.objectWith(func() (Value, error) { return r.bodyField(body) })
	if err != nil || !errors.Is(r.Skip(), io.EOF) {
		return nil, refusal(body, "is not valid JSON")
	}
	if object == nil {
		return nil, apierror.New(paperclip.TooLarge, "", "the body has more than %d fields", MaxFields)
	}
	// Parsers disagree on which of two wins, and Go's ignores case: we would route by one and run the other.
	for i, field := range object {
		if slices.ContainsFunc(object[:i], func(f Field) bool { return strings.EqualFold(f.Name, field.Name) }) {
			name := apierror.Clip(strings.Clone(field.Name), 100)
			return nil, apierror.Invalid(name, "the body has the field %q twice", name)
		}
	}
	return slices.Clone(object), nil
}

// Check returns an error unless a caller's body is one JSON value of any type.
func Check(body []byte) error {
	if !jx.Valid(body) {
		return refusal(body, "is not valid JSON")
	}
	return nil
}

// refusal says what is wrong with a body that was not taken: its nesting, the place of a syntax error, or else reason.
func refusal(body []byte, reason string) error {
	switch _, err := paperclip.ParseJSON(body); {
	case errors.Is(err, paperclip.ErrTooDeep):
		return apierror.New(paperclip.TooLarge, "", "the body %v", err)
	case err != nil:
		return apierror.Invalid("", "the body %v", err)
	}
	return apierror.Invalid("", "the body %s", reason)
}

// bodyField reads the value of one of body's fields, within the limit on nesting.
//
// An array is checked item by item. A single message seldom has enough brackets to reach the limit, which is quick
// to count. A whole conversation often has, and then needs a second pass that costs half as much as parsing it.
func (r *reader) bodyField(body []byte) (Value, error) {
	if r.Next() != jx.Array {
		value, err := r.valueWithin(paperclip.MaxDepth - 1)
		return Value(View(value)), err
	}
	items, err := r.ArrIter()
	start, end := 0, 0
	for err == nil && items.Next() {
		var item []byte
		item, err = r.valueWithin(paperclip.MaxDepth - 2)
		offset := len(body) - cap(item) // the reader's text ends where body does
		start, end = cmp.Or(start, offset), offset+len(item)
	}
	if err = cmp.Or(err, items.Err()); err != nil || end == 0 {
		return "[]", err
	}
	start = bytes.LastIndexByte(body[:start], '[')
	end += bytes.IndexByte(body[end:], ']') + 1
	return Value(View(body[start:end])), nil
}

func (r *reader) valueWithin(depth int) ([]byte, error) {
	r.Next() // skips white space
	raw, err := r.Raw()
	if err == nil && jsondepth.Exceeds(raw, depth) {
		return nil, paperclip.ErrTooDeep
	}
	return raw, err
}

// IsObject reports whether text is one valid JSON object, within the limit on nesting.
func IsObject(text []byte) bool {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) || jsondepth.Exceeds(text, paperclip.MaxDepth) {
		return false
	}
	r := newReader(Value(View(text)))
	defer r.release()
	return r.Validate() == nil
}
