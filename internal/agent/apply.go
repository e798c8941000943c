package agent

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/internal/config"
	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/dispatch"
	"paperclip-discoverer/internal/dnssource"
	"paperclip-discoverer/internal/launcher"
	"paperclip-discoverer/internal/mcpclient"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// configProblems names the faults of a config that is in force, apart from the errors of one that was refused.
const configProblems = "config file"

func joinProblems(problems []string) error {
	if len(problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(problems, "\n"))
}

// apply hands a config to every component, each of which touches only what changed.
// With an error the last good config stays, and the error shows in the registry.
func (a *agent) apply(cfg config.Config, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		err = cfg.CheckFollows(a.config.Cluster)
	}
	if err == nil && a.listener != nil {
		err = a.listener.open(cmp.Or(a.Listen, cfg.Listen))
	}
	a.registry.Report(string(discovery.OriginConfig), nil, err)
	if err != nil {
		return
	}
	if !slices.Equal(a.config.MCPImport, cfg.MCPImport) {
		a.rewatchImports()
	}
	a.config = cfg
	a.registry.Report(configProblems, nil, joinProblems(cfg.Problems))
	a.setPolicy()

	prompts := map[string]dispatch.Prompt{}
	for name, action := range cfg.Actions {
		prompts[name] = dispatch.Prompt{Template: action.Prompt, Output: action.Output}
	}
	a.bridge.SetURL(a.listener.url())
	a.dispatcher.Configure(dispatch.Settings{
		DefaultModel: cfg.DefaultModel, Aliases: cfg.Aliases, Routes: cfg.Routes, Prompts: prompts, MaxContext: cfg.MaxContext,
		Warm: cfg.Warm, Share: cfg.Sharing(),
	})
	a.applyServices()
	if a.listener != nil {
		a.writeURL()
	}
}

// applyServices hands the config's services, and those that it imports, to the registry and the launcher. It needs a.mu.
func (a *agent) applyServices() {
	cfg := a.config
	cfg.Services, a.importNotes = a.importer.Services(cfg, cmp.Or(a.Listen, cfg.Listen))
	settings := registry.Settings{
		Secret:   a.bridge.Secret,
		Scan:     discovery.Rules{Ports: cfg.Scan.Ports, Ignore: cfg.Scan.Ignore, Snaps: cfg.Scan.Snaps},
		Services: map[string]registry.ServiceSettings{},
	}
	var children []launcher.Spec
	mcpEnv := mcpChildEnv(cfg.Services)
	for _, name := range slices.Sorted(maps.Keys(cfg.Services)) {
		s := cfg.Services[name]
		key, keyErr := s.Key()
		settings.Services[name] = registry.ServiceSettings{
			Kind: s.Kind, Concurrency: s.Concurrency, Timeout: s.Timeout, Key: key, KeyErr: keyErr, Tools: s.Tools, Origins: s.Origins,
		}
		if s.Disabled {
			continue
		}
		if s.URL != nil && s.URL.Scheme != dnssource.Scheme {
			settings.Targets = append(settings.Targets, discovery.Target{Name: name, Origin: discovery.OriginConfig, URL: s.URL, Endpoint: s.Endpoint})
		} else if len(s.Command) > 0 {
			children = append(children, childSpec(name, s, mcpEnv))
		}
	}
	a.registry.Configure(settings)
	a.copies.Configure(copySets(cfg))
	if a.listener != nil {
		a.launcher.Configure(children)
	}
}

// ChildEnv returns the agent's environment for its children, without PAPERCLIP_PORT, since each child needs a port of its own.
func ChildEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, paperclip.PortVariable+"=") })
}

func childSpec(name string, s config.Service, mcpEnv []string) launcher.Spec {
	env := ChildEnv()
	if s.IsMCP() {
		env = slices.Clone(mcpEnv)
	}
	for _, variable := range slices.Sorted(maps.Keys(s.Env)) {
		env = append(env, variable+"="+s.Env[variable])
	}
	return launcher.Spec{
		Name: name, Command: s.Command, Dir: s.Dir, Env: env, OnDemand: s.OnDemand, IdleStop: s.IdleStop,
		MCP: s.IsMCP(), Secrets: mcpclient.SecretsOf(s.Env, s.Command),
	}
}

// setPolicy needs a.mu.
func (a *agent) setPolicy() {
	host, _, _ := net.SplitHostPort(cmp.Or(a.Listen, a.config.Listen)) // the config has checked it
	token, mcpToken, err := a.config.Tokens(a.token, a.mcpToken)
	a.registry.Report("token file", nil, err)
	a.gate.Set(auth.Policy{Host: host, Origins: a.config.Origins, Token: token, RequireToken: a.config.RequireToken, MCPToken: mcpToken})
}

// writeURL needs a.mu. Without the file the Vite plugin still finds the default address, so a failure is only logged.
func (a *agent) writeURL() {
	if err := a.Home.WriteURL(a.listener.url()); err != nil {
		a.Log.Warn("cannot note the agent's address", "error", err)
	}
	a.updateExtension(a.listener.url())
}

func (a *agent) url() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.listener.url()
}
