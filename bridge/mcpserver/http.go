package mcpserver

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dispatch"
	"paperclip-discoverer/internal/mcpclient"
)

// ServeHTTP answers a request to /mcp, or to /s/NAME/mcp when c is pinned. c has the request's body.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request, c *dispatch.Call) {
	var names []string
	if c.Pinned != "" {
		names = []string{c.Pinned}
	}
	a, leave := h.join(c.Principal, names)
	defer leave()
	a.sync()

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	method := gjson.GetBytes(c.Body, "method").Str
	endless := r.Method == http.MethodGet || method == "subscriptions/listen"
	if endless {
		// Such a stream has no end of its own, and would hold up the agent's stop.
		defer context.AfterFunc(a.ctx, cancel)()
	}
	open := &openRequest{ctx: ctx, parent: c.Derive(), batch: method == ""}
	defer h.track(open, r.Header)()
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(a.takeArguments(open, c.Body)))
	if !endless {
		reply := &replyWriter{ResponseWriter: w, request: open, streaming: open.batch, answered: map[string]bool{}}
		defer reply.failUnanswered(c.Body)
		w = reply
	}

	switch id := r.Header.Get(mcpclient.SessionHeader); {
	case strings.HasPrefix(id, h.runID):
		defer a.useSession(id)()
		a.stateful.ServeHTTP(w, r)
	case method == "initialize" && r.Header.Get("Mcp-Protocol-Version") < mcpclient.StatelessVersion:
		r.Header.Del(mcpclient.SessionHeader)
		a.stateful.ServeHTTP(w, r)
	case id != "" && r.Method == http.MethodGet:
		a.resumeStream(w, r, id)
	default:
		// This includes the sessions of an earlier run of the agent, whose calls so go on working.
		a.stateless.ServeHTTP(w, r)
	}
}

// resumeStream serves the notifications of a session from an earlier run of the agent. Its client would give up at a refusal.
func (a *audience) resumeStream(w http.ResponseWriter, r *http.Request, id string) {
	transport := &mcp.StreamableServerTransport{SessionID: id}
	session, err := a.server.Connect(r.Context(), transport, &mcp.ServerSessionOptions{State: &mcp.ServerSessionState{
		InitializeParams: new(mcp.InitializeParams), InitializedParams: new(mcp.InitializedParams),
	}})
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer func() { _ = session.Close() }()
	defer time.AfterFunc(resumeDelay, a.announceTools).Stop()
	transport.ServeHTTP(w, r)
}

// useSession keeps a session from being dropped as idle, until release is called.
func (a *audience) useSession(id string) (release func()) {
	_, release = a.sessions.use(id, func() (struct{}, func()) {
		return struct{}{}, func() {
			for session := range a.server.Sessions() {
				if session.ID() == id {
					_ = session.Close()
				}
			}
		}
	})
	return release
}
