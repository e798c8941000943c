// Package router chooses the service for a call. A choice depends only on a snapshot of the registry,
// the user's rules and the query: the router sends nothing, waits for nothing and remembers nothing.
package router

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// Rules are the parts of the config that decide where a call goes. They must not change once a Router has them.
type Rules struct {
	DefaultModel string
	// Aliases maps a name, or a pattern of names, to models in order of preference.
	Aliases map[string][]string
	// Routes maps an action to a service.
	Routes map[string]string
	// Share says, by service, whether paired machines may use it. Of a service that it does not name, they get the models that run here.
	Share map[string]bool
	// Prompts are the config's prompt actions. BuiltInPrompts serve only when no service could take the action.
	Prompts, BuiltInPrompts []string
}

// Router routes within one snapshot. It is safe for concurrent use, and builds each index at its first use.
type Router struct {
	*registry.Snapshot
	rules        *Rules
	actions      func() actionIndex
	models       func() *modelIndex
	serviceNames func() spellings
	shared       func() *Router
	// listedOnly keeps a name that a service does not list from being passed on to it.
	listedOnly bool
}

// New returns the router of a snapshot.
func New(snapshot *registry.Snapshot, rules *Rules) *Router {
	r := &Router{Snapshot: snapshot, rules: rules}
	r.actions, r.models = sync.OnceValue(r.indexActions), sync.OnceValue(r.indexModels)
	r.serviceNames, r.shared = sync.OnceValue(r.indexServiceNames), sync.OnceValue(r.newShared)
	return r
}

// NotFoundError is the error for a service, an action or a model that a newer snapshot may have.
type NotFoundError struct{ Err *apierror.Error }

func (e NotFoundError) Error() string { return e.Err.Error() }
func (e NotFoundError) Unwrap() error { return e.Err }

// IsNotFound reports whether err is a NotFoundError.
func IsNotFound(err error) bool {
	_, ok := errors.AsType[NotFoundError](err)
	return ok
}

// Named returns the service that a caller or the config names. Letter case matters only where it tells two services apart.
func (r *Router) Named(name string) (*registry.Service, error) {
	s := r.Service(name)
	if s == nil {
		s = r.Service(r.serviceNames().canonical(name))
	}
	switch {
	case s != nil && s.Ambiguous:
		return nil, apierror.New(paperclip.AmbiguousService, s.Name, "%s names both a service here and one of a paired machine", s.Name).
			WithRemedy("rename the one here, or join that machine again with --name")
	case s != nil:
		return s, nil
	}
	if s := r.readiestCopy(name, ""); s != nil {
		return s, nil
	}
	name = apierror.Clip(name, 100)
	return nil, NotFoundError{apierror.New(paperclip.UpstreamUnavailable, name, "no service is named %q%s", name, inBrackets("available:", namesOf(r.Services))).
		WithRemedy("start it, or see `discoverer list --all`")}
}

// byReadiness orders services by how soon they could take a call.
func byReadiness(a, b *registry.Service) int {
	order := []registry.Status{registry.StatusHealthy, registry.StatusStarting, registry.StatusUnhealthy, registry.StatusStopped}
	return cmp.Or(cmp.Compare(slices.Index(order, a.Status), slices.Index(order, b.Status)), trueFirst(!a.Overdue, !b.Overdue),
		cmp.Compare(a.Limiter.Calls(), b.Limiter.Calls()))
}

func namesOf(services []*registry.Service) (names []string) {
	for _, s := range services {
		names = append(names, s.Name)
	}
	return names
}

func modelNamesOf(s *registry.Service) (names []string) {
	for _, model := range s.Models {
		names = append(names, model.Name)
	}
	return names
}

// inBrackets lists names for a message, as in " (available: a, b)". With no names it returns nothing.
func inBrackets(lead string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	const longest = 500
	// No more can be shown, since each has a comma and a space after it.
	names = names[:min(len(names), longest/2)]
	return " (" + lead + " " + apierror.Clip(strings.Join(names, ", "), longest) + ")"
}
