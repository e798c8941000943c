package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paperclip-discoverer/internal/redact"
	"paperclip-discoverer/internal/upstream"
)

// StdioOptions say how to talk to one run of a child.
type StdioOptions struct {
	// Log gets what the child prints on stdout that is no message.
	Log     io.Writer
	Secrets Secrets
	Quirks
}

// Quirks name the requests at which an earlier run of a child has exited.
type Quirks struct {
	// InitializeFirst is for a server that exits when its first request is anything else.
	InitializeFirst bool
	// NoPings is for a server that exits at a ping.
	NoPings bool
}

// Stdio is the pipes of one run of a child. Write its stdout to it, and call End when it has exited.
// It is the transport of the pool that upstream.Over makes of it, though it carries only MCP.
type Stdio struct {
	StdioOptions
	stdin io.Writer
	// writing is held while a message is written.
	writing chan struct{}
	ended   chan struct{}
	// conn is the latest connection, which gets the child's messages.
	conn atomic.Pointer[stdioConn]
	// ifItExits is set during a request that some servers do not survive. It has the quirks that would avoid that request.
	ifItExits atomic.Pointer[Quirks]
	lines     lineReader
}

// NewStdio returns the pipes of a child that reads stdin.
func NewStdio(stdin io.Writer, options StdioOptions) *Stdio {
	s := &Stdio{StdioOptions: options, stdin: stdin, writing: make(chan struct{}, 1), ended: make(chan struct{})}
	s.lines = lineReader{log: s.Secrets.Filter(s.Log), deliver: s.deliver, secrets: redact.New(s.Secrets.inResults()...)}
	return s
}

// Write takes the child's stdout. It never fails.
func (s *Stdio) Write(output []byte) (int, error) {
	s.lines.read(output)
	return len(output), nil
}

// End fails the running calls. It must follow the last Write.
func (s *Stdio) End() {
	s.lines.endLine()
	close(s.ended)
}

// NextQuirks returns the quirks for the next run of a child that has exited.
func (s *Stdio) NextQuirks() Quirks { return *cmp.Or(s.ifItExits.Load(), &s.Quirks) }

func (s *Stdio) deliver(message jsonrpc.Message) {
	if c := s.conn.Load(); c != nil && !c.session.takeProgress(message) {
		select {
		case c.incoming <- message:
		case <-c.closed:
		}
	}
}

// Do implements upstream.Transport.
func (s *Stdio) Do(context.Context, *upstream.Request) (*http.Response, error) {
	return nil, &upstream.NotDeliveredError{Err: errors.New("it speaks only MCP, on its stdin and stdout")}
}

// Close implements upstream.Transport. The pipes belong to whoever started the child.
func (s *Stdio) Close() {}

// stdioTransport is the SDK's transport to a session's child. The SDK's own for pipes ends at the first line that is no message.
type stdioTransport struct{ *Session }

func (t stdioTransport) Connect(context.Context) (mcp.Connection, error) {
	c := &stdioConn{Stdio: t.stdio, session: t.Session, incoming: make(chan jsonrpc.Message), closed: make(chan struct{})}
	t.stdio.conn.Store(c)
	return c, nil
}

type stdioConn struct {
	*Stdio
	session   *Session
	incoming  chan jsonrpc.Message
	closed    chan struct{}
	closeOnce sync.Once
	// calls holds the running calls, by the id of their request.
	calls sync.Map
}

func (c *stdioConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.incoming:
		c.awaitRoom(message)
		return message, nil
	case <-ctx.Done():
	case <-c.closed:
	case <-c.ended:
	}
	_ = c.Close() // so that deliver never waits for a reader that is gone
	return nil, io.EOF
}

// awaitRoom waits until a call has room for its result. The child's stdout fills meanwhile, which slows the child.
func (c *stdioConn) awaitRoom(message jsonrpc.Message) {
	if response, ok := message.(*jsonrpc.Response); ok {
		if waiting, ok := c.calls.Load(response.ID); ok {
			size := len(response.Result)
			if large, ok := response.Extra.(*largeResult); ok {
				size = large.size
				waiting.(*call).result.Store(large)
			}
			_ = waiting.(*call).reserve(int64(size)) // it fails only once the call has ended
		}
	}
}

// Write sends a message. Once begun it is written whole, even after ctx ends, or the next one would be garbled.
func (c *stdioConn) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	line = callOf(ctx).withArguments(line)
	if response, ok := message.(*jsonrpc.Response); ok {
		c.lines.answered.Store(&response.ID)
	}
	select {
	case c.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-c.ended:
		return &transportError{io.EOF}
	}
	if call := callOf(ctx); call != nil {
		call.written.Store(true)
		if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
			c.calls.Store(request.ID, call)
			context.AfterFunc(call.running, func() { c.calls.Delete(request.ID) })
		}
	}
	written := make(chan error, 1)
	go func() {
		defer func() { <-c.writing }()
		switch n, err := c.stdin.Write(append(line, '\n')); {
		case err == nil:
			written <- nil
		case n == 0:
			written <- &transportError{&upstream.NotDeliveredError{Err: io.EOF}}
		default:
			written <- &transportError{io.EOF}
		}
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *stdioConn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	return nil
}

func (c *stdioConn) SessionID() string { return "" }
