// Package registry identifies and names services, tracks their health, and publishes them as immutable snapshots.
//
// One loop drives four parts: the scan pacer lists the sockets, the table reconciles endpoints and entries with
// what was found, the prober checks each endpoint, and the Publisher hands out the table's snapshots.
package registry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/statefile"
)

// Settings is the user's config, as far as the registry needs it.
type Settings struct {
	Scan discovery.Rules
	// Services holds settings by name, for named and discovered services alike.
	Services map[string]ServiceSettings
	// Targets are the config's own. They change in one step with Services, so that no key goes to an earlier holder of a name.
	Targets []discovery.Target
	// Secret keys the hash by which pages know a guarded service's program. It must stay the same from run to run.
	Secret string
}

// ServiceSettings is the config of one service.
type ServiceSettings struct {
	Kind        string
	Concurrency int
	Timeout     time.Duration
	Key         string
	// KeyErr says why a configured key could not be read.
	KeyErr error
	// Tools and Origins are an MCP server's: which tools exist, and which pages may call them.
	Tools   ToolFilter
	Origins []string
}

// Registry is the live list of services. Its methods are safe for concurrent use.
type Registry struct {
	sockets   discovery.Sockets
	state     *statefile.File
	publisher *Publisher
	log       *slog.Logger
	wake      chan struct{}
	ended     chan struct{}

	// mu guards the parts below.
	mu     sync.Mutex
	inputs *inputs
	table  *table
	prober *prober
	demand demand
	pacer  scanPacer
}

// New returns an empty registry, which keeps names, probe outcomes and offers in state. Configure it, then Run it.
func New(sockets discovery.Sockets, state *statefile.File, log *slog.Logger) *Registry {
	r := &Registry{sockets: sockets, state: state, publisher: NewPublisher(), log: log, wake: make(chan struct{}, 1), ended: make(chan struct{})}
	r.inputs = newInputs()
	r.table = newTable(r.inputs, state, r.connect)
	r.prober = newProber(r.table, &r.demand, r.update, newDescriber(state, log))
	return r
}

// Snapshot returns the latest snapshot.
func (r *Registry) Snapshot() *Snapshot { return r.publisher.Snapshot() }

// Configure replaces the settings.
func (r *Registry) Configure(settings Settings) {
	r.update(func() {
		r.inputs.configure(settings)
		r.table.stale = true
	})
}

// CheckName returns an error if a source other than the launcher has a service of that name.
func (r *Registry) CheckName(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.inputs.Targets() {
		if t.Child == nil && (t.Name == name || t.CopyOf == name) {
			return fmt.Errorf("%s is the name of a service from the %s: choose another --name", name, t.Origin)
		}
	}
	return nil
}

// NameTaken reports whether a child from a folder must not be given a name that the user did not choose:
// the name belongs to another service, or the config has a key or a kind for it.
func (r *Registry) NameTaken(name, folder string) bool {
	if r.CheckName(name) != nil {
		return true
	}
	resolved, _ := filepath.EvalSymlinks(folder) // as the system reports a process's folder
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.table.entries[name]; n != nil && n.child() == nil && !n.lingering() {
		return true
	}
	if record, known := r.table.names.records[name]; known {
		return record.Folder != digest(folder) && record.Folder != digest(resolved)
	}
	settings := r.inputs.settings.Services[name]
	return settings.Key != "" || settings.KeyErr != nil || settings.Kind != ""
}

// Report replaces all of one source's targets. With an error it keeps the last ones, and shows a Problem.
func (r *Registry) Report(source string, targets []discovery.Target, err error) {
	r.update(func() {
		r.inputs.report(source, targets, err)
		r.table.stale, r.pacer.requested = true, true
	})
}

// Watch makes scans and checks more frequent while someone has the list open, until stop is called.
func (r *Registry) Watch() (stop func()) { return r.count(&r.demand.watchers) }

// Wait makes scans and checks as frequent as they can be while a call waits, until stop is called.
func (r *Registry) Wait() (stop func()) { return r.count(&r.demand.waiters) }

// ErrAbandoned is the failure of a call whose caller left, or whose time ran out, before the service sent a byte.
var ErrAbandoned = errors.New("the call was abandoned")

// ReportFailure reports that a call could not be delivered to s, which is then unhealthy until it answers a check.
// It does nothing and returns false when the dial timed out only because our own calls fill the service's backlog.
// After ErrAbandoned the service is checked at once, and is Overdue until it answers.
func (r *Registry) ReportFailure(s *Service, err error) bool {
	if errors.Is(err, ErrAbandoned) {
		r.update(func() { r.prober.markAbandoned(s.endpoint, time.Now()) })
		return false
	}
	if running, _ := s.Limiter.activity(); timedOut(err) && running > s.Client.Pool.Dialing() {
		return false
	}
	r.update(func() {
		r.prober.markFailed(s.endpoint, err, time.Now())
		r.pacer.requested = true
	})
	return true
}

func (r *Registry) count(n *int) func() {
	r.update(func() { *n++ })
	return func() { r.update(func() { *n-- }) }
}

// update runs change under the lock, and wakes Run.
func (r *Registry) update(change func()) {
	r.mu.Lock()
	change()
	r.mu.Unlock()
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Run keeps the registry current until ctx ends.
func (r *Registry) Run(ctx context.Context) error {
	defer close(r.ended)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			r.update(func() { r.table.syncEndpoints(ctx, nil) })
			r.prober.stop()
			r.state.Save()
			return nil
		case <-r.wake:
		case <-timer.C:
		}
		timer.Reset(time.Until(r.step(ctx)))
		r.state.Save()
	}
}

// step does the work that is due, and returns when there will be more.
func (r *Registry) step(ctx context.Context) (next time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if r.demand.needsScan() || !r.nextScan(now).After(now) {
		r.scan()
		now = time.Now()
	}
	if r.table.stale || !r.table.nextChange.After(now) {
		r.table.reconcile(ctx, now)
		old := r.Snapshot()
		r.publisher.Publish(r.table.snapshot(r.prober.describer, now))
		logChanges(r.log, old, r.Snapshot())
	}
	nextProbe := r.prober.startDue(now)
	nextTimeout := r.demand.finishRefreshes(r.table.endpoints, now)
	if r.table.stale {
		return now
	}
	return earlier(earlier(nextProbe, nextTimeout), earlier(r.nextScan(now), r.table.nextChange))
}

func (r *Registry) nextScan(now time.Time) time.Time {
	return r.pacer.next(&r.demand, r.table.lastStartWithoutSocket(), now)
}

// scan lists the sockets. It releases the lock meanwhile.
func (r *Registry) scan() {
	r.pacer.requested = false
	r.demand.scanStarted()
	r.mu.Unlock()
	began := time.Now()
	listeners, err := r.sockets.Scan()
	r.mu.Lock()
	changed := r.inputs.scanned(listeners, err, began)
	r.table.stale = r.table.stale || changed
	r.pacer.record(began, time.Now(), changed)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func clamp(d, low, high time.Duration) time.Duration { return min(max(d, low), high) }
