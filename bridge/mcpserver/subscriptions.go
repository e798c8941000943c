package mcpserver

import (
	"context"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/mcpclient"
)

// subscriptions ties a pinned audience to its server's news, through that server's restarts.
type subscriptions struct {
	mu      sync.Mutex
	session *mcpclient.Session
	watcher *mcpclient.Watcher
	// subscribers holds the clients of each resource. A newer client may be there more than once.
	subscribers map[string][]*mcp.ServerSession
}

// watch follows the given session, which may be nil, in place of the last.
func (a *audience) watch(session *mcpclient.Session) {
	s := &a.subscriptions
	s.mu.Lock()
	defer s.mu.Unlock()
	if session == s.session {
		return
	}
	if s.watcher != nil {
		go s.watcher.Close()
	}
	s.session, s.watcher = session, nil
	if session == nil {
		return
	}
	s.watcher = session.Watch(func(change mcpclient.Change) { go a.announce(change) })
	for uri := range s.subscribers {
		_ = s.watcher.Subscribe(uri, true) // the resource may be gone
	}
}

// announce passes a server's news on. The SDK tells of a changed list only after a change of its own, hence the placeholders.
func (a *audience) announce(change mcpclient.Change) {
	const placeholder = "discoverer:changed"
	switch {
	case change.Prompts:
		a.server.AddPrompt(&mcp.Prompt{Name: placeholder}, nil)
		a.server.RemovePrompts(placeholder)
	case change.Resources:
		a.server.AddResource(&mcp.Resource{URI: placeholder}, nil)
		a.server.RemoveResources(placeholder)
	default:
		_ = a.server.ResourceUpdated(a.ctx, &mcp.ResourceUpdatedNotificationParams{URI: change.URI}) // it never fails
	}
}

func (a *audience) subscribe(ctx context.Context, request *mcp.SubscribeRequest) error {
	if a.pinnedServer() == nil {
		return apierror.Invalid("uri", "there are no resources here").WithRemedy("connect to one MCP server, at /s/NAME/mcp")
	}
	ctx, open, end, err := a.begin(ctx, request)
	if err != nil {
		return err
	}
	defer end()
	server, err := a.hub.Dispatcher.AwaitServer(ctx, callTo(a.names[0], open.parent))
	if err != nil {
		return err
	}
	a.watch(server.Session())

	s, uri := &a.subscriptions, request.Params.URI
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watcher != nil {
		if err := s.watcher.Subscribe(uri, true); err != nil {
			return err
		}
	}
	if s.subscribers == nil {
		s.subscribers = map[string][]*mcp.ServerSession{}
	}
	if request.ProtocolVersion() < mcpclient.StatelessVersion {
		if slices.Contains(s.subscribers[uri], request.Session) {
			return nil
		}
		go func() {
			_ = request.Session.Wait() // the SDK tells of no subscriptions that end with their session
			s.remove(uri, request.Session)
		}()
	}
	s.subscribers[uri] = append(s.subscribers[uri], request.Session)
	return nil
}

func (a *audience) unsubscribe(_ context.Context, request *mcp.UnsubscribeRequest) error {
	a.subscriptions.remove(request.Params.URI, request.Session)
	return nil
}

func (s *subscriptions) remove(uri string, client *mcp.ServerSession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.subscribers[uri], client)
	if i < 0 {
		return
	}
	s.subscribers[uri] = slices.Delete(s.subscribers[uri], i, i+1)
	if len(s.subscribers[uri]) > 0 {
		return
	}
	delete(s.subscribers, uri)
	if s.watcher != nil {
		_ = s.watcher.Subscribe(uri, false) // at worst its updates come, and go to nobody
	}
}
