package discovery

import (
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"slices"

	"paperclip-discoverer/paperclip"
)

// Sockets is the machine's list of listening sockets.
type Sockets interface {
	// Scan returns every listener. While a socket lives it is always the same pointer, and never changes.
	// The registry calls Scan from one goroutine, up to a hundred times a second.
	Scan() ([]*Listener, error)
	// Confirm returns an error unless a connection to dial can only reach one of known. It is called concurrently.
	// For a harmless request it may go by the last scan, where asking the system is costly.
	Confirm(dial netip.AddrPort, known []*Listener, harmless bool) error
	// OnExit calls exited once l's owner has ended, where the system can tell. stop ends the watch.
	OnExit(l *Listener, exited func()) (stop func())
}

// Listener is one listening socket.
type Listener struct {
	Addr netip.AddrPort
	// ID tells it from earlier and later sockets on the same address.
	ID uint64
	// UID is its account, or -1 where the system does not tell.
	UID int
	// Snap is the snap whose cgroup it belongs to, if any.
	Snap string
	// Owner is nil when the process is out of reach.
	Owner *Process
	// Fingerprint stands for the environment of its owner.
	Fingerprint Fingerprint
}

// Process is a running program. Of another account's process only PID, Name, Args and Parent are known.
type Process struct {
	PID      int
	Name     string
	Args     []string
	Exe, Dir string
	// Env holds only the Variables.
	Env    map[string]string
	Parent *Process
}

// Variables names the part of a process's environment that discovery reads.
func Variables() []string {
	return []string{paperclip.PortVariable, "NODE_OPTIONS", "OLLAMA_CONTEXT_LENGTH", "MODEL", "MODEL_ALIAS", "CONFIG_FILE"}
}

// Port returns the socket's port.
func (l *Listener) Port() int { return int(l.Addr.Port()) }

// Holder names the program behind a socket, for messages.
func (l *Listener) Holder() string {
	if l.Owner == nil {
		return "a program of another account"
	}
	return fmt.Sprintf("%s (pid %d)", l.Owner.Name, l.Owner.PID)
}

// Foreign reports whether a socket belongs to another person. Root and system accounts do not count as persons.
func (l *Listener) Foreign() bool {
	const firstReserved, pastReserved, snapAccounts = 60001, 65536, 524288
	firstPerson := 1000
	if runtime.GOOS == "darwin" {
		firstPerson = 501
	}
	system := l.UID < firstPerson || l.UID >= firstReserved && l.UID < pastReserved || l.UID>>16 == snapAccounts>>16
	return !system && l.UID != os.Geteuid()
}

// InReach reports whether p is the real program behind a socket, and we can see which program that is.
func (p *Process) InReach() bool { return p.RevealsProgram() && (p.Exe != "" || p.Dir != "") }

// isOurChild reports whether p runs under a keeper that this agent started.
func (p *Process) isOurChild() bool {
	for ; p != nil && p.Parent != nil; p = p.Parent {
		if p.Parent.PID == os.Getpid() && slices.Equal(p.Args, []string{"discoverer", "keeper"}) {
			return true
		}
	}
	return false
}

// descendsFrom reports whether p is the process root, or one of its descendants.
func (p *Process) descendsFrom(root int) bool {
	for ; p != nil; p = p.Parent {
		if p.PID == root {
			return true
		}
	}
	return false
}
