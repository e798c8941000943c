package tunnel

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/paperclip"
)

// exchange is one request and its reply: the state that the read loop and the handler share.
type exchange struct {
	conn *connection
	id   uint32
	ctx  context.Context
	// stop ends the exchange. A *paperclip.Error as the cause is told to the client.
	stop context.CancelCauseFunc

	mu sync.Mutex
	// body has arrived and is not yet read; remaining is how much of the stated length is still to come, or negative if none was stated.
	body      bytes.Buffer
	remaining int64
	ended     bool
	// recvCredit is how many bytes the client may still send, and sendCredit how many we may.
	recvCredit, sendCredit int
	readable, writable     signal
}

// signal wakes the one goroutine that waits on a direction of the exchange.
type signal struct {
	wake     chan struct{}
	deadline time.Time
}

func (s *signal) notify() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func newExchange(ctx context.Context, c *connection, id uint32, length int64) *exchange {
	e := &exchange{conn: c, id: id, remaining: length, ended: length == 0, recvCredit: initialWindow, sendCredit: initialWindow}
	e.ctx, e.stop = context.WithCancelCause(ctx)
	e.readable.wake, e.writable.wake = make(chan struct{}, 1), make(chan struct{}, 1)
	return e
}

// run calls the handler, and returns the message that ends the exchange.
func (e *exchange) run(request *http.Request, caller auth.Principal) (last []byte) {
	w := &reply{exchange: e, header: http.Header{}, noBody: request.Method == http.MethodHead}
	defer func() {
		// As in net/http, a panic ends one exchange and not the program.
		if p := recover(); p != nil {
			if err, _ := p.(error); !errors.Is(err, http.ErrAbortHandler) {
				slog.Error("panic in a tunnelled exchange", "panic", p, "stack", string(debug.Stack()))
			}
			e.stop(paperclip.Errorf(paperclip.UpstreamInterrupted, "the reply broke off"))
		}
		last = w.finish()
		e.stop(nil)
	}()
	request.Body = e
	e.conn.server.Handle(w, request.WithContext(e.ctx), caller)
	return nil
}

// receive takes a frame from the read loop.
func (e *exchange) receive(f frame) {
	e.mu.Lock()
	defer e.mu.Unlock()
	size := len(f.payload)
	switch {
	case f.kind == kindCancel:
		e.stop(nil)
	case f.kind == kindCredit:
		e.sendCredit = int(min(int64(e.sendCredit)+int64(binary.BigEndian.Uint32(f.payload)), maxWindow))
		e.writable.notify()
	case f.kind == kindEnd && e.remaining <= 0:
		e.ended = true
		e.readable.notify()
	case f.kind == kindEnd, e.ended, e.remaining >= 0 && int64(size) > e.remaining:
		e.stop(paperclip.Errorf(paperclip.InvalidInput, "the body does not have the length that was stated"))
	case size > e.recvCredit:
		e.stop(paperclip.Errorf(paperclip.InvalidInput, "more of the body was sent than there was credit for"))
	default:
		e.recvCredit -= size
		e.remaining -= int64(size)
		e.body.Write(f.payload)
		e.readable.notify()
	}
}

// Read reads the request's body, and gives the client credit for more.
func (e *exchange) Read(p []byte) (int, error) {
	if err := e.await(&e.readable, func() bool { return e.body.Len() > 0 || e.ended }); err != nil {
		return 0, err
	}
	e.mu.Lock()
	n, err := e.body.Read(p)
	grant := maxWindow - e.recvCredit - e.body.Len()
	enough := e.ended || 0 <= e.remaining && e.remaining <= int64(e.recvCredit)
	if enough || grant < maxWindow/4 {
		grant = 0
	}
	e.recvCredit += grant
	e.mu.Unlock()
	if grant > 0 {
		_ = e.conn.send(appendCredit(nil, e.id, grant))
	}
	return n, err
}

// Close does nothing: the rest of a body that the handler leaves unread is dropped with the exchange.
func (e *exchange) Close() error { return nil }

// spendCredit spends up to want bytes of our credit, and returns how many there were.
func (e *exchange) spendCredit(want int) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	n := min(want, e.sendCredit)
	e.sendCredit -= n
	return n
}

// await waits until ready, which is called with the lock held, or the exchange or the signal's deadline ends.
func (e *exchange) await(s *signal, ready func() bool) error {
	for e.ctx.Err() == nil {
		e.mu.Lock()
		ok, deadline := ready(), s.deadline
		e.mu.Unlock()
		if ok {
			return nil
		}
		var late <-chan time.Time
		if !deadline.IsZero() {
			late = time.After(time.Until(deadline))
		}
		select {
		case <-s.wake:
		case <-e.ctx.Done():
		case <-late:
			return os.ErrDeadlineExceeded
		}
	}
	return errors.Join(io.ErrClosedPipe, context.Cause(e.ctx))
}

func (e *exchange) setDeadline(s *signal, deadline time.Time) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	s.deadline = deadline
	s.notify()
	return nil
}
