// Package mcpserver serves the agent's services over MCP, on the official SDK and in both eras of the protocol.
//
// Callers with the same rights who ask for the same services form an audience, and share one of the SDK's servers.
// So a session's id is of no use to a caller with other rights. Every call goes through the dispatcher, which has the guard.
package mcpserver

import (
	"context"
	"crypto/rand"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/internal/dispatch"
	"paperclip-discoverer/paperclip"
)

// maxIdleAudiences and maxIdleSessions bound what is kept for clients that have no request open. Many leave without a word.
const (
	maxIdleAudiences = 64
	maxIdleSessions  = 256
)

// resumeDelay is how long a client from an earlier run of the agent gets to listen again, before it is told to list the tools anew.
const resumeDelay = 300 * time.Millisecond

// Options are a hub's fixed parts.
type Options struct {
	Dispatcher *dispatch.Dispatcher
	// Recheck says whether a caller that was admitted earlier still is.
	Recheck func(auth.Principal) error
	// Admit counts a call that came on a stream against the limits, until release is called.
	Admit func(auth.Principal) (release func(), err error)
	// Record notes a finished tool call. code is empty unless it failed.
	Record func(c *dispatch.Call, action string, began time.Time, code paperclip.Code)
}

// Hub holds the audiences. It is safe for concurrent use.
type Hub struct {
	Options
	// runID starts the id of every session of this run of the agent.
	runID string
	// requests holds each openRequest, by number.
	requests    sync.Map
	lastRequest atomic.Uint64
	audiences   idleSet[*audience]
}

// New returns a hub.
func New(options Options) *Hub {
	return &Hub{Options: options, runID: rand.Text()[:8], audiences: idleSet[*audience]{most: maxIdleAudiences}}
}

// join returns the audience of a caller who asks for the named services, or for all. Call leave when done with it.
func (h *Hub) join(who auth.Principal, names []string) (_ *audience, leave func()) {
	key := strings.Join(names, "/") + " " + who.Rights()
	return h.audiences.use(key, func() (*audience, func()) {
		a := newAudience(h, who, names)
		return a, a.close
	})
}

// ServeStream serves one client until it or ctx ends. It reads each message as a Frame, and writes each as a line.
// resumed says that the client was connected to an earlier run of the agent, whose tools it may still hold.
func (h *Hub) ServeStream(ctx context.Context, stream io.ReadWriteCloser, who auth.Principal, names []string, resumed bool) {
	a, leave := h.join(who, names)
	defer leave()
	defer stream.Close()
	a.sync()
	stop := context.AfterFunc(ctx, func() { _ = stream.Close() })
	defer stop()
	conn := newStreamConn(a, stream)
	defer conn.releaseAll()
	session, err := a.server.Connect(ctx, conn, nil)
	if err != nil {
		return
	}
	if resumed {
		defer time.AfterFunc(resumeDelay, a.announceTools).Stop()
	}
	_ = session.Wait() // however it ended, the client is gone
}
