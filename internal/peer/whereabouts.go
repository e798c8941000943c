package peer

import (
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"

	"paperclip-discoverer/internal/loopback"
)

// The headers in which an agent tells its whereabouts, with its list of services.
const addressHeader, hostHeader = "X-Paperclip-Address", "X-Paperclip-Host"

// whereabouts are where a joined machine last said that it is. They lead to it when the network has given it another address.
// A wrong one does no harm, since only the pinned certificate is accepted.
type whereabouts struct {
	Addresses []string `json:"addresses,omitempty"`
	Host      string   `json:"host,omitempty"`
}

func tellWhereabouts(header http.Header) {
	header[addressHeader], _ = ownAddresses() // there may be none
	if host, err := os.Hostname(); err == nil && hostName().MatchString(host) {
		header.Set(hostHeader, host)
	}
}

// readWhereabouts leaves out what is no plain address or name, and what would lead back to this machine.
func readWhereabouts(header http.Header) (w whereabouts) {
	for _, text := range header.Values(addressHeader) {
		if addr, err := netip.ParseAddr(text); err == nil && addr.IsGlobalUnicast() && addr.Zone() == "" && len(w.Addresses) < maxAddresses {
			w.Addresses = append(w.Addresses, addr.String())
		}
	}
	host := header.Get(hostHeader)
	if _, err := netip.ParseAddr(host); err != nil && hostName().MatchString(host) && !loopback.IsHost(host) {
		w.Host = host
	}
	return w
}

// names returns those under which a router's DNS, or multicast DNS, may know the machine.
func (w whereabouts) names() []string {
	if w.Host == "" {
		return nil
	}
	label, _, _ := strings.Cut(w.Host, ".")
	return slices.Compact([]string{w.Host, label + ".local"})
}

// addresses returns where the machine is known to have been: those of its code, and those that it has told since.
func (l *link) addresses() []string {
	told := slices.DeleteFunc(slices.Clone(l.told.Addresses), func(a string) bool { return slices.Contains(l.machine.Addresses, a) })
	return slices.Concat(l.machine.Addresses, told)
}

// learn stores what a machine tells of itself on a connection to address. Where that is none of its own,
// the user has chosen the way, such as a VPN's name or a forwarded port, and no other is tried.
func (l *link) learn(address string, told whereabouts) {
	if slices.Contains(slices.Concat(told.Addresses, l.told.names()), address) {
		l.told = told
		l.peers.save(l, func(machine *pairing) { machine.Told = told })
	}
}
