package peer

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/runtimes"
)

const (
	// The pause between attempts to connect doubles from minBackoff to maxBackoff. A request cuts it short.
	minBackoff, maxBackoff = 500 * time.Millisecond, 30 * time.Second
	// holdTime is how long a new connection keeps the services of the last one. An agent that has just started has not found them all.
	holdTime = 10 * time.Second
	// The most that a machine may share: in services, and in bytes for their names.
	maxServices, maxList = 1024, 1 << 20
)

var (
	errUnpaired = errors.New("it has ended the pairing")
	errRefused  = errors.New("it hangs up on this machine, as it does after `discoverer unpair`")
	errLost     = errors.New("the connection to it was lost")
	errStopping = errors.New("its agent is stopping")
)

// link is the joining side: one connection to another agent, which carries all calls and its list of services.
type link struct {
	peers   *Peers
	own     *identity
	machine pairing
	// tried is closed once the first attempt has given a list or an error.
	tried     chan struct{}
	markTried func()
	// wanted tells run that a request found no connection.
	wanted chan struct{}
	// told is where the machine last said that it is. Only run uses it.
	told     whereabouts
	liveness liveness

	mu sync.Mutex
	// conn is nil while the link is down, and err is why.
	conn    *http.ClientConn
	err     error
	address string
	// epoch counts the changes of conn and err.
	epoch int
	// services maps the name of each to a mark that changes with it. held are those that only an earlier connection listed.
	services map[string]string
	held     []string
}

func newLink(peers *Peers, own *identity, machine pairing) *link {
	l := &link{
		peers: peers, own: own, machine: machine, address: machine.Addresses[0], held: machine.Services, told: machine.Told,
		tried: make(chan struct{}), wanted: make(chan struct{}, 1),
	}
	l.markTried = sync.OnceFunc(func() { close(l.tried) })
	return l
}

// run keeps the link up until ctx ends.
func (l *link) run(ctx context.Context) {
	defer l.markTried()
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		began := time.Now()
		err := l.session(ctx)
		l.setDown(err)
		if errors.Is(err, errUnpaired) {
			l.peers.mu.Lock()
			if f := l.machine.Fingerprint; l.peers.links[f] == l {
				_ = l.peers.unpairedBy(f) // it is logged, and tried again with the next connection
			}
			l.peers.mu.Unlock()
		}
		if time.Since(began) > maxBackoff {
			backoff = minBackoff
		}
		if !pause(ctx, minBackoff, nil) || !pause(ctx, backoff-minBackoff, l.wanted) {
			return
		}
	}
}

// pause waits for a time or a signal. It returns false if ctx ends first.
func pause(ctx context.Context, duration time.Duration, signal <-chan struct{}) bool {
	select {
	case <-time.After(duration):
	case <-signal:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// session connects, and follows the list of services for as long as it comes. It returns why it ended.
func (l *link) session(ctx context.Context) error {
	conn, address, err := connect(ctx, &l.liveness, l.own, l.machine.Fingerprint, l.addresses(), l.told.names()...)
	if err != nil {
		return err
	}
	defer closeWhenIdle(ctx, conn)
	if err := l.follow(ctx, conn, address); err != nil {
		return err
	}
	// The other agent ended the list. The status of one more request tells whether it has unpaired or is stopping.
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	status := requestStatus(ctx, conn, http.MethodHead, runtimes.SharedPath)
	if status == http.StatusGone {
		return errUnpaired
	}
	return errStopping
}

// closeWhenIdle closes a connection once its calls have finished, as they may while the other agent stops, or else when ctx ends.
func closeWhenIdle(ctx context.Context, conn *http.ClientConn) {
	idle, setIdle := context.WithCancel(ctx)
	context.AfterFunc(idle, func() { _ = conn.Close() })
	check := func(conn *http.ClientConn) {
		if conn.InFlight() == 0 {
			setIdle()
		}
	}
	conn.SetStateHook(check)
	check(conn)
}

// follow reads the list of services. It returns nil when the other agent ends that in good order.
func (l *link) follow(ctx context.Context, conn *http.ClientConn, address string) error {
	reply, err := send(ctx, conn, http.MethodGet, runtimes.SharedPath, nil)
	if err != nil {
		return errRefused
	}
	defer reply.Body.Close()
	switch reply.StatusCode {
	case http.StatusOK:
	case http.StatusGone:
		return errUnpaired
	case http.StatusServiceUnavailable:
		return errStopping
	default:
		return fmt.Errorf("it answers %d when asked for its services", reply.StatusCode)
	}
	l.learn(address, readWhereabouts(reply.Header))
	release := time.AfterFunc(holdTime, func() {
		l.change(func() {
			if l.conn == conn {
				l.held = nil
			}
		})
	})
	defer release.Stop()
	lines := bufio.NewScanner(reply.Body)
	lines.Buffer(nil, maxList)
	for lines.Scan() {
		var services map[string]string
		if err := json.Unmarshal(lines.Bytes(), &services); err != nil && lines.Err() != nil {
			break
		} else if err != nil || len(services) > maxServices {
			return fmt.Errorf("its list of services is unreadable, or has more than %d", maxServices)
		}
		maps.DeleteFunc(services, func(name, _ string) bool { return discovery.CleanName(name) != name })
		l.setServices(conn, address, services)
	}
	if lines.Err() != nil {
		return errLost
	}
	return nil
}

func (l *link) setServices(conn *http.ClientConn, address string, services map[string]string) {
	l.change(func() {
		if l.conn != conn {
			l.conn, l.address, l.err = conn, address, nil
			l.epoch++
			l.peers.Log.Info("peer connected", "peer", l.machine.Name)
		}
		l.services = services
		l.held = slices.DeleteFunc(slices.Clone(l.held), func(name string) bool { _, listed := services[name]; return listed })
	})
}

func (l *link) setDown(err error) {
	l.change(func() {
		if l.conn != nil {
			l.peers.Log.Info("peer disconnected", "peer", l.machine.Name, "cause", err)
		}
		if l.err == nil || l.err.Error() != err.Error() {
			l.epoch++
		}
		l.conn, l.err, l.held, l.services = nil, err, l.names(), nil
	})
}

// change runs f under the lock, and has the outcome stored and reported.
func (l *link) change(f func()) {
	l.mu.Lock()
	epoch, services, held := l.epoch, l.services, len(l.held)
	f()
	names, same := l.names(), epoch == l.epoch && held == len(l.held) && maps.Equal(services, l.services)
	l.mu.Unlock()
	if !same {
		l.peers.save(l, func(machine *pairing) { machine.Services = names })
		l.peers.wake()
		l.markTried()
	}
}

// names returns those of the listed and the held services, sorted. It needs l.mu.
func (l *link) names() []string {
	names := slices.AppendSeq(slices.Clone(l.held), maps.Keys(l.services))
	slices.Sort(names)
	return names
}

func (l *link) targets() (targets []discovery.Target) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range l.names() {
		targets = append(targets, discovery.Target{
			Name: l.machine.Name + "." + name, Origin: discovery.OriginPeer, Kind: runtimes.Peer.Name,
			Link: service{l, name}, Revision: fmt.Sprint(l.epoch, " ", l.services[name]),
		})
	}
	return targets
}

func (l *link) describe() *Connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	shown := &Connection{Connected: l.conn != nil, Address: l.address, Services: l.names()}
	if l.err != nil {
		shown.Problem = l.err.Error()
	}
	return shown
}

func (l *link) awaitFirstAttempt(ctx context.Context) error {
	select {
	case <-l.tried:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// connection returns the link's connection. If there is none, it has run try again soon.
func (l *link) connection(ctx context.Context) (*http.ClientConn, error) {
	if err := l.awaitFirstAttempt(ctx); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		return l.conn, nil
	}
	select {
	case l.wanted <- struct{}{}:
	default:
	}
	return nil, l.err
}
