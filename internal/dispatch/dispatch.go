// Package dispatch delivers calls: it asks the router for a service, queues, waits for health, and sends each call at most once.
// It knows nothing of how a call arrived, so HTTP handlers and the agent's own work use it alike.
package dispatch

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/internal/memory"
	"paperclip-discoverer/internal/router"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/registry"
)

// Registry is what the dispatcher needs of a registry.Registry.
type Registry interface {
	Snapshot() *registry.Snapshot
	Refresh(ctx context.Context) *registry.Snapshot
	RefreshIfStale(ctx context.Context) *registry.Snapshot
	Recheck(s *registry.Service)
	ReportFailure(s *registry.Service, err error) bool
	Wait() (stop func())
}

// Launcher is what the dispatcher needs of whoever runs the children.
type Launcher interface {
	// Hold starts a child that waits for its first call, and keeps it from an idle stop until release is called.
	Hold(name string) (release func())
}

// Settings is the user's config, as far as the dispatcher needs it.
type Settings struct {
	DefaultModel string
	Aliases      map[string][]string
	// Routes maps an action to a service.
	Routes     map[string]string
	Prompts    map[string]Prompt
	MaxContext int
	// Warm lists the models to load as soon as a service has them.
	Warm []string
	// Share holds what the config says of sharing each service with paired machines.
	Share map[string]bool
}

// Dispatcher delivers calls. Its methods are safe for concurrent use.
type Dispatcher struct {
	registry Registry
	launcher Launcher
	log      *slog.Logger

	settings atomic.Pointer[Settings]
	current  atomic.Pointer[view]
	memory   memory.Budget

	defaults      keptDefaults
	departed      departedServices
	contextSizes  runtimes.ContextSizes
	adaptations   adaptations
	refusedImages refusedImages

	// firstLists holds, for each service whose actions are not known yet, the time at which LearnActions stops waiting for it.
	firstLists sync.Map

	// accepting ends at StopAccepting, and running at CancelRunning.
	accepting, running           context.Context
	stopAccepting, cancelRunning context.CancelFunc
}

// New returns a dispatcher with no settings.
func New(registry Registry, launcher Launcher, log *slog.Logger) *Dispatcher {
	d := &Dispatcher{registry: registry, launcher: launcher, log: log}
	d.settings.Store(new(Settings))
	d.accepting, d.stopAccepting = context.WithCancel(context.Background())
	d.running, d.cancelRunning = context.WithCancel(context.Background())
	return d
}

// Configure replaces the settings. Waiting calls see them with the registry's next snapshot.
func (d *Dispatcher) Configure(settings Settings) { d.settings.Store(&settings) }

// StopAccepting refuses new, queued and waiting calls. Running calls go on.
func (d *Dispatcher) StopAccepting() { d.stopAccepting() }

// Stopping is closed by StopAccepting.
func (d *Dispatcher) Stopping() <-chan struct{} { return d.accepting.Done() }

// CancelRunning ends the calls that would otherwise outlive their callers.
func (d *Dispatcher) CancelRunning() { d.cancelRunning() }

// view is the router of one snapshot, and the settings that it was made with.
type view struct {
	*router.Router
	settings *Settings
}

// Router returns the router of the latest snapshot and settings. It is the same pointer until either changes.
func (d *Dispatcher) Router() *router.Router { return d.view().Router }

func (d *Dispatcher) view() *view {
	snapshot, settings := d.registry.Snapshot(), d.settings.Load()
	v := d.current.Load()
	if v == nil || v.Snapshot != snapshot || v.settings != settings {
		v = &view{router.New(snapshot, settings.rules()), settings}
		d.current.Store(v)
	}
	return v
}

// viewOf returns the view in which a call is routed. That of a paired machine has only what is shared.
func (d *Dispatcher) viewOf(c *Call) *view {
	v := d.view()
	if c.Principal.Trust == auth.Peer {
		return &view{v.Shared(), v.settings}
	}
	return v
}

func (s *Settings) rules() *router.Rules {
	return &router.Rules{
		DefaultModel: s.DefaultModel, Aliases: s.Aliases, Routes: s.Routes, Share: s.Share,
		Prompts: slices.Collect(maps.Keys(s.Prompts)), BuiltInPrompts: slices.Collect(maps.Keys(builtInPrompts())),
	}
}
