package mcpclient

import (
	"context"
	"strings"
	"sync"

	"paperclip-discoverer/internal/apierror"
)

// childPings is the state of a child's health checks.
type childPings struct {
	mu sync.Mutex
	// open is the ping that waits for its answer, or nil.
	open *openPing
	// answered is set once the child has answered a ping, and succeeded once that was no error.
	// Some servers ignore a method that they do not know, and others answer it with an error of any code.
	answered, succeeded bool
}

type openPing struct {
	done chan struct{}
	// err is set before done is closed.
	err error
}

// ping checks that the server answers. Over HTTP it must still know the session, and an error reply is an answer.
func (s *Session) ping(ctx context.Context) error {
	if s.stdio != nil {
		return s.pingChild(ctx)
	}
	if err := s.sendPing(ctx); serverError(err) == nil {
		return s.explain(err)
	}
	return nil
}

func (s *Session) sendPing(ctx context.Context) error {
	if s.Stateless() {
		_, err := s.sdk.Discover(ctx, nil)
		return err
	}
	return s.sdk.Ping(ctx, nil)
}

// pingChild fails a child only for what it did better before. At most one ping is open, and it outlasts ctx,
// so that a busy child finds no pile of pings and cancellations when it reads again.
func (s *Session) pingChild(ctx context.Context) error {
	p := &s.pings
	p.mu.Lock()
	if s.Stateless() { // its handshake was the same request
		p.answered, p.succeeded = true, true
	}
	if p.open == nil {
		p.open = &openPing{done: make(chan struct{})}
		go s.completePing(p.open)
	}
	open, expected := p.open, p.answered
	p.mu.Unlock()
	if !expected {
		return nil
	}
	select {
	case <-open.done:
		return open.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Session) completePing(open *openPing) {
	defer close(open.done)
	err := s.sendPing(s.ctx)
	p := &s.pings
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open, p.answered, p.succeeded = nil, true, p.succeeded || err == nil
	if e := serverError(err); e != nil && p.succeeded {
		open.err = &RefusalError{Reason: "fails its health check: " + strings.TrimSuffix(apierror.Clip(s.secrets.Redact(e.Message), 300), ".")}
	}
}
