package mcpserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/internal/router"
	"paperclip-discoverer/internal/version"
	"paperclip-discoverer/registry"
)

// audience is the MCP server of all callers who have the same rights and ask for the same services.
type audience struct {
	hub *Hub
	who auth.Principal
	// names are the services asked for, or nil for all. With one, the audience is pinned: it gets that service whole.
	names []string

	server              *mcp.Server
	stateful, stateless http.Handler
	sessions            idleSet[struct{}]
	// ctx ends when the audience is dropped, or the agent begins to stop.
	ctx    context.Context
	cancel context.CancelFunc

	mu sync.Mutex
	// router is the one that tools was made from.
	router *router.Router
	tools  map[string]tool
	// listed has the tools as clients see them.
	listed map[string]*mcp.Tool

	subscriptions subscriptions
	// parked holds the calls that wait for a caller's answer, by request state.
	parked sync.Map
}

func newAudience(h *Hub, who auth.Principal, names []string) *audience {
	a := &audience{hub: h, who: who, names: names, listed: map[string]*mcp.Tool{}, sessions: idleSet[struct{}]{most: maxIdleSessions}}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.server = mcp.NewServer(&mcp.Implementation{Name: "discoverer", Version: version.Version}, &mcp.ServerOptions{
		Capabilities: everyCapability(),
		// Some clients read only the first page.
		PageSize: 1 << 20,
		GetSessionID: func() string {
			id := h.runID + rand.Text()
			a.useSession(id)()
			return id
		},
		SubscribeHandler:   a.subscribe,
		UnsubscribeHandler: a.unsubscribe,
		SetCacheable:       func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	a.server.AddReceivingMiddleware(a.intercept)
	handler := func(stateless bool) http.Handler {
		// The gate has checked the Host and the Origin, and the dispatcher the body's size.
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return a.server }, &mcp.StreamableHTTPOptions{
			Stateless: stateless, DisableLocalhostProtection: true, MaxRequestBodyBytes: -1,
		})
	}
	a.stateful, a.stateless = handler(false), handler(true)
	go a.follow()
	return a
}

func everyCapability() *mcp.ServerCapabilities {
	return &mcp.ServerCapabilities{
		Tools: &mcp.ToolCapabilities{ListChanged: true}, Prompts: &mcp.PromptCapabilities{ListChanged: true},
		Resources: &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true}, Completions: &mcp.CompletionCapabilities{},
	}
}

func (a *audience) close() {
	a.cancel()
	for session := range a.server.Sessions() {
		_ = session.Close()
	}
}

// follow keeps the tools and the subscriptions current, so that clients hear of changes.
func (a *audience) follow() {
	defer a.cancel()
	defer a.watch(nil)
	for {
		r := a.sync()
		if s := a.pinnedServer(); s != nil && s.MayCall(a.who) && a.hub.Recheck(a.who) == nil {
			a.watch(s.Session())
		} else {
			a.watch(nil)
		}
		select {
		case <-r.Replaced():
		case <-a.ctx.Done():
			return
		case <-a.hub.Dispatcher.Stopping():
			return
		}
	}
}

func (a *audience) pinned() bool { return len(a.names) == 1 }

// pinnedServer returns the MCP server that the audience is pinned to, or nil.
func (a *audience) pinnedServer() *registry.Service {
	if a.pinned() {
		if s := a.hub.Dispatcher.Router().Service(a.names[0]); s != nil && s.Runtime.SpeaksMCP {
			return s
		}
	}
	return nil
}

// includes reports whether a service is among the audience's. Another person's is only when it is asked for by name.
func (a *audience) includes(s *registry.Service) bool {
	if a.names != nil {
		return slices.Contains(a.names, s.Name) && s.MayCall(a.who)
	}
	return s.MayCall(a.who) && (!s.NamedOnly || s.Keyed || s.Target != nil)
}

// intercept stands before the SDK's handlers, which know only the tools.
func (a *audience) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
		defer func() {
			// The SDK runs each handler on a goroutine of its own, where a panic would end the agent.
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the agent failed on this call: %v", cause)
			}
			if err != nil {
				result, err = nil, keepMessage(wireError(err))
			}
		}()
		growStack()
		switch method {
		case "initialize", "server/discover":
			return a.handshake(ctx, func() (mcp.Result, error) { return next(ctx, method, request) })
		case "tools/list":
			if err = a.prepareList(ctx, request); err == nil {
				return a.listTools(func() (mcp.Result, error) { return next(ctx, method, request) })
			}
		case "tools/call":
			call := request.(*mcp.CallToolRequest)
			if !a.prepareCall(ctx, call.Params.Name) && a.pinnedServer() != nil {
				return a.callTool(ctx, call, tool{service: a.names[0], action: call.Params.Name, onServer: true})
			}
		case "prompts/list", "prompts/get", "resources/list", "resources/templates/list", "resources/read", "completion/complete":
			if a.pinnedServer() != nil {
				return a.passOn(ctx, method, request)
			}
		case "logging/setLevel":
			err = &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "the agent passes on no log messages: see `discoverer logs`"}
		}
		if err != nil {
			return nil, err
		}
		return next(ctx, method, request)
	}
}

// growStack gives a new goroutine the stack that a call needs, while there are few frames to move.
// Left to grow at the call's deepest point, it took a tenth of the call's time.
//
//go:noinline
func growStack() {
	var room [12 << 10]byte
	runtime.KeepAlive(&room)
}

// handshake answers initialize or server/discover with what the audience's services can do. A pinned server speaks for itself.
func (a *audience) handshake(ctx context.Context, answer func() (mcp.Result, error)) (mcp.Result, error) {
	if a.pinned() {
		a.hub.Dispatcher.LearnActions(ctx, a.who, a.includes)
	}
	all := everyCapability()
	capabilities, instructions := &mcp.ServerCapabilities{Tools: all.Tools}, ""
	switch s := a.pinnedServer(); {
	case s == nil || !s.MayCall(a.who):
	case s.Offer == nil:
		capabilities = all // it is slow to start, and a client asks only once
	default:
		own := s.Offer.Capabilities
		instructions, capabilities.Completions = s.Offer.Instructions, own.Completions
		if own.Prompts != nil {
			capabilities.Prompts = all.Prompts
		}
		if own.Resources != nil {
			capabilities.Resources = &mcp.ResourceCapabilities{ListChanged: true, Subscribe: own.Resources.Subscribe}
		}
	}
	result, err := answer()
	switch r := result.(type) {
	case *mcp.InitializeResult:
		r.Capabilities, r.Instructions = capabilities, instructions
	case *mcp.DiscoverResult:
		r.Capabilities, r.Instructions = capabilities, instructions
	}
	return result, err
}

// prepareList starts the servers that have never listed their tools. Only a pinned one is waited for to the end.
func (a *audience) prepareList(ctx context.Context, request mcp.Request) error {
	defer a.sync()
	if s := a.pinnedServer(); s == nil || s.Offer != nil {
		a.hub.Dispatcher.LearnActions(ctx, a.who, a.includes)
		return nil
	}
	ctx, open, end, err := a.begin(ctx, request)
	if err != nil {
		return err
	}
	defer end()
	_, err = a.hub.Dispatcher.AwaitServer(ctx, callTo(a.names[0], open.parent))
	return err
}

// prepareCall reports whether there is a tool of that name. If not, it looks again first: its service may be new.
func (a *audience) prepareCall(ctx context.Context, name string) (known bool) {
	if a.hasTool(name) {
		return true
	}
	if a.pinnedServer() == nil {
		a.hub.Dispatcher.LearnActions(ctx, a.who, a.includes)
	}
	return a.hasTool(name)
}
