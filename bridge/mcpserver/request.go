package mcpserver

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dispatch"
	"paperclip-discoverer/internal/mcpclient"
	"paperclip-discoverer/internal/memory"
	"paperclip-discoverer/internal/rawjson"
)

// requestHeader carries the number of an openRequest through the SDK, which gives a handler nothing else of a transport's.
const requestHeader = "Discoverer-Request"

// openRequest is what a transport and a handler share of a request that has not been answered.
type openRequest struct {
	// ctx ends when an HTTP client leaves. It is nil on a stream.
	ctx context.Context
	// parent has the caller, wait and trace of the calls that the request makes.
	parent *dispatch.Call
	// batch is set when several messages share the request.
	batch bool
	// The bulk of a large tool call goes around the SDK, as it does in mcpclient.
	arguments, content, structured json.RawMessage
}

// track makes a request known to the handler that gets header, until forget is called.
func (h *Hub) track(r *openRequest, header http.Header) (forget func()) {
	number := strconv.FormatUint(h.lastRequest.Add(1), 10)
	header[requestHeader] = []string{number}
	h.requests.Store(number, r)
	return func() { h.requests.Delete(number) }
}

// begin returns the context and the record of one of the SDK's requests. Call end when it is answered.
// The context also ends when the HTTP client leaves, since its reply could then reach nobody.
func (a *audience) begin(ctx context.Context, request mcp.Request) (_ context.Context, _ *openRequest, end func(), err error) {
	open := &openRequest{parent: &dispatch.Call{Principal: a.who}, batch: true}
	if extra := request.GetExtra(); extra != nil && extra.Header != nil {
		found, ok := a.hub.requests.Load(extra.Header.Get(requestHeader))
		if !ok {
			return nil, nil, nil, context.Canceled
		}
		open = found.(*openRequest)
	}
	if open.ctx == nil {
		end, err = a.hub.Admit(a.who)
		return ctx, open, end, err
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(open.ctx, cancel)
	return ctx, open, func() {
		stop()
		cancel()
	}, nil
}

// takeArguments returns what the SDK is to see of a message. A tool's large arguments go in r.
func (a *audience) takeArguments(r *openRequest, message []byte) []byte {
	params := mcpclient.LargeFields(message, "params")
	arguments := params.Get("arguments")
	if !arguments.IsObject() || !params.Get("name").IsString() || gjson.GetBytes(message, "method").Str != "tools/call" {
		return message
	}
	a.mu.Lock()
	tool := a.listed[params.Get("name").Text().String()]
	a.mu.Unlock()
	if mcpclient.HasHeaderArguments(tool) {
		return message
	}
	r.arguments = arguments.Bytes()
	return mcpclient.SetRaw(message, "params.arguments", []byte("{}"))
}

// takeResult returns what the SDK is to see of a tool's result. Its bulk goes in r, for withResult.
func (r *openRequest) takeResult(result *mcp.CallToolResult) *mcp.CallToolResult {
	if r.batch || result == nil {
		return result
	}
	rest := *result
	r.content, r.structured = nil, nil
	if structured, ok := result.StructuredContent.(json.RawMessage); ok && len(structured) > memory.SmallBody {
		r.structured, rest.StructuredContent = structured, nil
	}
	if len(result.Content) == 0 {
		return &rest
	}
	if _, ok := result.Content[0].(mcpclient.RawContent); ok { // then all are
		write := func(w *rawjson.Writer) {
			w.Raw("[")
			for _, block := range result.Content {
				w.Comma().Raw(rawjson.View(block.(mcpclient.RawContent).JSON))
			}
			w.Raw("]")
		}
		content := rawjson.NewWriter(rawjson.Measure(write))
		write(content)
		r.content, rest.Content = content.Bytes(), []mcp.Content{}
	}
	return &rest
}

// withResult returns the response that the SDK has encoded for r, whole.
func (r *openRequest) withResult(response []byte) []byte {
	if r.content == nil && r.structured == nil || !gjson.GetBytes(response, "result").Exists() {
		return response
	}
	if r.content != nil {
		response = mcpclient.SetRaw(response, "result.content", r.content)
	}
	if r.structured != nil {
		response = mcpclient.SetRaw(response, "result.structuredContent", r.structured)
	}
	r.content, r.structured = nil, nil
	return response
}
