package agent

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"paperclip-discoverer/internal/config"
	"paperclip-discoverer/internal/mcpclient"
)

// ServeMCP implements control.Agent.
func (a *agent) ServeMCP(ctx context.Context, stream net.Conn, names []string, resumed bool) {
	a.bridge.ServeMCP(ctx, stream, user(), names, resumed)
}

// followImports applies each save of a file that mcp_import names, until ctx ends.
func (a *agent) followImports(ctx context.Context) error {
	for ctx.Err() == nil {
		watching, stop := context.WithCancel(ctx)
		a.mu.Lock()
		clients := a.config.MCPImport
		a.rewatchImports = stop
		a.mu.Unlock()
		err := config.WatchImports(watching, clients, func(file config.ClientFile) {
			a.mu.Lock()
			defer a.mu.Unlock()
			if changed := a.importer.Update(file); changed {
				a.applyServices()
			}
		})
		stop()
		if err != nil {
			return err
		}
	}
	return nil
}

// mcpChildEnv is ChildEnv without the variables that hold services' keys. An MCP tool may reveal its environment, and permission to call it does not cover those keys.
func mcpChildEnv(services map[string]config.Service) []string {
	env := ChildEnv()
	for _, s := range services {
		if s.APIKeyEnv != "" {
			env = slices.DeleteFunc(env, func(variable string) bool { return strings.HasPrefix(variable, s.APIKeyEnv+"=") })
		}
	}
	return env
}

// endSessions tells each MCP server that our session is over, before the process exits. A server may keep a process for each.
func (a *agent) endSessions() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var ending sync.WaitGroup
	for _, s := range a.registry.Snapshot().Services {
		if s.Runtime.SpeaksMCP && s.Client != nil {
			ending.Go(func() { mcpclient.Of(s.Client.Pool).Disconnect(ctx) })
		}
	}
	ending.Wait()
}
