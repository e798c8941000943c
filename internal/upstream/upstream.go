// Package upstream dials and pools connections to one service, and knows whether a request was written.
// It never sends a request twice and follows no redirect.
package upstream

import (
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"paperclip-discoverer/internal/loopback"
)

const (
	// maxIdle is far below any server's keep-alive timeout, so that we never write to a connection that the server is closing.
	maxIdle     = 450 * time.Millisecond
	dialTimeout = 10 * time.Second
	maxHeader   = 256 << 10
)

// NotDeliveredError means that the service cannot have read a byte of the request.
// After any other error the request may have run.
type NotDeliveredError struct{ Err error }

func (e *NotDeliveredError) Error() string { return e.Err.Error() }
func (e *NotDeliveredError) Unwrap() error { return e.Err }

// Undelivered reports whether err proves that a request is safe to send again.
func Undelivered(err error) bool {
	_, ok := errors.AsType[*NotDeliveredError](err)
	return ok
}

// ErrNotHTTP means that the service answered, but not in HTTP that we can read.
var ErrNotHTTP = errors.New("the reply is not HTTP")

// Request is one request to a service.
type Request struct {
	Method string
	// Path is escaped, may have a query, and follows the service's base path.
	Path   string
	Header Header
	Body   []byte
	// Close asks for a connection that is not kept afterwards.
	// An idle one would block every other client of a single-threaded server.
	Close bool
	// Secret is the key that the request carries, if any. Wherever the reply repeats it, it is masked.
	Secret string
}

// InvalidRequestError means that HTTP cannot carry a request. Nothing was sent, and the service is not at fault.
type InvalidRequestError struct {
	// Part is a header's name, or "URL".
	Part string
}

func (e *InvalidRequestError) Error() string {
	return fmt.Sprintf("%q has a character that HTTP does not allow", e.Part)
}

func (r *Request) validate() error {
	if strings.ContainsFunc(r.Path, func(c rune) bool { return c <= ' ' || c == 0x7f }) {
		return &InvalidRequestError{"URL"}
	}
	for _, f := range r.Header {
		if !httpguts.ValidHeaderFieldName(f.Name) || !httpguts.ValidHeaderFieldValue(f.Value) {
			return &InvalidRequestError{f.Name}
		}
	}
	return nil
}

// harmless reports whether r is a GET with no key.
func (r *Request) harmless() bool {
	return r.Method == http.MethodGet && !slices.ContainsFunc(r.Header, func(f Field) bool { return f.Name == "Authorization" || f.Name == "X-Api-Key" })
}

// Header is a request's few header fields, in order. A map would be the costliest part of a small request.
type Header []Field

// Field is one line of a Header.
type Field struct{ Name, Value string }

// Set replaces the field of that exact name, or adds it.
func (h *Header) Set(name, value string) {
	*h = append(slices.DeleteFunc(*h, func(f Field) bool { return f.Name == name }), Field{name, value})
}

// Transport carries requests to one service.
type Transport interface {
	// Do sends r at most once. It returns a NotDeliveredError when, and only when, the service cannot have read any of r.
	Do(ctx context.Context, r *Request) (*http.Response, error)
	// Close drops the idle connections.
	Close()
}

// Pool sends requests to one service. It is safe for concurrent use.
type Pool struct {
	transport Transport
	dialing   *dialCount
	// versioned is set when the base stands in place of /v1.
	versioned  bool
	attachment attachment
}

// New returns a pool for the service at base. For plain HTTP on this machine, confirm (when not nil)
// runs after each new connection and before any write; its error leaves the request undelivered.
// It is told whether the request would be harmless if it reached another program.
// A base whose path ends in a slash, such as /v4/, has its own version: it takes the place of /v1/ in a request's path.
func New(base *url.URL, confirm func(harmless bool) error) *Pool {
	own, versioned := IsOwnHost(base.Hostname()), strings.HasSuffix(base.Path, "/")
	if base.Scheme == "http" && (own || confirm != nil) {
		t := newLocal(base, confirm)
		return &Pool{transport: t, dialing: &t.dialing, versioned: versioned}
	}
	t := newRemote(base, own)
	return &Pool{transport: t, dialing: &t.dialing, versioned: versioned}
}

// Over returns a pool that sends its requests through t.
func Over(t Transport) *Pool { return &Pool{transport: t, dialing: new(dialCount)} }

// Do sends r once. The caller must close the reply's body, which is already decompressed.
// Ending ctx closes the connection, also while the body is being read.
func (p *Pool) Do(ctx context.Context, r *Request) (*http.Response, error) {
	if p.versioned && strings.HasPrefix(r.Path, "/v1/") {
		rebased := *r
		rebased.Path = strings.TrimPrefix(r.Path, "/v1")
		r = &rebased
	}
	if err := r.validate(); err != nil {
		return nil, err
	}
	reply, err := p.transport.Do(ctx, r)
	if err != nil {
		return nil, err
	}
	if encoding := reply.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		reply.Body, reply.ContentLength = inflate(encoding, reply.Body), -1
		reply.Header.Del("Content-Encoding")
		reply.Header.Del("Content-Length")
	}
	if r.Secret != "" {
		Redact(reply, r.Secret)
	}
	return reply, nil
}

// Dialing returns how many requests are still waiting for a connection. It leaves out those with Close, which are probes.
func (p *Pool) Dialing() int { return int(p.dialing.Load()) }

// dialCount counts the requests that wait for a connection.
type dialCount struct{ atomic.Int32 }

func (d *dialCount) begin(r *Request) (end func()) {
	if r.Close {
		return func() {}
	}
	d.Add(1)
	return sync.OnceFunc(func() { d.Add(-1) })
}

// Close drops the idle connections. Running requests finish.
func (p *Pool) Close() {
	p.attachment.close()
	p.transport.Close()
}

// IsOwnHost reports whether host is a loopback name, or an address that this machine has now.
func IsOwnHost(host string) bool {
	addr, err := netip.ParseAddr(host)
	if loopback.IsHost(host) || addr.IsUnspecified() {
		return true
	}
	if err != nil {
		return false
	}
	own, _ := net.InterfaceAddrs() // with no list, no address is known to be ours
	for _, a := range own {
		if network, ok := a.(*net.IPNet); ok && network.IP.Equal(addr.AsSlice()) {
			return true
		}
	}
	return false
}

// inflated decompresses a body. It opens the decoder at the first read, which may block.
type inflated struct {
	io.Closer
	open func() (io.Reader, error)
}

func inflate(encoding string, body io.ReadCloser) io.ReadCloser {
	return inflated{body, sync.OnceValues(func() (io.Reader, error) {
		switch strings.ToLower(encoding) {
		case "gzip", "x-gzip":
			return gzip.NewReader(body)
		case "deflate":
			return zlib.NewReader(body)
		}
		return nil, fmt.Errorf("%w: it is encoded as %q, which we did not ask for", ErrNotHTTP, encoding)
	})}
}

func (b inflated) Read(p []byte) (int, error) {
	decoder, err := b.open()
	if err != nil {
		return 0, err
	}
	return decoder.Read(p)
}
