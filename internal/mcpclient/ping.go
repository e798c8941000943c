package mcpclient

import (
	"context"
	"strings"
	"sync"
	"time"

	"paperclip-discoverer/internal/apierror"
)

const (
	// firstPingWait is how long a start waits for the answer to its ping, which some servers never send.
	firstPingWait = 100 * time.Millisecond
	// resendAfter is how long a ping is unanswered before it is first sent again. Each later wait is twice as long.
	resendAfter = 2 * time.Second
)

// childPings is the state of a child's health checks.
type childPings struct {
	mu sync.Mutex
	// latest is nil before the first ping.
	latest *childPing
	// answered is set once the child has answered a ping, and succeeded once that was no error.
	// Some servers ignore a method that they do not know, and others answer it with an error of any code.
	answered, succeeded bool
}

// childPing is one ping and its repeats. The first answer to any of them ends it.
type childPing struct {
	// ended and err are set before done is closed.
	done  chan struct{}
	ended bool
	err   error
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

// sendFirstPing pings an older child before it takes calls, so that none is lost if it exits at a ping.
func (s *Session) sendFirstPing() {
	if s.stdio == nil || s.stdio.NoPings || s.Stateless() {
		return
	}
	s.stdio.ifItExits.Store(&Quirks{InitializeFirst: s.stdio.InitializeFirst, NoPings: true})
	ping, _ := s.advancePing()
	select {
	case <-ping.done:
	case <-time.After(firstPingWait):
	}
}

// pingChild fails a child only for what it did better before.
func (s *Session) pingChild(ctx context.Context) error {
	if s.stdio.NoPings {
		return nil
	}
	ping, expected := s.advancePing()
	if ping == nil || !expected {
		return nil
	}
	select {
	case <-ping.done:
		return ping.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// advancePing sends a ping if one is due. It returns the latest, if any, and whether the child is known to answer pings.
// A ping is never cancelled and seldom repeated, so that a busy child finds no pile of them when it reads again.
func (s *Session) advancePing() (_ *childPing, expected bool) {
	p := &s.pings
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.Stateless() { // its handshake was the same request
		p.answered, p.succeeded = true, true
	}
	// None is sent during a call: a program that the tool runs may share its stdin, and would take the ping for its input.
	if (p.latest == nil || p.latest.ended) && !s.busy() {
		p.latest = &childPing{done: make(chan struct{})}
		go s.completePing(p.latest)
		if p.answered {
			go s.repeatPing(p.latest)
		}
	}
	return p.latest, p.answered
}

// repeatPing sends a ping again until it ends, since it or its answer may have been lost.
func (s *Session) repeatPing(ping *childPing) {
	for wait := resendAfter; ; {
		select {
		case <-ping.done:
			return
		case <-time.After(wait):
		}
		if !s.busy() {
			wait *= 2
			go s.completePing(ping)
		}
	}
}

func (s *Session) completePing(ping *childPing) {
	err := s.sendPing(s.ctx)
	refusal := serverError(err)
	if err == nil || refusal != nil {
		s.stdio.ifItExits.Store(nil)
	}
	p := &s.pings
	p.mu.Lock()
	defer p.mu.Unlock()
	if ping.ended {
		return
	}
	ping.ended, p.answered, p.succeeded = true, true, p.succeeded || err == nil
	if refusal != nil && p.succeeded {
		ping.err = &RefusalError{Reason: "fails its health check: " + strings.TrimSuffix(apierror.Clip(s.secrets.Redact(refusal.Message), 300), ".")}
	}
	close(ping.done)
}
