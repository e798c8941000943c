package scanner

import (
	"fmt"
	"hash/fnv"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/shirou/gopsutil/v3/process"

	"paperclip-discoverer/internal/discovery"
)

// lister is a slow way of listing sockets, which also names their processes.
type lister interface {
	// sockets returns the listeners of one process, or with pid 0 of all.
	sockets(pid int) ([]socket, error)
	// folders returns the working folders of processes, by pid.
	folders(pids []int) map[int]string
}

// portable is the system of a lister.
type portable struct {
	lister
	last atomic.Pointer[[]socket]
}

func (p *portable) list() ([]socket, error) {
	sockets, err := p.sockets(0)
	if err == nil {
		p.last.Store(&sockets)
	}
	return sockets, err
}

// relist asks again only about the owner. Other programs' sockets are as of
// the last scan, since a whole listing for each connection would take too long.
func (p *portable) relist(known *discovery.Listener, mayBeStale bool) ([]socket, error) {
	// On macOS each listing starts lsof. A program that still runs has most likely kept its port.
	if mayBeStale && (known.Owner == nil || isRunning(known.Owner.PID)) {
		return *p.last.Load(), nil
	}
	if known.Owner == nil {
		return p.sockets(0)
	}
	own, err := p.sockets(known.Owner.PID)
	others := slices.DeleteFunc(slices.Clone(*p.last.Load()), func(s socket) bool { return s.pid == known.Owner.PID })
	return append(own, others...), err
}

func isRunning(pid int) bool {
	running, _ := process.PidExists(int32(pid))
	return running
}

func (p *portable) findOwners(fresh []*socket) {
	pids := make([]int, len(fresh))
	for i, s := range fresh {
		pids[i] = s.pid
	}
	folders := p.folders(pids)
	for _, s := range fresh {
		s.uid, s.folder = uidOf(s.pid), folders[s.pid]
	}
}

// newSocket returns a socket that only its address and its process tell from others.
func newSocket(addr netip.AddrPort, pid int) socket {
	s := socket{addr: netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port()), uid: -1, pid: pid}
	id := fnv.New64a()
	fmt.Fprint(id, s.addr, s.pid)
	s.id = id.Sum64()
	return s
}
