package agent

import (
	"context"
	"maps"
	"os"
	"os/signal"
	"slices"
	"time"

	"paperclip-discoverer/internal/config"
	"paperclip-discoverer/internal/dnssource"
)

// dnsSource names the source of the copies.
const dnsSource = "dns"

// copySets returns the services that the DNS names.
func copySets(cfg config.Config) (sets []dnssource.Set) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Services)) {
		if s := cfg.Services[name]; !s.Disabled && s.URL != nil && s.URL.Scheme == dnssource.Scheme {
			sets = append(sets, dnssource.Set{Name: name, URL: *s.URL})
		}
	}
	return sets
}

// findCopies asks the DNS once, before the agent answers. A proxy sends calls to a new gateway at once, and they must find the copies.
func (a *agent) findCopies(ctx context.Context, cfg config.Config) {
	a.copies.Configure(copySets(cfg))
	targets, err := a.copies.Once(ctx)
	a.registry.Report(dnsSource, targets, nil)
	if err != nil {
		a.registry.Report(dnsSource, nil, err)
	}
}

// drain fails /health and goes on serving for the config's drain time, or until ctx ends or the user presses Ctrl-C.
func (a *agent) drain(ctx context.Context) {
	a.mu.Lock()
	period := a.config.Drain
	a.mu.Unlock()
	if period == 0 {
		return
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	a.mu.Lock()
	a.drainEnds = time.Now().Add(period)
	a.mu.Unlock()
	a.Log.Info("agent draining", "for", period)
	a.bridge.FailHealth()
	select {
	case <-ctx.Done():
	case <-time.After(period):
	}
}
