package tunnel

import (
	"context"
	"errors"
	"net/http"
	"time"

	"paperclip-discoverer/paperclip"
)

// batchSize is how much of a long reply goes into one message. A browser's cost is mostly per message.
const batchSize = 256 << 10

// reply is an exchange's http.ResponseWriter. It gathers frames until a flush, so that
// a short reply's head, body and end cross the browser's processes as one message.
type reply struct {
	exchange *exchange
	header   http.Header
	started  bool
	noBody   bool
	// frames are ready to send; data is body that has credit and is not yet a frame.
	frames, data []byte
}

func (w *reply) Header() http.Header { return w.header }

func (w *reply) WriteHeader(status int) {
	if w.started || status < http.StatusOK {
		return
	}
	w.started = true
	h := head{Status: status, Headers: make([][2]string, 0, len(w.header))}
	for name, values := range w.header {
		for _, value := range values {
			h.Headers = append(h.Headers, [2]string{name, headerText(value)})
		}
	}
	payload := toJSON(h)
	if len(payload) > maxPayload {
		w.exchange.stop(paperclip.Errorf(paperclip.ProtocolError, "the reply's headers are over %d KiB", maxPayload>>10))
		return
	}
	w.frames = appendFrame(w.frames, kindHead, w.exchange.id, payload)
}

func (w *reply) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.noBody {
		return len(p), nil
	}
	e := w.exchange
	for written := 0; written < len(p); {
		n := e.spendCredit(min(len(p)-written, maxPayload-len(w.data)))
		w.data = append(w.data, p[written:written+n]...)
		written += n
		if len(w.data) == maxPayload {
			w.frameData()
		}
		if n > 0 && len(w.frames) < batchSize {
			continue
		}
		err := w.FlushError()
		if err == nil && written < len(p) {
			err = e.await(&e.writable, func() bool { return e.sendCredit > 0 })
		}
		if err != nil {
			// Part of the body is lost, so the reply must not end as if it were whole.
			e.stop(paperclip.Errorf(paperclip.UpstreamInterrupted, "the reply was not read in time"))
			return written, err
		}
	}
	return len(p), e.ctx.Err()
}

// Flush implements http.Flusher.
func (w *reply) Flush() { _ = w.FlushError() }

// FlushError and the deadlines serve http.ResponseController.
func (w *reply) FlushError() error {
	// A watch never ends by itself, so each flush checks that the caller is still admitted.
	if refusal := w.exchange.conn.recheck(); refusal != nil {
		w.exchange.stop(refusal)
	}
	if err := w.exchange.ctx.Err(); err != nil {
		return err
	}
	return w.exchange.conn.send(w.pending())
}

func (w *reply) SetReadDeadline(t time.Time) error {
	return w.exchange.setDeadline(&w.exchange.readable, t)
}

func (w *reply) SetWriteDeadline(t time.Time) error {
	return w.exchange.setDeadline(&w.exchange.writable, t)
}

// pending returns what is waiting to be sent. It is valid until the next write.
func (w *reply) pending() []byte {
	w.WriteHeader(http.StatusOK)
	w.frameData()
	message := w.frames
	w.frames = message[:0]
	return message
}

func (w *reply) frameData() {
	if len(w.data) > 0 {
		w.frames, w.data = appendFrame(w.frames, kindData, w.exchange.id, w.data), w.data[:0]
	}
}

// finish returns the exchange's last message, which is empty when the client has left.
func (w *reply) finish() []byte {
	e, message := w.exchange, w.pending()
	var failure *paperclip.Error
	switch cause := context.Cause(e.ctx); {
	case cause == nil:
		return appendFrame(message, kindEnd, e.id, nil)
	case errors.As(cause, &failure):
		return appendFrame(nil, kindCancel, e.id, toJSON(failure))
	}
	return nil
}
