package agent

import (
	"context"
	"net/http"
	"os"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/internal/config"
	"paperclip-discoverer/internal/control"
	"paperclip-discoverer/internal/version"
)

// user returns the caller on the control socket.
func user() auth.Principal { return auth.Principal{Trust: auth.Own, Token: true, Control: true} }

func (a *agent) controlHandler() http.Handler {
	api := func(w http.ResponseWriter, r *http.Request) {
		a.bridge.Serve(w, r, user())
	}
	server := control.Server{Agent: a, Registry: a.registry, Launcher: a.launcher, Peers: a.peers, API: http.HandlerFunc(api)}
	return server.Handler()
}

// Status implements control.Agent.
func (a *agent) Status() control.Status {
	snapshot := a.registry.Snapshot()
	status := control.Status{
		PID: os.Getpid(), Version: version.Version, URL: a.url(), Started: a.started, Stopping: a.bridge.Draining(),
		Skipped: snapshot.Skipped, Pending: snapshot.Pending, Problems: snapshot.Problems,
		Diagnostics: map[string]control.Diagnostics{}, SnapAdvice: a.snap.Advice(), Pairing: a.bridge.Pairing(),
	}
	status.RouteErrors = map[string]*apierror.Error{}
	for _, route := range a.bridge.Discovery().Routes {
		if route.Err != nil {
			status.RouteErrors[route.Action] = route.Err
		}
	}
	status.Ambiguities = a.bridge.Dispatcher.Router().Ambiguities()
	status.Peers, _ = a.peers.Pairings() // an unreadable file is among the problems
	status.Children, _ = a.launcher.Children()
	for _, s := range snapshot.Services {
		diagnostics := control.Diagnostics{NeedsKey: s.NeedsKey, Notice: s.Notice}
		if s.Conformance != nil {
			diagnostics.Mistakes = s.Conformance.Mistakes()
		}
		status.Diagnostics[s.Name] = diagnostics
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	status.Ports, status.ImportNotes, status.DrainEnds = a.config.Scan.Ports, a.importNotes, a.drainEnds
	return status
}

// Rescan implements control.Agent.
func (a *agent) Rescan(ctx context.Context) {
	a.mu.Lock()
	a.importer.Reread()
	a.mu.Unlock()
	a.apply(config.Load(a.Home.ConfigFile)) // which reads the key files again
	a.registry.Rescan(ctx)
}

// Warm implements control.Agent.
func (a *agent) Warm(ctx context.Context, model string, progress func(string)) error {
	return a.dispatcher.Warm(ctx, model, progress)
}

// Unload implements control.Agent.
func (a *agent) Unload(ctx context.Context, model string, progress func(string)) error {
	return a.dispatcher.Unload(ctx, model, progress)
}

// Stop implements control.Agent.
func (a *agent) Stop() { a.stop() }
