// Package rawjson reads and writes JSON without decoding its strings, so that a large text moves from one
// document to another by a single copy. The parser is jx: gjson decodes, and so copies, each string that it passes.
package rawjson

import (
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"
)

// MaxFields is how many fields an Object may have.
const MaxFields = 256

// Value is valid JSON with no white space around it, or is empty for a field that is absent.
// It is usually a view of a caller's body, which must not change while the Value is in use.
type Value string

// Text is the inside of a JSON string, still escaped.
type Text string

// Escape returns plain text as Text.
func Escape(plain string) Text {
	var w Writer
	w.Escaped(plain)
	return Text(View(w.buffer))
}

// Quote returns plain text as a JSON string.
func Quote(plain string) Value {
	var w Writer
	w.String(plain)
	return Value(View(w.buffer))
}

// String returns the plain text, in memory of its own.
func (t Text) String() string {
	if !strings.Contains(string(t), `\`) {
		return strings.Clone(string(t))
	}
	return gjson.Parse(`"` + string(t) + `"`).Str
}

// View returns bytes as a string with no copy. It is valid only while they do not change.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns the value's own memory, which must not be changed.
func (v Value) Bytes() []byte { return unsafe.Slice(unsafe.StringData(string(v)), len(v)) }

// IsNull reports whether the value is null or absent.
func (v Value) IsNull() bool { return v == "" || v == "null" }

// IsString reports whether the value is a string.
func (v Value) IsString() bool { return v != "" && v[0] == '"' }

// IsObject reports whether the value is an object.
func (v Value) IsObject() bool { return v != "" && v[0] == '{' }

// IsArray reports whether the value is an array.
func (v Value) IsArray() bool { return v != "" && v[0] == '[' }

// IsNumber reports whether the value is a number.
func (v Value) IsNumber() bool { return v != "" && (v[0] == '-' || '0' <= v[0] && v[0] <= '9') }

// IsEmpty reports whether the value is absent, null, or an empty string, array or object.
func (v Value) IsEmpty() bool {
	return v.IsNull() || v == `""` || (v.IsArray() || v.IsObject()) && strings.TrimSpace(string(v[1:len(v)-1])) == ""
}

// Text returns the inside of a string, and nothing for any other value.
func (v Value) Text() Text {
	if !v.IsString() {
		return ""
	}
	return Text(v[1 : len(v)-1])
}

// Int returns the value if it is a whole number, however it is written.
func (v Value) Int() (n int64, ok bool) {
	if !v.IsNumber() {
		return 0, false
	}
	if n, err := strconv.ParseInt(string(v), 10, 64); err == nil {
		return n, true
	}
	f, _ := strconv.ParseFloat(string(v), 64)
	return int64(f), f == float64(int64(f))
}

// Get returns an object's first field of that name. It reads the object up to there: for several fields, use Object.
func (v Value) Get(name string) Value {
	if !v.IsObject() {
		return ""
	}
	r := newReader(v)
	defer r.release()
	for fields, _ := r.ObjIter(); fields.Next(); {
		if value, _ := r.value(); string(fields.Key()) == name {
			return value
		}
	}
	return ""
}

// Each calls visit with each item of an array, until it returns an error.
//
//go:noinline
func (v Value) Each(visit func(i int, item Value) error) error {
	return eachItem(v, (*reader).value, visit)
}

// EachObject is Each for an array of objects, whose fields it gathers in the same pass. The Object is valid
// during the visit only. It is nil for an item that is no object, or that has more than MaxFields.
//
//go:noinline
func (v Value) EachObject(visit func(i int, item Object) error) error {
	return eachItem(v, (*reader).object, visit)
}

// eachItem's callers must not be inlined. Other packages would then allocate each visit function that they pass.
func eachItem[T any](array Value, read func(*reader) (T, error), visit func(int, T) error) error {
	if !array.IsArray() {
		return nil
	}
	r := newReader(array)
	defer r.release()
	items, _ := r.ArrIter()
	for i := 0; items.Next(); i++ {
		item, _ := read(r)
		if err := visit(i, item); err != nil {
			return err
		}
	}
	return nil
}

// Object calls visit with the value's fields, as EachObject does with an item's.
func (v Value) Object(visit func(Object) error) error {
	if !v.IsObject() {
		return visit(nil)
	}
	r := newReader(v)
	defer r.release()
	object, _ := r.object()
	return visit(object)
}

// Field is one field of an object.
type Field struct {
	Name  string
	Value Value
}

// Object is an object's fields, in their order.
type Object []Field

// Get returns the first field of that name.
func (o Object) Get(name string) Value {
	for i := range o {
		if o[i].Name == name {
			return o[i].Value
		}
	}
	return ""
}

// reader is pooled, so that a million messages leave no garbage.
type reader struct {
	jx.Decoder
	fields Object
	// used is the longest that fields has been.
	used int
}

var readers = sync.Pool{New: func() any { return &reader{fields: make(Object, 0, 16)} }}

func newReader(v Value) *reader {
	r := readers.Get().(*reader)
	r.ResetBytes(v.Bytes())
	return r
}

// release lets go of the views, which would keep a whole body in memory.
func (r *reader) release() {
	r.ResetBytes(nil)
	clear(r.fields[:r.used])
	r.used = 0
	readers.Put(r)
}

func (r *reader) value() (Value, error) {
	r.Next() // skips white space
	raw, err := r.Raw()
	return Value(View(raw)), err
}

func (r *reader) object() (Object, error) {
	if r.Next() != jx.Object {
		return nil, r.Skip()
	}
	return r.objectWith(r.value)
}

// objectWith reads an object, and each of its values with read.
func (r *reader) objectWith(read func() (Value, error)) (Object, error) {
	fields, err := r.ObjIter()
	count := 0
	for r.fields = r.fields[:0]; err == nil && fields.Next(); count++ {
		var value Value
		value, err = read()
		if count < MaxFields {
			r.fields = append(r.fields, Field{View(fields.Key()), value})
		}
	}
	r.used = max(r.used, len(r.fields))
	if err == nil {
		err = fields.Err()
	}
	if count > MaxFields {
		return nil, err
	}
	return r.fields, err
}
