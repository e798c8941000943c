package tunnel

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"github.com/coder/websocket"

	"paperclip-discoverer/paperclip"
)

// Transport is the calling end of an unpaired tunnel, for load tests. It holds each body whole, so it suits no stream.
type Transport struct {
	socket *websocket.Conn
	// broken ends with the connection, and its cause says why.
	broken context.Context

	mu      sync.Mutex
	last    uint32
	inboxes map[uint32]inbox
}

type inbox struct {
	frames chan frame
	gone   <-chan struct{}
}

// Dial opens the tunnel at url. headers are names and values in turn.
func Dial(ctx context.Context, url string, headers ...string) (*Transport, error) {
	options := &websocket.DialOptions{HTTPHeader: http.Header{}}
	for i := 0; i < len(headers); i += 2 {
		options.HTTPHeader.Set(headers[i], headers[i+1])
	}
	socket, _, err := websocket.Dial(ctx, url, options) //nolint:bodyclose // the library owns the body
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(maxMessage)
	broken, end := context.WithCancelCause(context.Background())
	t := &Transport{socket: socket, broken: broken, inboxes: map[uint32]inbox{}}
	go func() { end(t.read()) }()
	return t, nil
}

// Close ends the connection and every exchange on it.
func (t *Transport) Close() { _ = t.socket.CloseNow() }

func (t *Transport) read() error {
	for {
		_, message, err := t.socket.Read(context.Background())
		for err == nil && len(message) > 0 {
			var f frame
			f, message, err = cutFrame(message)
			t.mu.Lock()
			to, open := t.inboxes[f.id]
			t.mu.Unlock()
			if open {
				select {
				case to.frames <- f:
				case <-to.gone:
				}
			}
		}
		if err != nil {
			return err
		}
	}
}

// send ignores a failure, which the read loop sees too.
func (t *Transport) send(message []byte) {
	_ = t.socket.Write(context.Background(), websocket.MessageBinary, message)
}

// RoundTrip makes one exchange.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	frames := make(chan frame, 2*maxWindow/maxPayload)
	t.mu.Lock()
	t.last++
	id := t.last
	t.inboxes[id] = inbox{frames, ctx.Done()}
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.inboxes, id)
	}()

	o := openPayload{Method: r.Method, Path: r.URL.RequestURI(), Length: int64(len(body))}
	for name := range r.Header {
		o.Headers = append(o.Headers, [2]string{name, r.Header.Get(name)})
	}
	t.send(appendFrame(nil, kindOpen, id, toJSON(o)))
	reply, received := &http.Response{Header: http.Header{}, Request: r}, new(bytes.Buffer)
	for credit := initialWindow; ; {
		for len(body) > 0 && credit > 0 {
			n := min(len(body), credit, maxPayload)
			message := appendFrame(nil, kindData, id, body[:n])
			body, credit = body[n:], credit-n
			if len(body) == 0 {
				message = appendFrame(message, kindEnd, id, nil)
			}
			t.send(message)
		}
		var f frame
		select {
		case f = <-frames:
		case <-t.broken.Done():
			return nil, context.Cause(t.broken)
		case <-ctx.Done():
			t.send(appendFrame(nil, kindCancel, id, nil))
			return nil, ctx.Err()
		}
		switch f.kind {
		case kindHead:
			var h head
			if err := json.Unmarshal(f.payload, &h); err != nil {
				return nil, err
			}
			reply.StatusCode = h.Status
			for _, field := range h.Headers {
				reply.Header.Add(field[0], field[1])
			}
		case kindData:
			received.Write(f.payload)
			t.send(appendCredit(nil, id, len(f.payload)))
		case kindCredit:
			credit += int(binary.BigEndian.Uint32(f.payload))
		case kindCancel:
			return nil, paperclip.Errorf(paperclip.UpstreamInterrupted, "the exchange was cancelled: %s", f.payload)
		default:
			reply.Body = io.NopCloser(received)
			return reply, nil
		}
	}
}
