// Package peer pairs this agent with those on the user's other machines, and is the source of their services.
//
// The agent that invites listens, and the one that joins connects. Their link is HTTP/2 over TLS 1.3, with both
// certificates pinned. The package knows who is at the other end; what they may reach is for Options.API to decide.
// With no pairing and no invitation it opens no socket and writes no file.
package peer

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"paperclip-discoverer/internal/discovery"
)

// retryTime is how soon an unreadable file or a taken port is tried again.
const retryTime = 5 * time.Second

// Options are the fixed parts of Peers.
type Options struct {
	// File holds the pairings and this machine's key.
	File string
	Log  *slog.Logger
	// API answers a request of the invited machine of that name.
	// Without it Peers only looks: it opens no port, and does not write File.
	API func(w http.ResponseWriter, r *http.Request, machine string)
	// NewServer returns a server with the API's timeouts and limits.
	NewServer func(http.Handler) *http.Server
}

// Peers is this agent's pairings. It is a discovery.Source, and its methods are safe for concurrent use.
type Peers struct {
	Options
	// changed wakes Run.
	changed chan struct{}

	mu      sync.Mutex
	stored  stored
	fileErr error
	// links lead to the machines that this one has joined.
	links map[Fingerprint]*link
	port  port
}

// New reads the pairings. Nothing is sent or opened before Run.
func New(options Options) *Peers {
	p := &Peers{Options: options, changed: make(chan struct{}, 1), links: map[Fingerprint]*link{}}
	p.read()
	return p
}

// read needs p.mu.
func (p *Peers) read() {
	p.stored, p.fileErr = readFile(p.File)
	p.syncLinks()
}

func (p *Peers) wake() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// update applies change to a copy of the pairings, and takes that copy once it is saved. It needs p.mu.
func (p *Peers) update(change func(*stored) error) error {
	if p.fileErr != nil {
		p.read()
	}
	if p.fileErr != nil {
		return p.fileErr
	}
	next := p.stored
	next.Pairings = slices.Clone(next.Pairings)
	err := change(&next)
	if err == nil && p.API != nil {
		err = next.write(p.File)
	}
	if err != nil {
		return err
	}
	p.stored = next
	p.syncLinks()
	p.wake()
	return nil
}

// ensureIdentity makes this machine's key, unless it has one. It needs p.mu.
func (p *Peers) ensureIdentity() error {
	return p.update(func(s *stored) (err error) {
		if s.Identity == nil {
			s.Identity, err = newIdentity()
		}
		return err
	})
}

// syncLinks gives each joined machine a link, which Run starts. It needs p.mu.
func (p *Peers) syncLinks() {
	maps.DeleteFunc(p.links, func(f Fingerprint, _ *link) bool { return p.stored.find(f) == nil })
	for _, machine := range p.stored.Pairings {
		if len(machine.Addresses) > 0 && p.links[machine.Fingerprint] == nil {
			p.links[machine.Fingerprint] = newLink(p, p.stored.Identity, machine)
		}
	}
}

// Targets returns the services of the joined machines, or why the pairings cannot be read.
func (p *Peers) Targets() ([]discovery.Target, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var targets []discovery.Target
	for _, l := range p.links {
		targets = append(targets, l.targets()...)
	}
	slices.SortFunc(targets, func(a, b discovery.Target) int { return strings.Compare(a.Name, b.Name) })
	return targets, p.fileErr
}

// Run implements discovery.Source. It keeps the links up, and the port open while it is needed.
func (p *Peers) Run(ctx context.Context, report func([]discovery.Target, error)) error {
	var running sync.WaitGroup
	defer running.Wait()
	defer p.closePort()
	stops := map[*link]context.CancelFunc{}
	for {
		p.mu.Lock()
		if p.fileErr != nil {
			p.read()
		}
		for l, stop := range stops {
			if p.links[l.machine.Fingerprint] != l {
				stop()
				delete(stops, l)
			}
		}
		for _, l := range p.links {
			if stops[l] == nil {
				ctx, stop := context.WithCancel(ctx)
				stops[l] = stop
				running.Go(func() { l.run(ctx) })
			}
		}
		var again <-chan time.Time
		// The port's error shows in Pairings. Invitations expire by the wall clock, which a timer does not follow while the machine sleeps.
		portErr := p.syncPort()
		if portErr != nil || p.fileErr != nil || len(p.port.invitations) > 0 {
			again = time.After(p.port.untilNextExpiry(retryTime))
		}
		p.mu.Unlock()
		report(p.Targets())
		select {
		case <-ctx.Done():
			return nil
		case <-p.changed:
		case <-again:
		}
	}
}

// save stores what a link has learnt of its machine, if that is new.
func (p *Peers) save(l *link, change func(*pairing)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := l.machine.Fingerprint
	if p.links[f] != l {
		return
	}
	machine := *p.stored.find(f)
	change(&machine)
	if reflect.DeepEqual(machine, *p.stored.find(f)) {
		return
	}
	if err := p.update(func(s *stored) error {
		change(s.find(f))
		return nil
	}); err != nil {
		p.Log.Warn("cannot note a peer's services and addresses", "peer", l.machine.Name, "error", err)
	}
}

// Pairing is another machine, as the user sees it.
type Pairing struct {
	Name  string    `json:"name"`
	Since time.Time `json:"since"`
	// Joined is set when this machine uses its services, and Invited when it may use this machine's.
	Joined  *Connection `json:"joined,omitempty"`
	Invited *Connection `json:"invited,omitempty"`
}

// Connection is one direction of a pairing.
type Connection struct {
	Connected bool   `json:"connected"`
	Address   string `json:"address,omitempty"`
	// Problem says why there is no connection, where that is known.
	Problem string `json:"problem,omitempty"`
	// Services are the names of those that a joined machine shares.
	Services []string `json:"services,omitempty"`
}

// Pairings returns the pairings by name, or why they cannot be read.
func (p *Peers) Pairings() ([]Pairing, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	list := []Pairing{}
	for _, machine := range p.stored.Pairings {
		list = append(list, p.describe(machine))
	}
	slices.SortFunc(list, func(a, b Pairing) int { return strings.Compare(a.Name, b.Name) })
	return list, p.fileErr
}

// describe needs p.mu.
func (p *Peers) describe(machine pairing) Pairing {
	shown := Pairing{Name: machine.Name, Since: machine.Since}
	if l := p.links[machine.Fingerprint]; l != nil {
		shown.Joined = l.describe()
	}
	if machine.Invited {
		shown.Invited = p.port.describe(machine.Fingerprint)
	}
	return shown
}
