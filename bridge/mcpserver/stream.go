package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paperclip-discoverer/internal/dispatch"
)

// Frame returns a client's message as ServeStream reads it: after a line with its length, and its id if it is a call.
// So a message can be refused before it is read.
func Frame(id jsonrpc.ID, message []byte) []byte {
	idText, _ := json.Marshal(id.Raw()) // it is a number, a string or nil
	return slices.Concat(fmt.Appendf(nil, "%d %s\n", len(message), idText), message)
}

// streamConn is the SDK's transport for a client that sends frames and is sent lines.
// A call counts against the memory budget from before it is read until it is answered.
type streamConn struct {
	audience   *audience
	dispatcher *dispatch.Dispatcher
	stream     io.ReadWriteCloser
	in         *bufio.Reader
	writing    sync.Mutex

	mu    sync.Mutex
	calls map[jsonrpc.ID]*streamCall
}

// streamCall is a call that has not been answered.
type streamCall struct {
	dispatch.Call
	open      openRequest
	forget    func()
	cancelled bool
}

func newStreamConn(a *audience, stream io.ReadWriteCloser) *streamConn {
	return &streamConn{audience: a, dispatcher: a.hub.Dispatcher, stream: stream, in: bufio.NewReader(stream), calls: map[jsonrpc.ID]*streamCall{}}
}

func (c *streamConn) Connect(context.Context) (mcp.Connection, error) { return c, nil }
func (c *streamConn) SessionID() string                               { return "" }

// Read returns the next message for which there is room, and refuses the others.
func (c *streamConn) Read(context.Context) (jsonrpc.Message, error) {
	for {
		head, err := c.in.ReadBytes('\n')
		if err != nil {
			return nil, err
		}
		lengthText, idText, _ := bytes.Cut(bytes.TrimSpace(head), []byte(" "))
		length, err := strconv.ParseUint(string(lengthText), 10, 32)
		if err != nil {
			return nil, fmt.Errorf("read a frame's length: %w", err)
		}
		call, body := new(streamCall), io.LimitReader(c.in, int64(length))
		refusal := c.dispatcher.ReadBody(&call.Call, body, int64(length))
		if refusal == nil {
			return c.decode(call)
		}
		c.dispatcher.Release(&call.Call)
		if _, err := io.Copy(io.Discard, body); err != nil {
			return nil, err
		}
		if err := c.writeLine(ErrorResponse(idText, refusal)); err != nil {
			return nil, err
		}
	}
}

// decode returns the message in a call's body. Its memory is given back at once unless it is to be answered.
func (c *streamConn) decode(call *streamCall) (jsonrpc.Message, error) {
	message, err := jsonrpc.DecodeMessage(c.audience.takeArguments(&call.open, call.Body))
	call.Body = nil // the message has a copy of the rest
	c.mu.Lock()
	defer c.mu.Unlock()
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() && c.calls[request.ID] == nil {
		extra := &mcp.RequestExtra{Header: http.Header{}}
		call.Principal, call.open.parent = c.audience.who, &call.Call
		call.forget = c.audience.hub.track(&call.open, extra.Header)
		request.Extra, c.calls[request.ID] = extra, call
	} else {
		c.dispatcher.Release(&call.Call)
	}
	return message, err
}

// DropResponse is how the SDK says that the client has cancelled a call, and so wants no response.
func (c *streamConn) DropResponse(id jsonrpc.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call := c.calls[id]; call != nil {
		call.cancelled = true
	}
}

func (c *streamConn) Write(_ context.Context, message jsonrpc.Message) error {
	var answered *streamCall
	if response, ok := message.(*jsonrpc.Response); ok {
		answered = c.finish(response.ID)
	}
	line, err := jsonrpc.EncodeMessage(message)
	switch {
	case err != nil:
		return err
	case answered == nil:
		return c.writeLine(line)
	case answered.cancelled:
		return nil
	}
	return c.writeLine(answered.open.withResult(line))
}

// finish gives a call's memory back, and returns the call or nil.
func (c *streamConn) finish(id jsonrpc.ID) *streamCall {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.calls[id]
	if call != nil {
		delete(c.calls, id)
		call.forget()
		call.open.arguments = nil
		c.dispatcher.Release(&call.Call)
	}
	return call
}

func (c *streamConn) writeLine(line []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.stream.Write(append(line, '\n'))
	return err
}

func (c *streamConn) Close() error { return c.stream.Close() }

// releaseAll gives back the memory of the calls that were never answered. The session must have ended.
func (c *streamConn) releaseAll() {
	for id := range c.calls {
		c.finish(id)
	}
}
