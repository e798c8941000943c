package scanner

import (
	"fmt"
	"net/netip"

	"github.com/shirou/gopsutil/v3/net"
)

// gopsutil lists sockets on Windows, and where Linux refuses sock_diag.
type gopsutil struct{}

func (gopsutil) sockets(pid int) (sockets []socket, _ error) {
	connections, err := net.ConnectionsPid("tcp", int32(pid))
	if err != nil {
		return nil, fmt.Errorf("list sockets: %w", err)
	}
	for _, c := range connections {
		if addr, err := netip.ParseAddr(c.Laddr.IP); err == nil && c.Status == "LISTEN" {
			sockets = append(sockets, newSocket(netip.AddrPortFrom(addr, uint16(c.Laddr.Port)), int(c.Pid)))
		}
	}
	return sockets, nil
}

// folders returns none, since on these systems a folder is read with the rest of its process.
func (gopsutil) folders([]int) map[int]string { return nil }
