// Package loopback recognises the hosts that mean this machine wherever they are used.
package loopback

import (
	"net/netip"
	"strings"
)

// IsHost reports whether host is a loopback address, localhost, or a name under localhost.
func IsHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.IsLoopback()
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}
