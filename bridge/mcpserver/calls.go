package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dispatch"
	"paperclip-discoverer/internal/mcpclient"
	"paperclip-discoverer/internal/telemetry"
	"paperclip-discoverer/paperclip"
)

func callTo(service string, parent *dispatch.Call) *dispatch.Call {
	c := parent.Derive()
	c.Pinned = service
	return c
}

// releaseOnceSent returns a function that has a finished call's memory given back once its reply is written.
// ctx is the one that the SDK gave the handler, which ends then.
func (a *audience) releaseOnceSent(ctx context.Context) func(*dispatch.Call) {
	return func(c *dispatch.Call) { context.AfterFunc(ctx, func() { a.hub.Dispatcher.Release(c) }) }
}

func (a *audience) callTool(ctx context.Context, request *mcp.CallToolRequest, t tool) (*mcp.CallToolResult, error) {
	release := a.releaseOnceSent(ctx)
	ctx, open, end, err := a.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	defer end()
	given := request.Params
	arguments := given.Arguments
	if open.arguments != nil {
		arguments = open.arguments
	} else if len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	run := func(ctx context.Context, caller mcpclient.Caller) (result *mcp.CallToolResult, err error) {
		c, began := callTo(t.service, open.parent), time.Now()
		defer release(c)
		if t.onServer {
			result, err = a.hub.Dispatcher.CallTool(ctx, c, &mcp.CallToolParams{
				Meta: given.Meta, Name: t.action, Arguments: arguments, InputResponses: given.InputResponses, RequestState: given.RequestState,
			}, caller)
		} else {
			result, err = a.invoke(ctx, c, t.action, arguments)
		}
		a.hub.Record(c, t.action, began, outcome(ctx, result, err))
		return result, err
	}
	caller, stateless := callerOf(ctx, request), request.ProtocolVersion() >= mcpclient.StatelessVersion
	if stateless && (caller.Elicitation != nil && t.onServer || isParkedState(given.RequestState)) {
		result, err := a.converse(ctx, given, caller, run)
		return open.takeResult(result), err
	}
	result, err := run(ctx, caller)
	if err == nil && !stateless && !onlyElicits(result.InputRequests) {
		// The SDK would put these to the caller in the agent's name.
		return nil, apierror.Invalid(t.service, "%s asks for roots or sampling, which the agent does not offer", t.service)
	}
	return open.takeResult(result), err
}

func outcome(ctx context.Context, result *mcp.CallToolResult, err error) paperclip.Code {
	_, fromServer := errors.AsType[*jsonrpc.Error](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return telemetry.Cancelled
	case fromServer || err == nil && result.IsError:
		return telemetry.ServiceError
	case err != nil:
		return apierror.From(err).Code
	}
	return ""
}

func onlyElicits(requests mcp.InputRequestMap) bool {
	for _, request := range requests {
		if _, ok := request.(*mcp.ElicitParams); !ok {
			return false
		}
	}
	return true
}

// invoke calls a Paperclip or prompt action, and returns its envelope as a tool's result.
func (a *audience) invoke(ctx context.Context, c *dispatch.Call, action string, payload []byte) (*mcp.CallToolResult, error) {
	name, _ := json.Marshal(action) // a string always encodes
	c.Body = slices.Concat([]byte(`{"action":`), name, []byte(`,"payload":`), payload, []byte("}"))
	request, err := paperclip.ParseRequest(c.Body)
	if err != nil {
		return nil, err
	}
	reply, err := a.hub.Dispatcher.Invoke(ctx, c, dispatch.NewActionCall(request, ""))
	if err != nil {
		return nil, err
	}
	envelope, err := paperclip.ParseEnvelope(reply.Envelope)
	if err != nil {
		return nil, err
	}
	result, text := &mcp.CallToolResult{IsError: reply.Failed}, cmp.Or(envelope.Data.Raw, "null")
	if reply.Failed {
		text = cmp.Or(envelope.Error.String(), "The action failed, and gave no reason.")
	} else if envelope.Data.IsObject() {
		result.StructuredContent = json.RawMessage(text)
	}
	result.Content = []mcp.Content{&mcp.TextContent{Text: text}}
	return result, nil
}

// passOn sends a request about prompts, resources or completions to the pinned server.
func (a *audience) passOn(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
	release := a.releaseOnceSent(ctx)
	ctx, open, end, err := a.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	defer end()
	params := request.GetParams()
	if !mcp.HasParams(request) {
		params = map[string]mcp.Params{
			"prompts/list": new(mcp.ListPromptsParams), "resources/list": new(mcp.ListResourcesParams),
			"resources/templates/list": new(mcp.ListResourceTemplatesParams),
		}[method]
	}
	c := callTo(a.names[0], open.parent)
	defer release(c)
	result, err := a.hub.Dispatcher.SendMCP(ctx, c, params, callerOf(ctx, request))
	if question, ok := result.(interface{ NeedsInput() bool }); ok && question.NeedsInput() && clientInfoOf(request).ProtocolVersion() < mcpclient.StatelessVersion {
		return nil, apierror.Invalid(c.Pinned, "%s has a question about this request, which only a client of MCP %s can answer", c.Pinned, mcpclient.StatelessVersion)
	}
	keepPrivate(result)
	return result, err
}

// keepPrivate rules out shared caches, since not everyone may see the server. An older server names no scope at all.
func keepPrivate(result mcp.Result) {
	const private = "private"
	switch r := result.(type) {
	case *mcp.ListPromptsResult:
		r.CacheScope = private
	case *mcp.ListResourcesResult:
		r.CacheScope = private
	case *mcp.ListResourceTemplatesResult:
		r.CacheScope = private
	case *mcp.ReadResourceResult:
		r.CacheScope = private
	}
}

// clientInfo is what each of the SDK's server requests tells of its client.
type clientInfo interface {
	ProtocolVersion() string
	ClientCapabilities() *mcp.ClientCapabilities
}

func clientInfoOf(request mcp.Request) clientInfo { return request.(clientInfo) }

// callerOf returns the way back to a request's client. ctx is the request's, by which the SDK finds its stream.
func callerOf(ctx context.Context, request mcp.Request) (caller mcpclient.Caller) {
	session := request.GetSession().(*mcp.ServerSession)
	if mcp.HasParams(request) {
		if token := request.GetParams().GetMeta()["progressToken"]; token != nil {
			caller.Progress = func(progress *mcp.ProgressNotificationParams) {
				progress.ProgressToken = token
				_ = session.NotifyProgress(ctx, progress) // the caller has left
			}
		}
	}
	if capabilities := clientInfoOf(request).ClientCapabilities(); capabilities != nil && capabilities.Elicitation != nil {
		caller.Elicitation = capabilities.Elicitation
		caller.Ask = func(asking context.Context, question *mcp.ElicitParams) (*mcp.ElicitResult, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(asking, cancel)()
			return session.Elicit(ctx, question)
		}
	}
	return caller
}

// ErrorResponse returns the refusal of a whole request. id is JSON text.
func ErrorResponse(id json.RawMessage, err error) []byte {
	response, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "error": wireError(err)}) // it holds only JSON and strings
	return response
}

// wireError returns an error as JSON-RPC has it. A server's own stays as it is, and the agent's has its code in data.
func wireError(err error) error {
	if _, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return err
	}
	e, code := apierror.From(err), int64(jsonrpc.CodeInternalError)
	if e.Code == paperclip.InvalidInput {
		code = jsonrpc.CodeInvalidParams
	}
	data, _ := json.Marshal(map[string]paperclip.Code{"code": e.Code}) // a string always encodes
	return &jsonrpc.Error{Code: code, Message: e.Error(), Data: data}
}

// keepMessage returns an error that the SDK sends with its own message. The SDK replaces that of a "method not found".
func keepMessage(err error) error {
	if e, ok := errors.AsType[*jsonrpc.Error](err); ok && e.Code == jsonrpc.CodeMethodNotFound {
		return opaqueError{e}
	}
	return err
}

// opaqueError shows its JSON-RPC error to errors.As, by which the SDK finds the code, and not to errors.Is.
type opaqueError struct{ wire *jsonrpc.Error }

func (e opaqueError) Error() string      { return e.wire.Message }
func (e opaqueError) As(target any) bool { return errors.As(e.wire, target) }
