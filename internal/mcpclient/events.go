package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"paperclip-discoverer/paperclip"
)

// stream is the streamed reply to a call. It fails the call at once when it breaks or passes the limit.
type stream struct {
	io.ReadCloser
	call *call
	size int
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	s.size += n
	if s.size > paperclip.MaxBody {
		n, err = 0, ErrTooLarge
	} else if noRoom := s.call.reserve(int64(s.size)); noRoom != nil {
		n, err = 0, noRoom
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.call.fail(err)
	}
	return n, err
}

// events is the streamed reply to a POST, as the SDK is to see it. A message that spans lines is left as it is.
type events struct {
	io.Closer
	session *Session
	// call is nil for a request of the session's own.
	call    *call
	request []byte
	lines   *bufio.Reader
	unread  []byte
	err     error
}

func (s *Session) newEvents(body io.ReadCloser, c *call, request []byte) *events {
	if c != nil {
		body = &stream{ReadCloser: body, call: c}
	}
	return &events{Closer: body, session: s, call: c, request: request, lines: bufio.NewReader(body)}
}

func (e *events) Read(p []byte) (int, error) {
	if len(e.unread) == 0 && e.err == nil {
		e.unread, e.err = e.lines.ReadBytes('\n')
		if data, ok := bytes.CutPrefix(e.unread, []byte("data:")); ok && e.err == nil {
			e.unread = slices.Concat([]byte("data:"), e.filter(bytes.TrimSpace(data)), []byte("\n"))
		}
	}
	if len(e.unread) == 0 {
		return 0, e.err
	}
	n := copy(p, e.unread)
	e.unread = e.unread[n:]
	return n, nil
}

// filter returns what the SDK is to see of an event's data. It skips an event with none.
func (e *events) filter(data []byte) []byte {
	data = e.call.takeResult(data, e.request)
	if gjson.GetBytes(data, "method").Exists() {
		if message, err := jsonrpc.DecodeMessage(data); err == nil && e.session.takeProgress(message) {
			return nil
		}
	}
	return maskClosingCode(data)
}
