package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"paperclip-discoverer/internal/testbed"
)

func TestACallMovesOnceACutLinkHasMissedAPing(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		gpu := m.Host("gpu")
		far, _ := withModels(gpu, nil, "", "m")
		withModels(m, nil, "aliases:\n  either: [gpu.srv/m, srv/m]\n", "m")
		pair(m, gpu)
		m.Await("gpu.srv", "healthy")
		chat := func() string { return answeredBy(m.Post("/v1/chat/completions", chatOf("either"))) }
		m.Equal("who answers on a sound link", chat(), "gpu.srv m")
		gpu.Cut()
		time.Sleep(6 * time.Second) // a ping is overdue, and the connection is still open
		m.Equal("who answers after the cut", chat(), "srv m")
		gpu.Reconnect()
		m.Await("gpu.srv", "healthy")
		m.Equal("the calls that the far server got", len(far.calls()), 1)
	})
}

func TestAPeerIsFoundAtItsNewAddress(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		// This file stands in for a router's DNS. The mount is the test's own.
		hosts := m.Write("hosts", "127.0.0.1 localhost\n")
		m.Equal("the exit status of mount", m.Exec(m.Command("mount", "--bind", hosts, "/etc/hosts")).Code, 0)
		gpu := m.Host("gpu")
		_, far := withModels(gpu, nil, "", "m")
		near := m.Serve()
		pair(m, gpu)
		connectedAt := func(address string) {
			m.T.Helper()
			m.Until("the link is up at "+address, func() bool {
				return strings.Contains(strings.Join(strings.Fields(pairings(m)), ""), fmt.Sprintf(`"connected":true,"address":%q`, address))
			})
			m.Equal("who answers", answeredBy(m.Post("/v1/chat/completions", chatOf("m"))), "gpu.srv m")
		}
		connectedAt(gpu.Addr)

		// It gains an address, which the next connection tells of, and then loses the one in the code.
		gpu.IP("address", "add", "10.77.0.50/32", "dev", "eth0")
		far.Stop()
		gpu.Serve()
		m.Until("the address is stored", func() bool { return strings.Contains(m.Read(filepath.Join(m.Home, "peers.json")), "10.77.0.50") })
		moveTo := func(address string) {
			near.Stop()
			gpu.IP("address", "flush", "dev", "eth0")
			gpu.IP("address", "add", address+"/24", "dev", "eth0")
			near = m.Serve()
		}
		moveTo("10.77.0.50")
		connectedAt("10.77.0.50")

		// Only its host name leads to the next one.
		m.Must(os.WriteFile(hosts, []byte("127.0.0.1 localhost\n10.77.0.60 gpu\n"), 0o644))
		moveTo("10.77.0.60")
		connectedAt("gpu")
	})
}
