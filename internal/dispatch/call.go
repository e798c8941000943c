package dispatch

import (
	"bytes"
	"errors"
	"io"
	"time"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/memory"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// Call is the state of one call: who makes it, how long it may wait, and whether it was delivered.
// It serves one goroutine, and its maker must Release it.
type Call struct {
	Principal auth.Principal
	// Pinned is the service that the caller named, if any.
	Pinned string
	// Traceparent is the caller's W3C trace context, if any.
	Traceparent string
	// Body is the request as the caller sent it. The dispatcher drops it once it cannot be needed again.
	Body []byte

	// Delivered is set once a service may have read the call. Service and Model then say who got it.
	Delivered      bool
	Service, Model string
	// TokensIn and TokensOut are what a model's service counted. FirstToken is when its reply began.
	TokensIn, TokensOut int64
	FirstToken          time.Time
	// Dropped names what the caller sent that translation left out.
	Dropped llm.Dropped

	wait                       waitBudget
	requestMemory, replyMemory memory.Reservation
	// streamHeld is how much of replyMemory a stream needs beside what is being sent.
	streamHeld int64
}

// SetWait replaces the usual limits on how long the call waits for a service. It also makes the call wait for one that is not known yet.
func (c *Call) SetWait(limit time.Duration) {
	c.wait.explicit, c.wait.limit = true, limit
}

// ReadBody reads a request of the given length, or of an unknown one when that is negative, into c.Body.
// It refuses at once when the memory budget has no room. An error of source is returned as it is.
func (d *Dispatcher) ReadBody(c *Call, source io.Reader, length int64) error {
	body, err := memory.ReadAll(source, length, func(size int64) error {
		if !d.memory.TryReserve(&c.requestMemory, size) {
			return errNoRoom()
		}
		return nil
	})
	if errors.Is(err, memory.ErrTooLarge) {
		return apierror.New(paperclip.TooLarge, "body", "the body is larger than %d MiB", paperclip.MaxBody>>20).WithRemedy("send less at a time")
	}
	c.Body = bytes.TrimPrefix(body, []byte("\ufeff")) // Windows tools save a byte order mark
	return err
}

func errNoRoom() error {
	return apierror.Busy("body", "the agent holds at most %d MiB of bodies, and has no room for this one", memory.Total>>20).
		WithRemedy("send it again when others have finished")
}

// Release gives back the memory of the call's request and reply. It may be called more than once.
func (d *Dispatcher) Release(c *Call) {
	d.releaseRequest(c)
	d.memory.Shrink(&c.replyMemory, 0)
}

// Spool returns a reader of a call's reply, which holds no memory that others need while the caller is slow to take it.
// The caller must keep no reference to reply. dir takes a temporary file.
func (d *Dispatcher) Spool(c *Call, reply []byte, dir string) io.ReadCloser {
	return d.memory.Spool(reply, &c.replyMemory, 0, dir)
}

// SpoolPart is Spool for one part of a stream, which keeps the memory that the rest of the stream needs.
func (d *Dispatcher) SpoolPart(c *Call, part []byte, dir string) io.ReadCloser {
	return d.memory.Spool(part, &c.replyMemory, c.streamHeld, dir)
}

// MemoryIsShort reports whether bodies take more than half of their budget.
func (d *Dispatcher) MemoryIsShort() bool { return d.memory.IsShort() }

func (d *Dispatcher) releaseRequest(c *Call) {
	c.Body = nil
	d.memory.Shrink(&c.requestMemory, 0)
}

// StatusText says in a sentence or two how a service is. Sites do not get the detail, which names ports and programs.
func StatusText(who auth.Principal, name string, status registry.Status, detail string) string {
	if who.Trust < auth.Local || detail == "" {
		return name + " is " + string(status) + "."
	}
	return name + " is " + string(status) + ". " + detail
}

// Derive returns a new call by the same caller, with the same wait and trace.
func (c *Call) Derive() *Call {
	return &Call{Principal: c.Principal, Traceparent: c.Traceparent, wait: waitBudget{explicit: c.wait.explicit, limit: c.wait.limit}}
}

// Count records the tokens that a service counted for the call.
func (c *Call) Count(usage llm.Usage) { c.TokensIn, c.TokensOut = usage.Input, usage.Output }
