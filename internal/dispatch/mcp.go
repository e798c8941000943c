package dispatch

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/mcpclient"
	"paperclip-discoverer/internal/upstream"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// chooseServer returns a choose function for the MCP server of that name. It fails if the name passes to another program.
func chooseServer(name string) func(*view) (*registry.Service, error) {
	var program string
	return func(v *view) (*registry.Service, error) {
		s, err := v.Named(name)
		if err != nil {
			return nil, err
		}
		program = cmp.Or(program, s.ProgramID)
		if !s.Runtime.SpeaksMCP || program != s.ProgramID {
			return nil, apierror.New(paperclip.UpstreamUnavailable, name, "the name %s has passed to another program. The call was not delivered.", name)
		}
		return s, nil
	}
}

// AwaitServer returns the MCP server that c is pinned to, once it is healthy. It starts one that waits for a call.
func (d *Dispatcher) AwaitServer(ctx context.Context, c *Call) (*registry.Service, error) {
	held := &delivery{dispatcher: d, call: c}
	defer held.releaseService()
	_, err := d.admit(ctx, c, &dispatchSpec{choose: chooseServer(c.Pinned)}, held)
	return held.service, err
}

// SendMCP sends a request to the MCP server that c is pinned to. A server's own error is a *jsonrpc.Error.
// The result counts against the memory budget until c is released.
func (d *Dispatcher) SendMCP(ctx context.Context, c *Call, params mcp.Params, caller mcpclient.Caller) (result mcp.Result, err error) {
	caller.Reserve = func(ctx context.Context, size int64) error {
		return d.memory.Reserve(ctx, &c.replyMemory, size, paperclip.MaxBody)
	}
	del, err := d.deliver(ctx, c, dispatchSpec{
		choose: chooseServer(c.Pinned),
		exchange: func(ctx context.Context, s *registry.Service) (err error) {
			session := s.Session()
			if call, ok := params.(*mcp.CallToolParams); ok && session != nil && (!s.Tools.Allows(call.Name) || !session.HasTool(ctx, call.Name)) {
				return errNoTool(s, call.Name)
			}
			result, err = session.Send(ctx, params, caller)
			return err
		},
	})
	if err != nil {
		return nil, err
	}
	del.releaseService()
	return result, nil
}

// CallTool is SendMCP for a call of a tool.
func (d *Dispatcher) CallTool(ctx context.Context, c *Call, params *mcp.CallToolParams, caller mcpclient.Caller) (*mcp.CallToolResult, error) {
	result, err := d.SendMCP(ctx, c, params, caller)
	if err != nil {
		return nil, err
	}
	return result.(*mcp.CallToolResult), nil
}

func errNoTool(s *registry.Service, tool string) error {
	var names []string
	for _, action := range s.Actions[:min(len(s.Actions), 100)] {
		names = append(names, action.Name)
	}
	return apierror.Invalid(s.Name, "%s has no tool %q (it has %s)", s.Name, apierror.Clip(tool, 100), cmp.Or(apierror.Clip(strings.Join(names, ", "), 500), "none"))
}

// sendInSession is send for a call that goes through the service's session. It returns once the call has ended.
func sendInSession(ctx context.Context, c *Call, spec *dispatchSpec, del *delivery) error {
	s := del.service
	del.startTimeout(ctx)
	defer del.cancel()
	err := spec.exchange(del.ctx, s)
	if _, notSent := errors.AsType[*apierror.Error](err); notSent || upstream.Undelivered(err) {
		return err
	}
	c.Delivered, c.Service = true, s.Name
	del.abandoned = err != nil && del.ctx.Err() != nil
	_, answered := err.(*jsonrpc.Error) //nolint:errorlint // the SDK wraps errors of that type in its own
	switch refusal, refused := errors.AsType[*mcpclient.RefusalError](err); {
	case answered:
		return err
	case errors.Is(err, mcpclient.ErrTooLarge):
		return apierror.New(paperclip.TooLarge, s.Name, "%s ran the call, but %v", s.Name, mcpclient.ErrTooLarge).WithRemedy("ask for less at a time")
	case refused && refusal.Status >= 400:
		return apierror.New(codeOfStatus(refusal.Status), s.Name, "%s %s", s.Name, refusal.Reason)
	case refused:
		return apierror.New(paperclip.ProtocolError, s.Name, "%s got the call, but %s", s.Name, refusal.Reason)
	}
	return del.classify(err)
}
