package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"paperclip-discoverer/bridge"
	"paperclip-discoverer/internal/control"
	"paperclip-discoverer/internal/dispatch"
	"paperclip-discoverer/registry"
)

// serviceResolver names the service that a call goes to, or none.
type serviceResolver func(context.Context, bridge.Discovery) string

// explainWait prints why a call's service is not healthy, unless stop is called first. The agent may hold such a call for minutes.
// A service that is down is named at once. One that is starting gets two seconds, as most need no more.
func explainWait(cmd *cobra.Command, client *control.Client, resolve serviceResolver) (stop func()) {
	const downDelay, startingDelay = 300 * time.Millisecond, 2 * time.Second
	ctx, cancel := context.WithCancel(context.WithoutCancel(cmd.Context()))
	var explaining sync.WaitGroup
	early, late := time.After(downDelay), time.After(startingDelay)
	explaining.Go(func() {
		for _, due := range []<-chan time.Time{early, late} {
			select {
			case <-ctx.Done():
				return
			case <-due:
			}
			if why, down := whyWaiting(ctx, client, resolve); why != "" && (down || due == late) {
				fmt.Fprintln(cmd.ErrOrStderr(), oneLine(why))
				return
			}
		}
	})
	return func() {
		cancel()
		explaining.Wait()
	}
}

// whyWaiting says what a call waits for, if anything, and whether that is a service that is down.
func whyWaiting(ctx context.Context, client *control.Client, resolve serviceResolver) (why string, down bool) {
	discovery, _ := client.Discovery(ctx) // the call's own error will say more
	name := resolve(ctx, discovery)
	if i := slices.IndexFunc(discovery.Services, func(s registry.Listing) bool { return s.Name == name && s.Status != registry.StatusHealthy }); i >= 0 {
		s := discovery.Services[i]
		why = fmt.Sprintf("Waiting for %s, which is %s. %s", s.Name, s.Status, s.Detail)
		if s.Status == registry.StatusStarting || s.OnDemand {
			return why, false
		}
		return fmt.Sprintf("%s The call is sent if it is back within %v.", why, dispatch.WaitUnhealthy), true
	}
	if status, _ := client.Status(ctx); status.Pending != nil && name == "" {
		return fmt.Sprintf("Waiting for the program on port %d, which says that it is not ready.", status.Pending.Port), false
	}
	return "", false
}

func serviceOfModel(client *control.Client, model string) serviceResolver {
	return func(ctx context.Context, d bridge.Discovery) string {
		if found, err := findModel(ctx, client, model); err == nil {
			return found.Service
		}
		// No model is listed while its service loads. The call waits for the service that it names, or else for any that is starting.
		var starting string
		for _, s := range d.Services {
			if prefix, _, ok := strings.Cut(model, "/"); ok && strings.EqualFold(prefix, s.Name) {
				return s.Name
			}
			if s.Status == registry.StatusStarting && len(s.Models)+len(s.Actions) == 0 {
				starting = s.Name
			}
		}
		return starting
	}
}

// serviceOfAction prefers the service that the user named, if any.
func serviceOfAction(action, named string) serviceResolver {
	return func(_ context.Context, d bridge.Discovery) string {
		routes := map[string]string{}
		for _, route := range d.Routes {
			routes[route.Action] = route.Service
		}
		server := ""
		for _, s := range d.Services {
			if s.Guarded && strings.HasPrefix(action, s.Name+".") {
				server = s.Name
			}
		}
		return cmp.Or(named, routes[action], server, routes["*"])
	}
}
