package dispatch

import (
	"context"
	"slices"
	"strings"
	"sync"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/router"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// keptDefaults holds the default chat models that calls have got, so that one caller's choice never changes another's answers.
type keptDefaults struct{ byService sync.Map }

// Kept implements router.Defaults.
func (k *keptDefaults) Kept(service string) router.Default {
	value, _ := k.byService.Load(service)
	kept, _ := value.(router.Default)
	return kept
}

func (k *keptDefaults) keep(route router.ModelRoute) {
	if chosen := (router.Default{Service: route.Service.Name, Model: route.Model.Name, Variant: route.Variant()}); chosen != k.Kept(route.DefaultOf) {
		k.byService.Store(route.DefaultOf, chosen)
	}
}

// modelQuery returns the query for a model's name. pinned is the service that must answer, if any.
func (d *Dispatcher) modelQuery(model, pinned string) router.ModelQuery {
	return router.ModelQuery{Model: model, Pinned: pinned, Defaults: &d.defaults}
}

// DefaultModel returns the model that a call which names none would get from r.
func (d *Dispatcher) DefaultModel(r *router.Router) (router.Candidate, error) {
	route, err := r.Model(d.modelQuery("", ""))
	return route.Candidate, err
}

// FindModel returns the listed model that a name leads to, as Listing shows it. Like a call, it refreshes the registry before it gives up.
func (d *Dispatcher) FindModel(ctx context.Context, c *Call, name string) (found router.Candidate, err error) {
	defer c.stopWaiting()
	_, err = d.resolve(ctx, c, func(v *view) (err error) {
		found, err = v.Listed(d.modelQuery(name, c.Pinned))
		return err
	})
	if err != nil {
		return found, d.departed.explain(err)
	}
	found.Model = d.shown(found.Service, found.Model)
	return found, nil
}

// Models returns each name that a call can ask for, sorted: the models and the plain aliases, or with pinned that service's models.
func (d *Dispatcher) Models(pinned string) ([]router.Candidate, error) {
	r := d.Router()
	models, err := r.Models(pinned)
	listed := len(models)
	if pinned == "" {
		models = append(models, r.Aliases(&d.defaults)...)
	}
	for i, c := range models {
		models[i].Model = d.shown(c.Service, c.Model)
		if pinned == "" && i < listed && r.Ambiguous(c.Model.Name) {
			models[i].Model.Name = c.QualifiedName()
		}
	}
	if pinned == "" {
		slices.SortFunc(models, func(a, b router.Candidate) int { return strings.Compare(a.Model.Name, b.Model.Name) })
	}
	return models, err
}

// Listing returns what callers are shown of a service.
func (d *Dispatcher) Listing(s *registry.Service) registry.Listing {
	listing := s.Listing
	listing.Models = slices.Clone(s.Models)
	for i, model := range s.Models {
		listing.Models[i] = d.shown(s, model)
	}
	return listing
}

// shown returns a model as a call would find it. A service keeps its last list while it is down, but no model counts as loaded then.
func (d *Dispatcher) shown(s *registry.Service, model runtimes.Model) runtimes.Model {
	model.Loaded = model.Loaded && s.Client != nil && s.Status != registry.StatusUnhealthy
	if sizer := d.contextSizer(s, model, 0, 0); sizer != nil {
		model.Context = sizer.Usable()
	}
	return model
}

// chooseModel returns the choose function of a model call, which stores its choice in chosen.
// It chooses afresh each time, which is how an undelivered call fails over.
func (d *Dispatcher) chooseModel(ctx context.Context, c *Call, q router.ModelQuery, chosen *router.Candidate) func(*view) (*registry.Service, error) {
	refreshed := false
	return func(v *view) (*registry.Service, error) {
		route, err := v.Model(q)
		if route.ByPattern && !refreshed {
			// A pattern must not hide a model that was pulled a moment ago.
			refreshed = true
			d.registry.RefreshIfStale(ctx)
			route, err = d.viewOf(c).Model(q)
		}
		sameModel := err == nil && chosen.Listed() && route.Model.Name == chosen.Model.Name && !route.Variant().Differs(chosen.Variant())
		lost := router.IsNotFound(err) || route.ByDefault && !sameModel
		switch {
		case router.IsNotFound(err) && v.Loading() != nil && c.wait.refreshed && q.Pinned == "":
			return v.Loading(), nil // it may turn out to have the model
		case lost && chosen.Listed() && v.Service(chosen.Service.Name) == nil:
			// The call has waited for its model's service in vain. It must not move to another model in silence.
			return nil, router.NotFoundError{Err: errServiceStopped(chosen.Service.Name, chosen.Model.Name)}
		case err != nil:
			return nil, d.departed.explain(err)
		case route.Healthy() && route.Service.NeedsKey:
			return nil, router.ErrNeedsKey(route.Service)
		case route.ByDefault:
			d.defaults.keep(route)
		}
		*chosen = route.Candidate
		return route.Service, nil
	}
}

func errServiceStopped(service, model string) *apierror.Error {
	return apierror.New(paperclip.ModelNotReady, model, "%s, which had the model %q, has stopped", service, model).
		WithRemedy("start it again, or ask for another model")
}
