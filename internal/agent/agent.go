// Package agent wires the sources, the registry and the bridge together.
package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"paperclip-discoverer/bridge"
	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/internal/config"
	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/dispatch"
	"paperclip-discoverer/internal/dnssource"
	"paperclip-discoverer/internal/fastlane"
	"paperclip-discoverer/internal/graceful"
	"paperclip-discoverer/internal/launcher"
	"paperclip-discoverer/internal/peer"
	"paperclip-discoverer/internal/statedir"
	"paperclip-discoverer/internal/statefile"
	"paperclip-discoverer/registry"
	"paperclip-discoverer/scanner"
	"paperclip-discoverer/snap"
)

// stopGrace is how long running calls get to finish when the agent stops.
const stopGrace = 5 * time.Second

// Options say how to run an agent.
type Options struct {
	Home statedir.Home
	Log  *slog.Logger
	// Listen, when set, overrides the config's address.
	Listen string
	// Children are launched beside the config's.
	Children []launcher.Spec
	// Page serves the status page.
	Page http.Handler
	// Ready is called once the agent answers at url.
	Ready func(url string)
}

type agent struct {
	Options
	started    time.Time
	gate       *auth.Gate
	state      *statefile.File
	registry   *registry.Registry
	launcher   *launcher.Launcher
	snap       *snap.Source
	copies     *dnssource.Source
	peers      *peer.Peers
	dispatcher *dispatch.Dispatcher
	bridge     *bridge.Bridge
	// stop makes Serve return.
	stop context.CancelFunc

	mu     sync.Mutex
	config config.Config
	// importer adds other clients' MCP servers to the config's. rewatchImports has their files watched anew.
	importer    config.Importer
	importNotes []config.ImportNote
	// drainEnds is zero until a drain begins.
	drainEnds       time.Time
	rewatchImports  func()
	token, mcpToken string
	// listener is nil in an agent that NewInProcess made.
	listener *listener
}

func newAgent(options Options, state *statefile.File, secret string) *agent {
	a := &agent{Options: options, started: time.Now(), state: state, rewatchImports: func() {}, gate: auth.New(auth.Policy{})}
	a.registry = registry.New(scanner.New(), a.state, a.Log)
	a.launcher = launcher.New(launcher.Options{Logs: a.Home.Logs(), Log: a.Log})
	a.snap = &snap.Source{Log: a.Log}
	// Without StrictErrors, a lookup in which only the IPv4 query failed would say that those copies are gone.
	a.copies = dnssource.New(&net.Resolver{StrictErrors: true})
	a.dispatcher = dispatch.New(a.registry, a.launcher, a.Log)
	a.bridge = bridge.New(bridge.Options{Registry: a.registry, Dispatcher: a.dispatcher, Gate: a.gate, Log: a.Log, Page: a.Page, Secret: secret, SpoolDir: a.Home.State})
	return a
}

// Serve runs the agent until ctx ends or `discoverer down` asks. It returns once its children are gone.
func Serve(ctx context.Context, options Options) error {
	// With no good config to fall back on, the defaults could probe a port that the user ruled out.
	first, err := config.Load(options.Home.ConfigFile)
	if err != nil {
		return err
	}
	if _, _, err := first.Tokens("", ""); err != nil {
		return err
	}
	lock, err := lockState(ctx, options.Home)
	if err != nil {
		return err
	}
	defer lock.Release()
	// Messages send the user to the config file, and many editors cannot save into a folder that is missing.
	_ = os.MkdirAll(filepath.Dir(options.Home.ConfigFile), 0o700)
	a := newAgent(options, statefile.Open(options.Home.StateFile(), options.Log), lock.PairingSecret())
	a.findCopies(ctx, first)
	signalled := ctx.Done()
	ctx, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	defer a.stop()

	// The components outlive ctx, so that running calls can finish.
	lifetime, endLifetime := context.WithCancel(context.WithoutCancel(ctx))
	var components sync.WaitGroup
	defer components.Wait()
	defer endLifetime()
	public := &fastlane.Server{HTTP: bridge.NewServer(lifetime, a.bridge, a.Log)}
	public.HTTP.ConnContext = auth.ConnContext
	a.token, a.mcpToken, a.listener = lock.Token(), lock.MCPToken(), &listener{server: public}
	a.config = first
	a.setPolicy() // before the first connection
	if err := a.listener.open(cmp.Or(a.Listen, first.Listen)); err != nil {
		return err
	}
	defer graceful.Close(public.HTTP, public.Shutdown)
	a.apply(first, nil)
	a.loadPeers(peer.Options{API: a.bridge.ServePeer, NewServer: func(h http.Handler) *http.Server { return bridge.NewServer(lifetime, h, a.Log) }})
	url := a.url()
	for _, child := range a.Children {
		err = errors.Join(err, a.launcher.Start(child))
	}
	// Early calls wait for the registry's first snapshot, which must therefore list the children.
	childrenReported := make(chan struct{})
	runRegistry := func(ctx context.Context) error {
		<-childrenReported
		return a.registry.Run(ctx)
	}
	for name, run := range map[string]func(context.Context) error{
		"registry":     runRegistry,
		"launcher":     a.follow("launcher", a.launcher, sync.OnceFunc(func() { close(childrenReported) })),
		"children":     a.reportHealthyChildren,
		"warm":         a.dispatcher.Run,
		"peer":         a.follow("peer", a.peers),
		"snap":         a.follow("snap", a.snap),
		dnsSource:      a.follow(dnsSource, a.copies),
		"secrets":      a.followSecrets,
		"config watch": a.retrying("config watch", func(ctx context.Context) error { return config.Watch(ctx, a.Home.ConfigFile, a.apply) }),
		"import watch": a.retrying("import watch", a.followImports),
		"state watch":  a.retrying("state watch", func(context.Context) error { return a.watchState(ctx, lock) }),
	} {
		components.Go(func() {
			if err := run(lifetime); err != nil {
				a.registry.Report(name, nil, err)
			}
		})
	}
	control := bridge.NewServer(lifetime, a.controlHandler(), a.Log)
	defer graceful.Close(control, control.Shutdown)
	defer endLifetime()
	err = errors.Join(err, lock.ServeControl(func(socket net.Listener) { _ = control.Serve(socket) })) // it ends when the socket is closed
	if err != nil {
		a.stop()
		return err
	}
	a.Log.Info("agent started", "url", url, "pid", os.Getpid())
	a.Ready(url)

	select {
	case <-ctx.Done():
	case <-signalled:
		a.drain(ctx)
		a.stop()
	}
	a.Log.Info("agent stopping")
	grace, cancel := context.WithTimeout(lifetime, stopGrace)
	defer cancel()
	a.bridge.Drain(grace)
	return nil
}

// retrying returns a component that runs watch again whenever it fails, as it does while the system has no file watches left.
// The failure shows as a problem until a later run lasts.
func (a *agent) retrying(name string, watch func(context.Context) error) func(context.Context) error {
	const backoff, lasted = 2 * time.Second, 500 * time.Millisecond
	return func(ctx context.Context) error {
		err := watch(ctx)
		for err != nil {
			a.registry.Report(name, nil, err)
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(backoff):
			}
			recovered := time.AfterFunc(lasted, func() { a.registry.Report(name, nil, nil) })
			err = watch(ctx)
			recovered.Stop()
		}
		return nil
	}
}

// loadPeers reads the pairings, and lists their services before any call can ask for one.
func (a *agent) loadPeers(options peer.Options) {
	options.File, options.Log = a.Home.PeersFile(), a.Log
	a.peers = peer.New(options)
	targets, err := a.peers.Targets()
	a.registry.Report("peer", targets, err)
}

// follow returns a component that runs a source, and hands its reports to the registry. It calls each of afterReport then.
func (a *agent) follow(name string, source discovery.Source, afterReport ...func()) func(context.Context) error {
	return func(ctx context.Context) error {
		return source.Run(ctx, func(targets []discovery.Target, err error) {
			a.registry.Report(name, targets, err)
			for _, notify := range afterReport {
				notify()
			}
		})
	}
}

// reportHealthyChildren tells the launcher which of its children have become healthy.
func (a *agent) reportHealthyChildren(ctx context.Context) error {
	for {
		snapshot := a.registry.Snapshot()
		for _, s := range snapshot.Services {
			if s.Launched && s.Status == registry.StatusHealthy {
				a.launcher.MarkHealthy(s.Name)
			}
		}
		select {
		case <-snapshot.Replaced():
		case <-ctx.Done():
			return nil
		}
	}
}
