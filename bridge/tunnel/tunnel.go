// Package tunnel carries many HTTP exchanges over one WebSocket, into an ordinary handler.
// Browsers open six connections to a host at most, and six streams would hang every other call.
// docs/tunnel.md has the wire format; sdk/src/tunnel is the other end.
package tunnel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/paperclip"
)

const (
	// maxExchanges is above the agent's limit on open calls, so that watches fit beside them.
	maxExchanges = 4096
	// pairingTimeout is how long an extension may take to pair.
	pairingTimeout = 30 * time.Second
)

// Server serves tunnels. Set its fields before the first Serve.
type Server struct {
	// Secret is the pairing secret that the extension and the agent prove to each other.
	Secret string
	// Version is the agent's, told to the extension.
	Version string
	// Handle answers one exchange. Its ResponseWriter can flush and has both deadlines.
	Handle func(http.ResponseWriter, *http.Request, auth.Principal)
	// Recheck says whether the caller of an unpaired connection is still admitted.
	Recheck func(auth.Principal) error
	// Stall is how long a client may take nothing from its socket before it is dropped.
	Stall time.Duration

	// buffers hold a message while its frames are handed out. An idle connection keeps none.
	buffers sync.Pool

	mu      sync.Mutex
	pairing Pairing
}

// Serve upgrades a request that the gate has admitted. It returns when the connection and
// all its exchanges have ended, which they do at the latest when the request's context does.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, caller auth.Principal) {
	// The gate has checked the origin.
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered
	}
	socket.SetReadLimit(maxMessage)
	ctx, end := context.WithCancel(r.Context())
	defer end()
	context.AfterFunc(ctx, func() { _ = socket.CloseNow() })

	c := &connection{server: s, socket: socket, upgrade: r, caller: caller, exchanges: map[uint32]*exchange{}}
	if caller.Trust == auth.Unpaired {
		if !c.pair(ctx) {
			return
		}
		c.paired = true
		s.updatePairing(func(p *Pairing) { p.Connected++ })
		defer s.updatePairing(func(p *Pairing) { p.Connected-- })
	}
	if err := c.read(ctx); errors.Is(err, errBadFrame) {
		_ = socket.Close(websocket.StatusProtocolError, err.Error())
	}
	end()
	c.running.Wait()
}

var errBadFrame = errors.New("bad frame")

// connection is one WebSocket and the exchanges that are open on it.
type connection struct {
	server  *Server
	socket  *websocket.Conn
	upgrade *http.Request
	caller  auth.Principal
	paired  bool
	running sync.WaitGroup

	mu        sync.Mutex
	exchanges map[uint32]*exchange
}

// read hands frames to their exchanges. It never waits for a handler, so a slow exchange holds up no other.
func (c *connection) read(ctx context.Context) error {
	for {
		// Serve closes the socket when ctx ends, which is cheaper than a watcher per message.
		format, message, err := c.socket.Reader(context.Background())
		if err != nil {
			return err
		}
		// A text message only keeps the extension's worker alive.
		if format == websocket.MessageText {
			_, err = io.Copy(io.Discard, message)
		} else {
			err = c.readFrames(ctx, message)
		}
		if err != nil {
			return err
		}
	}
}

func (c *connection) readFrames(ctx context.Context, source io.Reader) error {
	buffer, ok := c.server.buffers.Get().(*bytes.Buffer)
	if !ok {
		buffer = new(bytes.Buffer)
	}
	defer c.server.buffers.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(source); err != nil {
		return err
	}
	for message := buffer.Bytes(); len(message) > 0; {
		f, rest, err := cutFrame(message)
		if err == nil {
			err = c.receive(ctx, f)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errBadFrame, err)
		}
		message = rest
	}
	return nil
}

// receive must not keep the payload, whose buffer is used again.
func (c *connection) receive(ctx context.Context, f frame) error {
	c.mu.Lock()
	e, open := c.exchanges[f.id], len(c.exchanges)
	c.mu.Unlock()
	switch {
	case f.kind == kindHead:
		return errors.New("only the server sends a head")
	case f.kind != kindOpen:
		if e != nil { // else it ended while the frame was on its way
			e.receive(f)
		}
	case e != nil:
		return fmt.Errorf("exchange %d is already open", f.id)
	case open >= maxExchanges:
		c.cancel(f.id, paperclip.Errorf(paperclip.Busy, "%d exchanges are open on this connection: wait for some to end", open))
	default:
		c.open(ctx, f)
	}
	return nil
}

func (c *connection) open(ctx context.Context, f frame) {
	request, caller, refusal := c.admit(f.payload)
	if refusal != nil {
		c.cancel(f.id, refusal)
		return
	}
	e := newExchange(ctx, c, f.id, request.ContentLength)
	c.mu.Lock()
	c.exchanges[f.id] = e
	c.mu.Unlock()
	c.running.Go(func() {
		last := e.run(request, caller)
		// Forget the id first: the client may use it again once it has the last frame.
		c.mu.Lock()
		delete(c.exchanges, f.id)
		c.mu.Unlock()
		_ = c.send(last)
	})
}

// recheck refuses a site that the user has taken out of the config since it connected.
func (c *connection) recheck() *paperclip.Error {
	if c.paired {
		return nil
	}
	if err := c.server.Recheck(c.caller); err != nil {
		return paperclip.Errorf(paperclip.Forbidden, "%v", err)
	}
	return nil
}

func (c *connection) cancel(id uint32, why *paperclip.Error) {
	_ = c.send(appendFrame(nil, kindCancel, id, toJSON(why)))
}

// send writes one message. Callers that cannot act on a failure ignore it, as the read loop sees it too.
func (c *connection) send(message []byte) error {
	if len(message) == 0 {
		return nil
	}
	// An exchange's deadline cannot end a write, so a client that reads nothing would hold its calls' slots and memory.
	defer time.AfterFunc(c.server.Stall, func() { _ = c.socket.CloseNow() }).Stop()
	// An exchange's context must not be used: when it ends in mid-write, the library closes the whole socket.
	return c.socket.Write(context.Background(), websocket.MessageBinary, message)
}
