// Package mcpclient holds the agent's session with one MCP server, on the official SDK. All of the agent's callers share it.
//
// A Connector opens a Session, and another when that one ends. A session runs over a child's pipes (Stdio) or over HTTP.
package mcpclient

import (
	"context"
	"errors"
	"io"
	"reflect"
	"sync"
	"time"

	"paperclip-discoverer/internal/upstream"
)

const (
	// firstWait is how long a check waits for a handshake over HTTP, so that a server is listed with its tools at once.
	firstWait = 2 * time.Second
	// retryDelay is the least time between one handshake and the next.
	retryDelay = 500 * time.Millisecond
)

// ErrStarting means that the server has not finished the handshake and listed its tools yet.
var ErrStarting = errors.New("the MCP handshake has not finished")

// Endpoint is where a server takes MCP over HTTP, under its pool's address. Any part of it may be a secret.
type Endpoint struct {
	// Path is escaped, and may have a query.
	Path   string
	Header upstream.Header
}

// Connector keeps a session open with the server behind a pool. It is safe for concurrent use.
type Connector struct {
	pool *upstream.Pool

	mu      sync.Mutex
	session *Session
	// failure is why the last handshake failed. It stands until one succeeds.
	failure error
	// handshakeEnded is when the last handshake ended.
	handshakeEnded time.Time
	closed         bool
	// changed is closed and replaced whenever Check would answer differently.
	changed chan struct{}
}

// Of returns the connector of a pool. It is closed with the pool.
func Of(pool *upstream.Pool) *Connector {
	return pool.Attachment(func() io.Closer { return &Connector{pool: pool, changed: make(chan struct{})} }).(*Connector)
}

// Session returns the open session, or nil.
func (c *Connector) Session() *Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.session; s != nil && s.open() {
		return s
	}
	return nil
}

// Changed returns a channel that is closed when a later Check would answer differently from one that begins now.
func (c *Connector) Changed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}

// Check opens a session if there is none, and returns what the server offers. One with an open session gets a ping.
func (c *Connector) Check(ctx context.Context, endpoint Endpoint) (*Offer, error) {
	if s := c.Session(); s != nil && reflect.DeepEqual(s.endpoint, endpoint) {
		switch err := s.ping(ctx); {
		case err == nil:
			s.relistIfSilent()
			return s.offer.Load(), nil
		case s.open():
			return nil, err
		}
	}
	s, isNew := c.connect(endpoint)
	if isNew && s.stdio == nil {
		select {
		case <-s.ready:
		case <-time.After(firstWait):
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case s.open():
		return s.offer.Load(), nil
	case c.failure != nil:
		return nil, c.failure
	case s.ctx.Err() == nil && time.Since(s.began) > startTimeout:
		return nil, &RefusalError{Reason: "has not answered the MCP handshake for a minute"}
	}
	return nil, ErrStarting
}

// connect returns the session that is open or being opened, and starts one if that is due.
func (c *Connector) connect(endpoint Endpoint) (_ *Session, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.session; old != nil {
		due := old.ctx.Err() != nil && time.Since(c.handshakeEnded) > retryDelay
		if c.closed || !due && reflect.DeepEqual(old.endpoint, endpoint) {
			return old, false
		}
		old.close()
	}
	s := newSession(c.pool, endpoint, c.notify)
	c.session = s
	if c.closed {
		s.close()
	}
	go s.run(func(err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.session == s {
			c.failure, c.handshakeEnded = err, time.Now()
		}
	})
	return s, true
}

func (c *Connector) notify() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.changed = make(chan struct{})
}

// Disconnect is Close, but returns only once the server knows or ctx ends.
func (c *Connector) Disconnect(ctx context.Context) {
	_ = c.Close() // it never fails
	c.mu.Lock()
	s := c.session
	c.mu.Unlock()
	if s == nil {
		return
	}
	select {
	case <-s.ended:
	case <-ctx.Done():
	}
}

// Close ends the session for good. It does not block, and running calls finish.
func (c *Connector) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.session != nil {
		c.session.close()
	}
	return nil
}
