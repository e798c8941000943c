package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"paperclip-discoverer/internal/graceful"
	"paperclip-discoverer/internal/runtimes"
)

const (
	// maxConnections keeps strangers from using up the agent's descriptors.
	maxConnections = 256
	// unpairedTimeout is how long a connection may stay open before it has shown a pairing.
	unpairedTimeout = 10 * time.Second
	// disconnectDelay is how long an unpaired machine's connection stays open, for it to learn why its calls ended.
	disconnectDelay = 2 * time.Second
)

// port is the inviting side. Its fields are guarded by Peers.mu.
type port struct {
	invitations []invitation
	server      *http.Server
	// listener is nil while the port is closed, and err is why it could not be opened.
	listener net.Listener
	err      error
	// ended is set once Run has returned.
	ended   bool
	callers map[net.Conn]*caller
}

// caller is one connection to the port.
type caller struct {
	// machine is zero until a request has shown a pairing.
	machine Fingerprint
	// cancel ends its requests, and closer closes it.
	cancel context.CancelFunc
	closer *time.Timer
}

type callerKey struct{}

func (t *port) dropExpired() {
	t.invitations = slices.DeleteFunc(t.invitations, func(i invitation) bool { return !time.Now().Before(i.expires) })
}

// untilNextExpiry returns the time until an invitation expires, or longest if that is less.
func (t *port) untilNextExpiry(longest time.Duration) time.Duration {
	for _, i := range t.invitations {
		longest = min(longest, time.Until(i.expires))
	}
	return longest
}

// syncPort has the port open while there is an invited machine or an open invitation, and only then. It needs p.mu.
func (p *Peers) syncPort() error {
	t := &p.port
	t.dropExpired()
	needed := len(t.invitations) > 0 || slices.ContainsFunc(p.stored.Pairings, func(m pairing) bool { return m.Invited })
	t.err = nil
	needed = needed && p.API != nil && !t.ended
	switch {
	case needed && t.listener == nil:
		t.err = p.openPort()
	case !needed && t.listener != nil:
		t.listener.Close()
		t.listener = nil
	}
	return t.err
}

func (p *Peers) openPort() error {
	t := &p.port
	if t.server == nil {
		config, err := p.stored.Identity.tlsConfig(p.verifyCaller)
		if err != nil {
			return err
		}
		t.server, t.callers = p.NewServer(http.HandlerFunc(p.serve)), map[net.Conn]*caller{}
		t.server.TLSConfig, t.server.Protocols, t.server.HTTP2 = config, onlyHTTP2(), http2Config()
		t.server.HTTP2.SendPingTimeout += time.Second // so that an idle link has the other end's pings alone
		t.server.ConnContext, t.server.ConnState = p.addCaller, p.removeCaller
		t.server.ErrorLog = log.New(io.Discard, "", 0) // or any stranger could fill the log with failed handshakes
	}
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(Port))
	if err != nil {
		return fmt.Errorf("open port %d for other machines: %w", Port, errors.Unwrap(err))
	}
	t.listener = netutil.LimitListener(listener, maxConnections)
	go func(l net.Listener) { _ = t.server.ServeTLS(l, "", "") }(t.listener) // it ends when the listener is closed
	return nil
}

// closePort closes the port for good.
func (p *Peers) closePort() {
	p.mu.Lock()
	p.port.ended = true
	_ = p.syncPort() // closing does not fail
	server := p.port.server
	p.mu.Unlock()
	if server != nil {
		graceful.Close(server, server.Shutdown)
	}
}

// verifyCaller ends the handshake of all but invited machines. While an invitation is open, a stranger may go on to show its secret.
func (p *Peers) verifyCaller(f Fingerprint) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.port.dropExpired()
	if machine := p.stored.find(f); len(p.port.invitations) == 0 && (machine == nil || !machine.Invited) {
		return errors.New("the certificate is a stranger's")
	}
	return nil
}

func (p *Peers) addCaller(ctx context.Context, conn net.Conn) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	c := &caller{cancel: cancel, closer: time.AfterFunc(unpairedTimeout, func() { conn.Close() })}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.port.callers[conn] = c
	return context.WithValue(ctx, callerKey{}, c)
}

func (p *Peers) removeCaller(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.port.callers[conn]
	c.cancel()
	c.closer.Stop()
	delete(p.port.callers, conn)
}

// serve checks the pairing again at each request, since a connection outlives an unpairing.
func (p *Peers) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost && r.URL.Path == joinPath {
		p.serveJoin(w, r)
		return
	}
	name, status := p.admit(r)
	if status != http.StatusOK {
		w.WriteHeader(status)
		return
	}
	if r.Method == http.MethodGet && r.URL.Path == runtimes.SharedPath {
		tellWhereabouts(w.Header())
	}
	p.API(w, r, name)
}

// admit returns the name of the invited machine that makes a request of the API, or else the status that is the whole answer.
func (p *Peers) admit(r *http.Request) (name string, status int) {
	f := fingerprintOf(r.TLS)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch machine := p.stored.find(f); {
	case machine == nil:
		return "", http.StatusGone
	case !machine.Invited:
		return "", http.StatusForbidden
	case r.Method == http.MethodPost && r.URL.Path == unpairPath:
		if err := p.unpairedBy(f); err != nil {
			return "", http.StatusInternalServerError
		}
		return "", http.StatusNoContent
	default:
		if c := r.Context().Value(callerKey{}).(*caller); c.machine != f {
			c.machine = f
			c.closer.Stop()
		}
		return machine.Name, http.StatusOK
	}
}

// disconnect ends a machine's requests now, and its connections soon.
func (t *port) disconnect(f Fingerprint) {
	for _, c := range t.callers {
		if c.machine == f {
			c.cancel()
			c.closer.Reset(disconnectDelay)
		}
	}
}

func (t *port) describe(f Fingerprint) *Connection {
	for conn, c := range t.callers {
		if c.machine == f {
			host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
			return &Connection{Connected: true, Address: host}
		}
	}
	if t.err != nil {
		return &Connection{Problem: "cannot " + t.err.Error()}
	}
	return &Connection{}
}
