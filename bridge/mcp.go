package bridge

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"time"

	"paperclip-discoverer/bridge/mcpserver"
	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/internal/dispatch"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/internal/telemetry"
	"paperclip-discoverer/paperclip"
)

const mcpPath = "/mcp"

func (b *Bridge) newHub() *mcpserver.Hub {
	return mcpserver.New(mcpserver.Options{
		Dispatcher: b.Dispatcher,
		Recheck:    b.Gate.Recheck,
		Admit: func(who auth.Principal) (func(), error) {
			return func() { b.limits.release(who) }, b.limits.acquire(who)
		},
		Record: func(c *dispatch.Call, action string, began time.Time, code paperclip.Code) {
			b.telemetry.Record(telemetry.Call{
				Time: began, Origin: c.Principal.Origin, Route: mcpPath, Action: action, Service: cmp.Or(c.Service, c.Pinned), Model: c.Model,
				Status: http.StatusOK, Error: code,
			})
		},
	})
}

// mcp answers MCP over HTTP. Only its tool calls are recorded, and not each request.
func (b *Bridge) mcp(x *exchange) error {
	defer b.Dispatcher.Release(&x.Call)
	if x.Pinned != "" {
		if err := b.Dispatcher.CheckAccess(x.ctx(), &x.Call); err != nil {
			return err
		}
	}
	if err := b.readCall(x); err != nil {
		return err
	}
	if x.r.Method == http.MethodPost {
		// The SDK would answer the first of two messages, and drop the second in silence.
		if err := rawjson.Check(x.Body); err != nil {
			return err
		}
	}
	b.hub.ServeHTTP(mcpWriter{x}, x.r, &x.Call)
	return nil
}

// mcpError is a refusal of a whole request, as MCP clients expect it.
func mcpError(_ *exchange, _ int, e *apierror.Error) []byte {
	return mcpserver.ErrorResponse(nil, e)
}

// ServeMCP serves one MCP client on a stream, with the named services or all. See mcpserver.Hub.ServeStream.
func (b *Bridge) ServeMCP(ctx context.Context, stream net.Conn, who auth.Principal, names []string, resumed bool) {
	b.hub.ServeStream(ctx, stallGuard{stream, b.Dispatcher.MemoryIsShort}, who, names, resumed)
}

// stallGuard closes a connection that takes nothing for writeTimeout while memory is short, since its unread results hold up
// other callers. With memory to spare it waits: a suspended terminal program should find its results when it resumes.
type stallGuard struct {
	net.Conn
	memoryIsShort func() bool
}

func (g stallGuard) Write(message []byte) (written int, _ error) {
	for written < len(message) {
		_ = g.SetWriteDeadline(time.Now().Add(writeTimeout)) // it fails only once the write does too
		n, err := g.Conn.Write(message[written:min(written+writePiece, len(message))])
		written += n
		if err != nil && (!errors.Is(err, os.ErrDeadlineExceeded) || g.memoryIsShort()) {
			_ = g.Close()
			return written, err
		}
	}
	return written, nil
}

// mcpWriter gives the SDK's replies the deadlines of any other. It sends each write at once.
type mcpWriter struct{ x *exchange }

func (w mcpWriter) Header() http.Header { return w.x.w.Header() }

func (w mcpWriter) WriteHeader(status int) {
	if w.x.status == 0 {
		w.x.status = status
		w.Header().Del("Connection") // the SDK's keep-alive is the default, and no business of a handler's
		w.x.w.WriteHeader(status)
	}
}

func (w mcpWriter) Write(part []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if err := w.x.push(part); err != nil {
		return 0, err
	}
	return len(part), nil
}

// FlushError is for http.ResponseController.
func (w mcpWriter) FlushError() error { return nil }
