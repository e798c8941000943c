package redact

import (
	"bytes"
	"io"
)

// filter masks a text that comes in parts.
type filter struct {
	secrets *Secrets
	// held is the end of the text so far, if that could be the start of a secret.
	held []byte
}

// add takes the next part, and returns what can go out. That may be a view of part.
func (f *filter) add(part []byte, more bool) []byte {
	if len(f.held) > 0 {
		part = append(f.held, part...)
	}
	masked, rest := f.secrets.cut(part, more)
	f.held = bytes.Clone(rest)
	return masked
}

// Reader returns a reader of source without the secrets.
func (s *Secrets) Reader(source io.Reader) io.Reader {
	return &reader{filter: filter{secrets: s}, source: source}
}

type reader struct {
	filter
	source io.Reader
	// ready is masked, and not yet read.
	ready bytes.Buffer
	err   error
}

func (r *reader) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.source.Read(p[:min(len(p), 64<<10)])
		r.ready.Write(r.add(p[:n], r.err == nil))
	}
	if r.ready.Len() == 0 {
		return 0, r.err
	}
	return r.ready.Read(p)
}

// Writer returns a writer that passes text on to w without the secrets. What may be the start of one waits for the next write.
func (s *Secrets) Writer(w io.Writer) io.Writer {
	if s == nil {
		return w
	}
	return &writer{filter{secrets: s}, w}
}

type writer struct {
	filter
	w io.Writer
}

func (w *writer) Write(part []byte) (int, error) {
	_, err := w.w.Write(w.add(part, true))
	return len(part), err
}
