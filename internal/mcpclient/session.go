package mcpclient

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/upstream"
	"paperclip-discoverer/internal/version"
)

const (
	// StatelessVersion is the first revision of MCP with no initialize and no sessions. The ones before it are "older".
	StatelessVersion = "2026-07-28"
	lastOlderVersion = "2025-11-25"

	// discoverTimeout is how long a child gets to answer server/discover. Some older servers ignore a method that they do not know.
	discoverTimeout = 2 * time.Second
	// startTimeout is how long a handshake counts as a start. A child may still finish it later.
	startTimeout = time.Minute
)

// Session is one session with a server. It is safe for concurrent use.
type Session struct {
	pool     *upstream.Pool
	endpoint Endpoint
	// redirected is set once the server has asked for the other form of its path: with a final slash, or without.
	redirected atomic.Bool
	// stdio is nil over HTTP.
	stdio   *Stdio
	secrets Secrets
	// keys are taken out of every reply over HTTP.
	keys  Secrets
	began time.Time
	// changed is called when the session opens or ends, and when its tools change.
	changed func()

	// ctx ends once the session takes no more calls. ready is closed after the handshake, whatever its outcome, and ended after that.
	ctx          context.Context
	close        context.CancelFunc
	ready, ended chan struct{}
	// sdk is set before offer, which is nil until the session is open.
	sdk   *mcp.ClientSession
	offer atomic.Pointer[Offer]

	// relist asks for the tools to be listed again, and listing is held meanwhile.
	relist, listing chan struct{}
	listedAt        atomic.Pointer[time.Time]
	pings           childPings

	mu sync.Mutex
	// calls are the running calls, by progress token.
	calls    map[string]*call
	lastCall uint64
	watchers map[*Watcher]struct{}
	// subscribing is held while a subscription is made or ended at the server.
	subscribing sync.Mutex
}

func newSession(pool *upstream.Pool, endpoint Endpoint, changed func()) *Session {
	s := &Session{
		pool: pool, endpoint: endpoint, secrets: endpoint.secrets(), keys: endpoint.keys().inResults(), began: time.Now(), changed: changed,
		ready: make(chan struct{}), ended: make(chan struct{}), relist: make(chan struct{}, 1), listing: make(chan struct{}, 1),
		calls: map[string]*call{}, watchers: map[*Watcher]struct{}{},
	}
	s.ctx, s.close = context.WithCancel(context.Background())
	if stdio, ok := pool.Transport().(*Stdio); ok {
		s.stdio, s.secrets = stdio, stdio.Secrets
	}
	return s
}

func (s *Session) open() bool { return s.offer.Load() != nil && s.ctx.Err() == nil }

// Stateless reports whether the server speaks StatelessVersion or later. Such a server asks its questions in its results.
func (s *Session) Stateless() bool {
	return s.sdk.InitializeResult().ProtocolVersion >= StatelessVersion
}

// run opens the session, gives the outcome to opened, and keeps the tools current until the session ends.
func (s *Session) run(opened func(error)) {
	defer close(s.ended)
	err := s.start()
	opened(err)
	if err != nil {
		s.close()
	}
	close(s.ready)
	s.changed()
	if s.sdk == nil {
		return
	}
	go func() {
		_ = s.sdk.Wait() // the next check says why
		s.close()
	}()
	for s.ctx.Err() == nil {
		select {
		case <-s.relist:
			_ = s.listTools(s.ctx) // the last list stands
		case <-s.ctx.Done():
			s.changed()
		}
	}
	_ = s.sdk.Close() // it waits for the running calls
}

func (s *Session) start() error {
	ctx := s.ctx
	if s.stdio == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, startTimeout)
		defer cancel()
	}
	err := s.handshake(ctx)
	if err == nil {
		s.sendFirstPing()
		err = s.listTools(ctx)
	}
	if err == nil && s.stdio != nil {
		s.stdio.ifItExits.Store(nil)
	}
	return s.explain(err)
}

// handshake tries server/discover, and then initialize.
func (s *Session) handshake(ctx context.Context) (err error) {
	client := s.newClient()
	if s.stdio == nil {
		s.sdk, err = client.Connect(ctx, s.overHTTP(), nil)
		return err
	}
	first := new(mcp.ClientSessionOptions)
	if s.stdio.InitializeFirst {
		first.ProtocolVersion = lastOlderVersion
	}
	s.stdio.ifItExits.Store(&Quirks{InitializeFirst: true, NoPings: s.stdio.NoPings})
	s.sdk, err = client.Connect(ctx, stdioTransport{s}, first)
	if serverError(err) != nil {
		// A newer server refuses initialize. It gets one when it starts too slowly to answer server/discover in time.
		s.sdk, err = client.Connect(ctx, stdioTransport{s}, nil)
	}
	if err == nil {
		s.stdio.ifItExits.Store(nil)
	}
	return err
}

func (s *Session) newClient() *mcp.Client {
	client := mcp.NewClient(&mcp.Implementation{Name: "discoverer", Version: version.Version}, &mcp.ClientOptions{
		// No roots and no sampling: the server is shared, so neither could belong to any one caller.
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},

		ElicitationHandler:          s.ask,
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { s.progress(r.Params) },
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { s.requestRelist() },
		PromptListChangedHandler:    func(_ context.Context, _ *mcp.PromptListChangedRequest) { s.notifyWatchers(Change{Prompts: true}) },
		ResourceListChangedHandler:  func(_ context.Context, _ *mcp.ResourceListChangedRequest) { s.notifyWatchers(Change{Resources: true}) },
		ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) {
			s.notifyWatchers(Change{URI: r.Params.URI})
		},
	})
	client.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "server/discover" && s.stdio != nil {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, discoverTimeout)
				defer cancel()
			}
			result, err := next(ctx, method, request)
			switch e, ok := errors.AsType[*jsonrpc.Error](err); {
			case ok && e.Code == mcp.CodeHeaderMismatch:
				// At this code the SDK would send the call again.
				s.requestRelist()
				err = &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: e.Message}
			case ok && e.Code == maskedClosingCode:
				err = &jsonrpc.Error{Code: closingCode, Message: e.Message, Data: e.Data}
			}
			return result, err
		}
	})
	return client
}

// explain turns the error of a handshake or a ping into a RefusalError, unless the server gave no answer.
func (s *Session) explain(err error) error {
	if failed, ok := errors.AsType[*transportError](err); ok {
		return failed.cause
	}
	if refusal, ok := errors.AsType[*RefusalError](err); ok {
		return refusal
	}
	switch {
	case err == nil, errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, io.EOF), errors.Is(err, mcp.ErrConnectionClosed), errors.Is(err, context.Canceled):
		return io.EOF
	}
	return &RefusalError{Reason: "fails the MCP handshake (" + apierror.Clip(s.secrets.Redact(err.Error()), 300) + ")"}
}
