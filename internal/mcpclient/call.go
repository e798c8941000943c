package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paperclip-discoverer/internal/memory"
	"paperclip-discoverer/internal/upstream"
)

// drainTime is how long the stream of an answered call is left to end, so that its connection can be used again.
const drainTime = time.Second

// Caller takes what a server sends during one call. The zero Caller takes nothing.
type Caller struct {
	// Progress gets the call's progress, in order and before the call returns.
	Progress func(*mcp.ProgressNotificationParams)
	// Elicitation is the kinds of question that the caller can answer, or nil.
	Elicitation *mcp.ElicitationCapabilities
	// Ask puts an older server's question to the caller. It is needed with Elicitation.
	Ask func(context.Context, *mcp.ElicitParams) (*mcp.ElicitResult, error)
	// Reserve waits until there is room for size bytes of the reply. It is never called after Send has returned.
	Reserve func(ctx context.Context, size int64) error
}

// call is one running request.
type call struct {
	Caller
	token    string
	progress chan *mcp.ProgressNotificationParams
	// written is set by the transport once the server may have read the request.
	written atomic.Bool
	fail    context.CancelCauseFunc
	// running ends when Send is about to return, and reserving is held during Reserve.
	running   context.Context
	reserving sync.Mutex
	// arguments and result are the bulk of a large tool call, which the SDK does not see. The transport sets result.
	arguments atomic.Pointer[json.RawMessage]
	result    atomic.Pointer[largeResult]
}

// reserve is Reserve for a transport, which may outlive the call. c may be nil.
func (c *call) reserve(size int64) error {
	if c == nil || c.Reserve == nil || size <= memory.SmallBody {
		return nil
	}
	c.reserving.Lock()
	defer c.reserving.Unlock()
	if c.running.Err() != nil {
		return nil
	}
	return c.Reserve(c.running, size)
}

// callKey is the key under which a context carries its call to the transport.
type callKey struct{}

func callOf(ctx context.Context) *call {
	c, _ := ctx.Value(callKey{}).(*call)
	return c
}

// Send sends one request, at most once, and returns the result. params is left as it is. The error is the server's own
// *jsonrpc.Error, a *RefusalError, ErrTooLarge, an upstream.NotDeliveredError, or else says that the call may have run.
func (s *Session) Send(ctx context.Context, params mcp.Params, caller Caller) (mcp.Result, error) {
	if s == nil || !s.open() {
		return nil, &upstream.NotDeliveredError{Err: io.EOF}
	}
	c := &call{Caller: caller}
	params = s.withoutArguments(params, c)
	// A new context, since the SDK keeps values in that of a request which it serves.
	callCtx, fail := context.WithCancelCause(context.WithValue(context.Background(), callKey{}, c))
	c.fail = fail
	detach := context.AfterFunc(ctx, func() { fail(ctx.Err()) })
	end := s.begin(c)
	result, err := s.request(callCtx, params, s.metaOf(params, c))
	detach()
	end()
	c.arguments.Store(nil) // callCtx keeps c for a while
	large := c.result.Swap(nil)
	if err != nil && callCtx.Err() != nil {
		err = &transportError{context.Cause(callCtx)}
	}
	if s.stdio == nil {
		time.AfterFunc(drainTime, func() { fail(nil) })
	} else {
		fail(nil)
	}
	if err != nil {
		return nil, s.classify(c, err)
	}
	large.restore(result)
	return result, nil
}

// classify returns the error of Send. What the SDK reports beside the connection's failures and the server's errors is about the reply.
func (s *Session) classify(c *call, err error) error {
	e, broken := serverError(err), connectionFailed(err)
	if failed, ok := errors.AsType[*transportError](err); ok {
		err = failed.cause
	}
	refusal, refused := errors.AsType[*RefusalError](err)
	switch {
	case upstream.Undelivered(err):
		return err
	case !c.written.Load():
		return &upstream.NotDeliveredError{Err: io.EOF}
	case refused:
		return refusal
	case e != nil:
		return &jsonrpc.Error{Code: e.Code, Message: s.secrets.Redact(e.Message), Data: []byte(s.secrets.Redact(string(e.Data)))}
	case broken, errors.Is(err, ErrTooLarge):
		return err
	}
	return &RefusalError{Reason: "sent a reply that is not valid MCP"}
}

// begin registers a call, and starts passing on its progress. end returns once all of that is passed on.
func (s *Session) begin(c *call) (end func()) {
	running, stop := context.WithCancel(context.Background())
	c.running = running
	passedOn := make(chan struct{})
	if c.Progress != nil {
		c.progress = make(chan *mcp.ProgressNotificationParams, progressBacklog)
		go func() {
			defer close(passedOn)
			for notification := range c.progress {
				c.Progress(notification)
			}
		}()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastCall++
	c.token = strconv.FormatUint(s.lastCall, 10)
	s.calls[c.token] = c
	return func() {
		stop()
		c.reserving.Lock()
		defer c.reserving.Unlock()
		s.mu.Lock()
		delete(s.calls, c.token)
		s.mu.Unlock()
		if c.progress != nil {
			close(c.progress)
			<-passedOn
		}
	}
}

// busy reports whether a call is running.
func (s *Session) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.calls) > 0
}

// metaOf returns a request's _meta for the server: the caller's, but for the keys that describe a connection.
func (s *Session) metaOf(params mcp.Params, c *call) mcp.Meta {
	meta := mcp.Meta{}
	for key, value := range params.GetMeta() {
		if key != "progressToken" && !strings.HasPrefix(key, "io.modelcontextprotocol/") {
			meta[key] = value
		}
	}
	if c.Progress != nil {
		meta["progressToken"] = c.token // callers' own tokens may be equal
	}
	if s.Stateless() {
		capabilities := map[string]any{}
		if c.Elicitation != nil {
			capabilities["elicitation"] = c.Elicitation
		}
		meta[mcp.MetaKeyClientCapabilities] = capabilities
	}
	return meta
}

func (s *Session) request(ctx context.Context, params mcp.Params, meta mcp.Meta) (mcp.Result, error) {
	switch p := params.(type) {
	case *mcp.CallToolParams:
		return request(ctx, s.sdk.CallTool, *p, meta)
	case *mcp.ListPromptsParams:
		return request(ctx, s.sdk.ListPrompts, *p, meta)
	case *mcp.GetPromptParams:
		return request(ctx, s.sdk.GetPrompt, *p, meta)
	case *mcp.ListResourcesParams:
		return request(ctx, s.sdk.ListResources, *p, meta)
	case *mcp.ListResourceTemplatesParams:
		return request(ctx, s.sdk.ListResourceTemplates, *p, meta)
	case *mcp.ReadResourceParams:
		return request(ctx, s.sdk.ReadResource, *p, meta)
	case *mcp.CompleteParams:
		return request(ctx, s.sdk.Complete, *p, meta)
	}
	panic(fmt.Sprintf("%T is not a request that is passed on", params))
}

// request sends a copy of the params, and returns a copy of the result, which the SDK may also keep in its cache.
func request[Params, Result any, P interface {
	*Params
	mcp.Params
}, R interface {
	*Result
	mcp.Result
}](ctx context.Context, send func(context.Context, P) (R, error), params Params, meta mcp.Meta) (mcp.Result, error) {
	P(&params).SetMeta(meta)
	shared, err := send(ctx, &params)
	if err != nil {
		return nil, err
	}
	result, resultMeta := R(new(*shared)), mcp.Meta{}
	for key, value := range shared.GetMeta() {
		if key != mcp.MetaKeyServerInfo {
			resultMeta[key] = value
		}
	}
	result.SetMeta(resultMeta)
	return result, nil
}

// ask passes on an older server's question. That names no call, so it is safe only while exactly one is running.
func (s *Session) ask(ctx context.Context, question *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	var only *call
	s.mu.Lock()
	running := len(s.calls)
	for _, only = range s.calls {
		break
	}
	s.mu.Unlock()
	switch {
	case running != 1:
		return nil, fmt.Errorf("%d calls are running, so the agent cannot tell whose question this is", running)
	case only.Elicitation == nil:
		return nil, errors.New("the caller cannot answer questions")
	}
	return only.Ask(ctx, question.Params)
}
