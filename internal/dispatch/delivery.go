package dispatch

import (
	"context"
	"errors"
	"io"
	"net/http"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/memory"
	"paperclip-discoverer/internal/redact"
	"paperclip-discoverer/internal/upstream"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// delivery is a call at its service: first its place in the queue, then its slot and the reply. It holds the slot until it is closed.
type delivery struct {
	*http.Response
	dispatcher *Dispatcher
	call       *Call
	service    *registry.Service
	ticket     registry.Ticket
	// ctx ends when the caller leaves or the service's timeout passes.
	ctx    context.Context
	cancel context.CancelFunc
	// releaseChild lets a launched service go idle. It is nil for any other.
	releaseChild func()
	// interrupted is set when the service closed the connection in mid-call.
	interrupted bool
	// abandoned is set when the caller left, or the timeout passed, before the reply began.
	abandoned bool
}

var errServiceTimeout = errors.New("the service's timeout passed")

// setService points the delivery at a service, and keeps that service running if it is a child.
func (del *delivery) setService(s *registry.Service) {
	if del.service == nil || del.service.Limiter != s.Limiter {
		del.letChildIdle()
		if s.Launched {
			del.releaseChild = del.dispatcher.launcher.Hold(s.Name)
		}
	}
	del.service = s
}

// startTimeout gives one attempt its context: ctx, limited by the service's timeout if it has one.
func (del *delivery) startTimeout(ctx context.Context) {
	del.ctx, del.cancel = ctx, func() {}
	if timeout := del.service.Timeout; timeout > 0 {
		del.ctx, del.cancel = context.WithTimeoutCause(ctx, timeout, errServiceTimeout)
	}
}

func (del *delivery) letChildIdle() {
	if del.releaseChild != nil {
		del.releaseChild()
		del.releaseChild = nil
	}
}

// Close ends the call. A service that is still answering sees its connection close.
func (del *delivery) Close() error {
	err := del.Body.Close()
	del.cancel()
	del.releaseService()
	return err
}

// releaseService gives up the call's slot, or its place in the queue.
func (del *delivery) releaseService() {
	// A dying process closes its connections before its port. Check its health first, or the next queued call would be lost too.
	if del.interrupted && del.service.Concurrency > 0 && del.service.Limiter.Calls() > 1 {
		del.dispatcher.registry.Recheck(del.service)
	}
	if del.abandoned {
		del.ticket.Abandon()
		del.dispatcher.registry.ReportFailure(del.service, registry.ErrAbandoned)
	}
	del.ticket.Release()
	del.letChildIdle()
}

// classify gives its code to an error that came after the call was delivered. nil stays nil.
func (del *delivery) classify(err error) error {
	name := del.service.Name
	switch {
	case err == nil:
		return nil
	case errors.Is(context.Cause(del.ctx), errServiceTimeout):
		return apierror.New(paperclip.Timeout, name, "%s did not finish within its timeout of %v, and may still be working", name, del.service.Timeout).
			WithRemedy("raise timeout in the config")
	case del.ctx.Err() != nil:
		return apierror.New(paperclip.UpstreamInterrupted, name, "the call was cancelled, or the agent stopped, while %s was running it", name)
	case errors.Is(err, upstream.ErrNotHTTP):
		return apierror.New(paperclip.ProtocolError, name, "%s got the call, but %v", name, err)
	}
	del.interrupted = true
	return apierror.New(paperclip.UpstreamInterrupted, name, "%s got the call and then closed the connection: it may have run, so it was not sent again", name)
}

// Read reads a streamed reply. If the timeout or the caller ended it, the error says so.
func (del *delivery) Read(p []byte) (int, error) {
	n, err := del.Body.Read(p)
	if err != nil && del.ctx.Err() != nil {
		err = del.classify(err)
	} else if err != nil && !errors.Is(err, io.EOF) {
		del.interrupted = true
	}
	return n, err
}

// secrets are what the reply must not give away.
func (del *delivery) secrets() *redact.Secrets { return redact.Key(del.service.Client.Key) }

// source returns the reply as a dialect reads it, from body.
func (del *delivery) source(body io.Reader) dialect.Source {
	return dialect.Source{Service: del.service.Name, Model: del.call.Model, Body: body, Secrets: del.secrets()}
}

// Hold counts what is kept of a streamed reply against the memory budget, and waits for room as readAll does.
func (del *delivery) Hold(size int) error {
	c, budget, before := del.call, &del.dispatcher.memory, del.call.streamHeld
	c.streamHeld = min(int64(size), paperclip.MaxBody)
	// What the stream has just let go of may still be on its way to the caller, so it counts once more.
	budget.Shrink(&c.replyMemory, max(before, c.streamHeld))
	return del.classify(budget.Reserve(del.ctx, &c.replyMemory, c.streamHeld, paperclip.MaxBody))
}

// readAll reads the whole reply and closes the delivery, so that a slow caller holds no slot.
// The call has run, so it waits for room in the memory budget rather than lose the result.
func (del *delivery) readAll() ([]byte, error) {
	defer func() { _ = del.Close() }()
	budget, reservation := &del.dispatcher.memory, &del.call.replyMemory
	maxSize := del.ContentLength
	if maxSize < 0 {
		maxSize = paperclip.MaxBody
	}
	body, err := memory.ReadAll(del.Body, del.ContentLength, func(size int64) error {
		return budget.Reserve(del.ctx, reservation, size, maxSize)
	})
	budget.Shrink(reservation, int64(cap(body)))
	if name := del.service.Name; errors.Is(err, memory.ErrTooLarge) {
		return nil, apierror.New(paperclip.TooLarge, name, "%s ran the call, but its reply is larger than %d MiB", name, paperclip.MaxBody>>20).
			WithRemedy("ask for less at a time")
	}
	return body, del.classify(err)
}
