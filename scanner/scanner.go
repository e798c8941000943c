// Package scanner lists every listening TCP socket, and the process that owns it. It connects to nothing.
package scanner

import (
	"cmp"
	"errors"
	"net/netip"
	"os"
	"runtime"
	"slices"

	"paperclip-discoverer/internal/discovery"
)

// system is one way of asking the operating system.
type system interface {
	// list returns every listener.
	list() ([]socket, error)
	// relist returns the listeners on the port of known, as they are now. It is called concurrently.
	// With mayBeStale it may answer from the last list.
	relist(known *discovery.Listener, mayBeStale bool) ([]socket, error)
	// findOwners finds the pid, account and snap of sockets that were not there before.
	findOwners(fresh []*socket)
}

// socket is a listener as a system reports it.
type socket struct {
	addr     netip.AddrPort
	id       uint64
	uid, pid int
	cgroup   uint64
	snap     string
	// folder is the working folder of its process, where only the listing tells it.
	folder string
}

// Scanner implements discovery.Sockets.
type Scanner struct {
	system system
	known  map[uint64]*discovery.Listener
	// The last result, which is nearly always the next one too.
	sockets   []socket
	listeners []*discovery.Listener
}

// New returns a scanner. On Linux, DISCOVERER_SCANNER=portable lists sockets as on Windows, and DISCOVERER_SCANNER=lsof as on macOS.
func New() *Scanner {
	native, chosen := newNative(), os.Getenv("DISCOVERER_SCANNER")
	switch {
	case runtime.GOOS == "darwin":
		return &Scanner{system: &portable{lister: lsof("/usr/sbin/lsof")}} // a desktop app's PATH may lack its folder
	case chosen == "lsof":
		return &Scanner{system: &portable{lister: lsof("lsof")}}
	case native == nil || chosen == "portable":
		return &Scanner{system: &portable{lister: gopsutil{}}}
	}
	return &Scanner{system: native}
}

// Scan returns the listeners, by address. It looks up owners only for new sockets.
func (s *Scanner) Scan() ([]*discovery.Listener, error) {
	sockets, err := s.system.list()
	if err != nil {
		return nil, err
	}
	if slices.Equal(sockets, s.sockets) {
		return s.listeners, nil
	}
	s.sockets = sockets

	known := make(map[uint64]*discovery.Listener, len(sockets))
	var fresh []*socket
	for _, socket := range sockets {
		if l := s.known[socket.id]; l != nil {
			known[socket.id] = l
		} else {
			fresh = append(fresh, &socket)
		}
	}
	if len(fresh) > 0 {
		s.system.findOwners(fresh)
	}
	processes := newProcessTable()
	for _, socket := range fresh {
		known[socket.id] = processes.listener(socket)
	}
	s.known, s.listeners = known, make([]*discovery.Listener, 0, len(known))
	for _, l := range known {
		s.listeners = append(s.listeners, l)
	}
	slices.SortFunc(s.listeners, func(a, b *discovery.Listener) int {
		return cmp.Or(cmp.Compare(a.Addr.Port(), b.Addr.Port()), a.Addr.Compare(b.Addr), cmp.Compare(a.ID, b.ID))
	})
	return s.listeners, nil
}

var errReplaced = errors.New("its port has changed hands")

// Confirm returns an error unless a connection to dial can only reach one of known.
func (s *Scanner) Confirm(dial netip.AddrPort, known []*discovery.Listener, harmless bool) error {
	sockets, err := s.system.relist(known[0], harmless)
	if err != nil {
		return err
	}
	// The kernel prefers an exact address to a wildcard, and IPv4's wildcard to the one for both families.
	bindings := []netip.Addr{dial.Addr(), netip.IPv6Unspecified()}
	if dial.Addr().Is4() {
		bindings = slices.Insert(bindings, 1, netip.IPv4Unspecified())
	}
	for _, binding := range bindings {
		found := false
		for _, socket := range sockets {
			if socket.addr != netip.AddrPortFrom(binding, dial.Port()) {
				continue
			}
			found = true
			if !slices.ContainsFunc(known, func(l *discovery.Listener) bool { return l.ID == socket.id }) {
				return errReplaced
			}
		}
		if found {
			return nil
		}
	}
	return errReplaced
}
