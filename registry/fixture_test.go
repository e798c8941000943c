package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/statefile"
	"paperclip-discoverer/internal/upstream"
	"paperclip-discoverer/paperclip"
)

// machine runs a registry on a fake clock. Its servers speak real HTTP over in-memory pipes.
type machine struct {
	*Registry
	t     *testing.T
	stop  func()
	state *statefile.File

	mu      sync.Mutex
	servers []*server
	lastID  uint64
}

// server is one process with one socket.
type server struct {
	listener *discovery.Listener
	http     *http.Server
	conns    chan net.Conn
	closed   chan struct{}

	mu       sync.Mutex
	handler  http.Handler
	requests []string
}

func (s *server) Addr() net.Addr { return net.TCPAddrFromAddrPort(s.listener.Addr) }

func (s *server) Close() error {
	close(s.closed)
	return nil
}

func (s *server) Accept() (net.Conn, error) {
	select {
	case conn := <-s.conns:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	handler := s.handler
	s.requests = append(s.requests, r.Method+" "+r.URL.Path)
	s.mu.Unlock()
	handler.ServeHTTP(w, r)
}

func (s *server) setHandler(handler http.Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler = handler
}

// count returns how many requests began with prefix, such as "POST" or "GET /health".
func (s *server) count(prefix string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, request := range s.requests {
		if strings.HasPrefix(request, prefix) {
			n++
		}
	}
	return n
}

// ID and Open make a server a discovery.Link.
func (s *server) ID() string { return fmt.Sprint(s.listener.ID) }

func (s *server) Open() *upstream.Pool {
	return upstream.Over(pipes{&http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		select {
		case s.conns <- far:
			return near, nil
		case <-s.closed:
			return nil, syscall.ECONNREFUSED
		}
	}}})
}

// pipes is the transport to one server.
type pipes struct{ *http.Transport }

func (p pipes) Close() { p.CloseIdleConnections() }

func (p pipes) Do(ctx context.Context, r *upstream.Request) (*http.Response, error) {
	request, _ := http.NewRequestWithContext(ctx, r.Method, "http://service"+r.Path, bytes.NewReader(r.Body))
	for _, f := range r.Header {
		request.Header.Set(f.Name, f.Value)
	}
	request.Close = true
	reply, err := p.RoundTrip(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		err = &upstream.NotDeliveredError{Err: err}
	}
	return reply, err
}

func onMachine(t *testing.T, test func(m *machine)) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{t: t, state: statefile.Open("", nil)}
		m.startAgent()
		defer func() {
			m.stop()
			for _, s := range slices.Clone(m.servers) {
				m.exit(s)
			}
		}()
		test(m)
	})
}

var scanRules = discovery.Rules{Ports: []int{3001, 3002, 3003, 3004, 3005, 3006, 3007, 3008, 3009, 3010}}

func (m *machine) startAgent() {
	m.Registry = New(m, m.state, slog.New(slog.DiscardHandler))
	m.table.connect = func(c discovery.Candidate) (*upstream.Pool, func()) {
		m.mu.Lock()
		defer m.mu.Unlock()
		link := c.Link()
		if link == nil {
			link = &server{closed: closedChannel()}
		}
		if i := slices.IndexFunc(m.servers, func(s *server) bool { return s.listener == c.Listener() }); i >= 0 {
			link = m.servers[i]
		}
		pool := link.Open()
		return pool, pool.Close
	}
	m.Configure(Settings{Scan: scanRules})
	ctx, cancel := context.WithCancel(m.t.Context())
	r := m.Registry
	go func() { _ = r.Run(ctx) }()
	m.stop = func() {
		cancel()
		<-r.ended
	}
}

func closedChannel() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}

func (m *machine) Scan() (listeners []*discovery.Listener, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.servers {
		listeners = append(listeners, s.listener)
	}
	slices.SortFunc(listeners, func(a, b *discovery.Listener) int { return a.Port() - b.Port() })
	return listeners, nil
}

func (*machine) Confirm(netip.AddrPort, []*discovery.Listener, bool) error { return nil }
func (*machine) OnExit(*discovery.Listener, func()) func()                 { return func() {} }

// start runs a command line, which may begin with variables, in a folder, and has it listen on a port.
func (m *machine) start(port int, dir, line string, handler http.Handler) *server {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastID++
	words := strings.Fields(line)
	program := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	env, args := append([]string{"HOME=/home"}, words[:program]...), words[program:]
	s := &server{handler: handler, conns: make(chan net.Conn), closed: make(chan struct{}), listener: &discovery.Listener{
		Addr: netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), uint16(port)), ID: m.lastID, UID: os.Geteuid(),
		Owner:       &discovery.Process{PID: 1<<30 + int(m.lastID), Name: args[0], Exe: "/bin/" + args[0], Args: args, Dir: dir},
		Fingerprint: discovery.NewFingerprint(env, port),
	}}
	s.http = &http.Server{Handler: s}
	go func() { _ = s.http.Serve(s) }()
	m.servers = append(m.servers, s)
	return s
}

func (m *machine) exit(s *server) {
	m.mu.Lock()
	m.servers = slices.DeleteFunc(m.servers, func(o *server) bool { return o == s })
	m.mu.Unlock()
	_ = s.http.Close()
}

// expect scans, lets the probes finish, and compares the list, written as "NAME:PORT=STATUS ...".
func (m *machine) expect(want string) {
	m.t.Helper()
	m.RefreshIfStale(m.t.Context())
	m.expectAsIs(want)
}

// expectAsIs is expect with no scan or probe on its account.
func (m *machine) expectAsIs(want string) {
	m.t.Helper()
	synctest.Wait()
	var rows []string
	for _, s := range m.Snapshot().Services {
		rows = append(rows, fmt.Sprintf("%s:%d=%s", s.Name, s.Port, s.Status))
	}
	if got := strings.Join(rows, " "); got != want {
		m.t.Fatalf("services = %q, want %q", got, want)
	}
}

// describing answers paperclip.describe with a description, and any GET with 404.
func describing(name string, actions ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		var call struct{ ID string }
		_ = json.NewDecoder(r.Body).Decode(&call)
		_ = json.NewEncoder(w).Encode(map[string]any{"id": call.ID, "status": "success", "error": nil, "data": map[string]any{
			"protocol": paperclip.Protocol, "name": name, "actions": actions,
		}})
	}
}

// answering gives every request the same reply.
func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// frozen answers nothing until thaw is closed, and then as next does.
func frozen(thaw <-chan struct{}, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-thaw:
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}
