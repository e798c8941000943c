package testbed

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

const (
	// Bridge is the device that joins a test's hosts. Everything that passes between them shows on it.
	Bridge = "br0"
	subnet = "10.77.0."
)

// Host adds a host to the test: a Machine with a network namespace, a host name and folders of its own.
// Its commands run there, and its requests start there. The hosts and the test's first Machine, which then has
// the Addr 10.77.0.1, are on one bridge with no route beyond it. Call it on the first Machine.
func (m *Machine) Host(name string) *Machine {
	m.T.Helper()
	if m.hosts == 0 {
		m.Addr = subnet + "1"
		m.IP("link", "add", Bridge, "address", "02:00:00:00:00:01", "type", "bridge")
		m.IP("address", "add", m.Addr+"/24", "dev", Bridge)
		m.IP("link", "set", Bridge, "up")
	}
	m.hosts++
	number := strconv.Itoa(m.hosts + 1)
	holder := m.Start(m.Command("unshare", "--net", "--uts", "sh", "-c", `hostname "$0" && echo ready && exec sleep infinity`, name))
	holder.Await("ready")

	h := &Machine{T: m.T, Dir: filepath.Join(m.Dir, "host"+number), Addr: subnet + number, first: m, holder: holder.Pid, port: "veth" + number}
	h.Home = filepath.Join(h.Dir, "home")
	m.Must(os.Mkdir(h.Dir, 0o755))
	m.Must(os.Mkdir(h.Home, 0o700))
	m.IP("link", "add", h.port, "type", "veth", "peer", "name", "eth0", "netns", strconv.Itoa(h.holder))
	m.IP("link", "set", h.port, "master", Bridge, "up")
	h.IP("link", "set", "lo", "up")
	h.IP("address", "add", h.Addr+"/24", "dev", "eth0")
	h.IP("link", "set", "eth0", "up")
	return h
}

// Cut takes a host off the bridge. Its packets are then lost, and neither end is told.
func (m *Machine) Cut() {
	// Without the filter, the first Machine would still take packets from the port that left its bridge.
	m.Must(os.WriteFile("/proc/sys/net/ipv4/conf/"+m.port+"/rp_filter", []byte("1"), 0))
	m.first.IP("link", "set", m.port, "nomaster")
}

// Reconnect undoes Cut.
func (m *Machine) Reconnect() { m.first.IP("link", "set", m.port, "master", Bridge) }

// Capture records every packet that the first Machine sends or gets on the bridge. The function returns those so far.
func (m *Machine) Capture() (packets func() []byte) {
	m.T.Helper()
	socket, err := openCapture(Bridge)
	m.Must(err)
	m.T.Cleanup(func() { _ = socket.Close() })
	var mu sync.Mutex
	var all []byte
	go func() {
		for packet := make([]byte, 1<<17); ; {
			n, err := socket.Read(packet)
			if err != nil {
				return
			}
			mu.Lock()
			all = append(all, packet[:n]...)
			mu.Unlock()
		}
	}()
	return func() []byte {
		mu.Lock()
		defer mu.Unlock()
		return all
	}
}

// IP runs the ip program, which must succeed.
func (m *Machine) IP(args ...string) {
	m.T.Helper()
	if r := m.Exec(m.Command(append([]string{Need(m.T, "ip")}, args...)...)); r.Code != 0 {
		m.T.Fatalf("ip %v: %s", args, r.Stderr)
	}
}

// Listen opens a TCP port on the machine, for a server in the test's own process.
func (m *Machine) Listen(address string) (l net.Listener) {
	m.T.Helper()
	m.Must(m.onHost(func() (err error) {
		l, err = net.Listen("tcp", address)
		return err
	}))
	m.T.Cleanup(func() { l.Close() })
	return l
}

// Dial connects from the machine to an address, which on an added host must be numeric. It fits http.Transport.DialContext.
func (m *Machine) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = m.onHost(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Client returns an HTTP client whose requests start on the machine.
func (m *Machine) Client() *http.Client {
	if m.holder == 0 {
		return http.DefaultClient
	}
	return &http.Client{Transport: &http.Transport{DialContext: m.Dial, DisableKeepAlives: true}}
}

// onHost runs f so that the sockets which it opens belong to the machine.
func (m *Machine) onHost(f func() error) error {
	if m.holder == 0 {
		return f()
	}
	return inNetworkOf(m.holder, f)
}
