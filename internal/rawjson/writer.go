package rawjson

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"paperclip-discoverer/internal/bufpool"
	"paperclip-discoverer/internal/jsondepth"
)

// Writer appends JSON to a buffer, as valid UTF-8. The zero Writer is ready to use.
type Writer struct {
	buffer []byte
	// While measuring, the writer only counts, and buffer is scratch space.
	measuring bool
	size      int
	last      byte
	// borrowed is the memory that the buffer began with, if that came from the pool.
	borrows  bool
	borrowed *bufpool.Buffer
}

// NewWriter returns a writer with room for size bytes.
func NewWriter(size int) *Writer { return &Writer{buffer: make([]byte, 0, size)} }

// Measure returns how many bytes write needs, at most, and keeps none of them.
func Measure(write func(*Writer)) int {
	w := Writer{measuring: true}
	write(&w)
	return w.size
}

// Bytes returns what was written.
func (w *Writer) Bytes() []byte { return w.buffer }

// Value returns what was written. The writer must not be Reset afterwards.
func (w *Writer) Value() Value { return Value(View(w.buffer)) }

// Reset empties the writer, and keeps its memory.
func (w *Writer) Reset() { w.buffer, w.last = w.buffer[:0], 0 }

// Recycle empties the writer and gives back its memory. From then on it borrows a buffer whenever it has something to hold.
func (w *Writer) Recycle() {
	bufpool.Put(w.borrowed)
	*w = Writer{borrows: true}
}

// Grow makes room for that many more bytes, if they are many. A buffer that grows by steps leaves four times its size as garbage.
func (w *Writer) Grow(size int) {
	if size > bufpool.Size && !w.measuring {
		w.buffer = slices.Grow(w.buffer, size)
	}
}

// Raw appends the program's own syntax as it is.
func (w *Writer) Raw(s string) *Writer {
	if s == "" {
		return w
	}
	w.last = s[len(s)-1]
	if w.measuring {
		w.size += len(s)
		return w
	}
	if w.borrows && w.buffer == nil {
		w.borrowed = bufpool.Get()
		w.buffer = w.borrowed[:0]
	}
	w.buffer = append(w.buffer, s...)
	return w
}

// Comma separates an item or a field from the one before it, if there is one.
func (w *Writer) Comma() *Writer {
	if w.last != '[' && w.last != '{' && w.last != 0 {
		w.Raw(",")
	}
	return w
}

// Key begins a field, whose name needs no escapes.
func (w *Writer) Key(name string) *Writer { return w.Comma().Raw(`"`).Raw(name).Raw(`":`) }

// Field appends a field, unless its value is null or absent.
func (w *Writer) Field(name string, v Value) *Writer {
	if !v.IsNull() {
		w.Key(name).JSON(v)
	}
	return w
}

// TextField appends a field, unless its text is empty.
func (w *Writer) TextField(name string, t Text) *Writer {
	if t != "" {
		w.Key(name).Quoted(t)
	}
	return w
}

// JSON appends a value.
func (w *Writer) JSON(v Value) *Writer { return w.Text(Text(v)) }

// Text appends text inside a string that is open. Each byte that is not UTF-8 becomes U+FFFD.
func (w *Writer) Text(t Text) *Writer {
	s, start := string(t), 0
	if !utf8.ValidString(s) {
		for i, r := range s {
			if r == utf8.RuneError && !strings.HasPrefix(s[i:], "\ufffd") {
				w.Raw(s[start:i]).Raw("\ufffd")
				start = i + 1
			}
		}
	}
	return w.Raw(s[start:])
}

// Quoted appends text as a string.
func (w *Writer) Quoted(t Text) *Writer { return w.Raw(`"`).Text(t).Raw(`"`) }

// String appends plain text as a string.
func (w *Writer) String(plain string) *Writer { return w.Raw(`"`).Escaped(plain).Raw(`"`) }

// Escaped appends plain text inside a string that is open.
func (w *Writer) Escaped(plain string) *Writer {
	const hex = "0123456789abcdef"
	w.Grow(len(plain) + len(plain)/16)
	start := 0
	for i := range len(plain) {
		c := plain[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		w.Text(Text(plain[start:i]))
		start = i + 1
		if short := strings.IndexByte("\"\\\n\r\t", c); short >= 0 {
			w.Raw(`\"\\\n\r\t`[2*short:][:2])
		} else {
			w.Raw(`\u00`).Raw(hex[c>>4:][:1]).Raw(hex[c&15:][:1])
		}
	}
	return w.Text(Text(plain[start:]))
}

// Int appends a number.
func (w *Writer) Int(n int64) *Writer {
	var digits [20]byte
	return w.Raw(View(strconv.AppendInt(digits[:0], n, 10)))
}

// Unquoted appends the JSON object that a string holds. If it holds anything else, it appends nothing and returns false.
func (w *Writer) Unquoted(v Value) bool {
	if w.measuring {
		return false // what stands in for the object is larger than the object
	}
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(v.Bytes())
	longer, err := d.StrAppend(w.buffer)
	if err != nil || !IsObject(longer[len(w.buffer):]) || !utf8.Valid(longer[len(w.buffer):]) {
		return false
	}
	w.buffer, w.last = longer, '}'
	return true
}

// RepairSurrogates replaces, in place, each escape that is half of a UTF-16 pair by that of U+FFFD.
// JavaScript writes one where it cut a string inside an emoji, and llama.cpp refuses the whole body for it.
func RepairSurrogates(json []byte) {
	// code returns 0 at once for most escapes that are no surrogate: Python writes one for each character outside ASCII.
	code := func(i int) rune {
		if i+6 > len(json) || json[i] != '\\' || json[i+1] != 'u' || json[i+2]|0x20 != 'd' {
			return 0
		}
		n, _ := strconv.ParseUint(View(json[i+2:i+6]), 16, 16)
		return rune(n)
	}
	for i := 0; i < len(json); i += 2 {
		next := bytes.Index(json[i:], []byte(`\u`))
		if next < 0 {
			return
		}
		i += next
		switch {
		case !utf16.IsSurrogate(code(i)) || jsondepth.Escaped(json, i):
		case utf16.DecodeRune(code(i), code(i+6)) != utf8.RuneError:
			i += 6
		default:
			copy(json[i:], `\ufffd`)
		}
	}
}
