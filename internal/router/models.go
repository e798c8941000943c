package router

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// ModelQuery is the model that a call asks for.
type ModelQuery struct {
	// Model is empty or "default" when the call leaves the choice to us.
	Model string
	// Pinned is the service that the caller or the config named, if any.
	Pinned string
	// Type is the type of model that the call needs. Empty means a chat model.
	Type string
	// Defaults holds the defaults that earlier calls got. It may be nil.
	Defaults Defaults
	// Affinity, if it is set, is called when there are several copies of the model to choose from.
	Affinity func() Affinity
}

// Defaults remembers the chat model that calls got when they named none.
type Defaults interface {
	// Kept returns the default of the calls to one service, or with no name that of all other calls. It is zero if there is none yet.
	Kept(service string) Default
}

// Default is a default model, and the service that last served it.
type Default struct {
	Service, Model string
	Variant        Variant
}

func (q ModelQuery) kept(service string) Default {
	if q.Defaults == nil {
		return Default{}
	}
	return q.Defaults.Kept(service)
}

func (q ModelQuery) wantsChat() bool { return q.Type == "" || q.Type == runtimes.ChatModel }

// ModelRoute says who answers a ModelQuery.
type ModelRoute struct {
	Candidate
	// ByPattern is set when only an alias with wildcards matched the name.
	ByPattern bool
	// ByDefault is set when we chose the chat model. DefaultOf is then the service that the call named, if any.
	ByDefault bool
	DefaultOf string
}

func meansDefault(model string) bool { return model == "" || model == "default" }

// Model decides which model of which service answers.
func (r *Router) Model(q ModelQuery) (ModelRoute, error) {
	if q.Pinned != "" {
		route, err := r.modelOfNamed(q.Pinned, q)
		if err == nil && r.listedOnly && route.Healthy() && !route.Listed() {
			return ModelRoute{}, errNotShared(route.Service, q.Model)
		}
		return route, err
	}
	l := lookup{Router: r, query: q}
	return l.follow(q.Model, false)
}

// Listed returns the listed model that a query leads to. Unlike Model, it also finds one that a call must name with its service.
func (r *Router) Listed(q ModelQuery) (Candidate, error) {
	route, err := r.Model(q)
	switch candidates := r.models().find(q.Model); {
	case err != nil && len(candidates) > 0 && q.Pinned == "" && !r.Ambiguous(q.Model):
		return candidates[0], nil
	case err == nil && !route.Listed():
		name := apierror.Clip(route.Model.Name, 200)
		return Candidate{}, notReady(name, r.models().names, "", "%s does not list the model %q", route.Service.Name, name)
	}
	return route.Candidate, err
}

// Models returns one candidate for each model's name, sorted by that name, and all those of an ambiguous name.
// With pinned, it returns those of that service, or of that set of copies.
func (r *Router) Models(pinned string) (models []Candidate, _ error) {
	if pinned != "" {
		s, err := r.Named(pinned)
		if err != nil {
			return nil, err
		}
		services, seen := r.copiesOf(pinned), map[string]bool{}
		if services == nil {
			services = append(services, s)
		}
		slices.SortStableFunc(services, byReadiness)
		for _, s := range services {
			for _, model := range s.Models {
				if !seen[model.Name] {
					seen[model.Name] = true
					models = append(models, Candidate{s, model})
				}
			}
		}
		return models, nil
	}
	for name, candidates := range r.models().byName {
		if r.Ambiguous(name) {
			models = append(models, candidates...)
		} else {
			models = append(models, slices.MinFunc(candidates, byHealthAndLoaded))
		}
	}
	slices.SortFunc(models, func(a, b Candidate) int { return strings.Compare(a.Model.Name, b.Model.Name) })
	return models, nil
}

// Loading returns a runtime that is starting and has not listed its models yet, or nil.
func (r *Router) Loading() *registry.Service { return r.models().loading }

// defaultModel picks a model when neither the call nor the config names one.
func (r *Router) defaultModel(q ModelQuery) (ModelRoute, error) {
	index := r.models()
	if !q.wantsChat() {
		// There is a default only if just one model has the type: the vectors or scores of two models cannot be compared.
		names := index.byType[q.Type]
		if len(names) != 1 {
			return ModelRoute{}, notReady("model", names, "", `the call needs a "model" of the type %s%s`, q.Type, inBrackets("available:", names))
		}
		l := lookup{Router: r, query: q}
		return l.follow(names[0], false)
	}
	kept := q.kept("")
	candidates := index.byName[untagged(kept.Model)]
	if i := slices.IndexFunc(candidates, func(c Candidate) bool { return c.Service.Name == kept.Service }); i >= 0 {
		kept.Variant = candidates[i].Variant() // it may have been pulled anew
	}
	candidates = copiesOfVariant(candidates, kept.Variant)
	switch s := r.Service(kept.Service); {
	case len(candidates) > 0 && index.canBeDefault(candidates[0]):
	case s != nil && isLoading(s):
		return ModelRoute{Candidate: Candidate{Service: s}}, nil // it lists nothing while it restarts
	case index.fallback.Service == nil:
		remedy := "start a runtime such as Ollama and pull one, or see `discoverer list --all`"
		if i := slices.IndexFunc(r.Services, lacksModels); i >= 0 {
			remedy = "pull a model, or load one, in " + r.Services[i].Name
		}
		return ModelRoute{}, notReady("model", index.names, remedy,
			"no service has a chat model to use by default%s", inBrackets("these must be named:", index.names))
	default:
		candidates = copiesOfVariant(index.byName[untagged(index.fallback.Model.Name)], index.fallback.Variant())
	}
	return ModelRoute{Candidate: q.choose(candidates), ByDefault: true}, nil
}

// modelOf finds the model for a call to one service. A name that the service
// does not list is passed on to it: many accept names that they do not show. The exception is a service with OnlyListedModels.
func (r *Router) modelOf(s *registry.Service, q ModelQuery) (ModelRoute, error) {
	if meansDefault(q.Model) {
		return r.defaultModelOf(s, q)
	}
	if c, ok := r.listedOrAlias(s, q.Model); ok {
		return ModelRoute{Candidate: c}, nil
	}
	if c, ok := firstListed(s, r.patternAlias(q.Model)...); ok {
		return ModelRoute{Candidate: c, ByPattern: true}, nil
	}
	if s.OnlyListedModels && s.Status == registry.StatusHealthy {
		names := modelNamesOf(s)
		name := apierror.Clip(q.Model, 200)
		return ModelRoute{}, notReady(name, names, "ask for one that it has", "%s does not have the model %q%s", s.Name, name, inBrackets("it has", names))
	}
	return ModelRoute{Candidate: Candidate{s, runtimes.Model{Name: q.Model}}}, nil
}

func (r *Router) defaultModelOf(s *registry.Service, q ModelQuery) (ModelRoute, error) {
	if q.wantsChat() {
		if c, ok := r.listedOrAlias(s, r.rules.DefaultModel); ok {
			return ModelRoute{Candidate: c}, nil
		}
		if c, ok := firstListed(s, q.kept(s.Name).Model, q.kept("").Model); ok {
			return ModelRoute{Candidate: c, ByDefault: true, DefaultOf: s.Name}, nil
		}
	}
	var suited []Candidate
	names := modelNamesOf(s)
	for _, model := range s.Models {
		if model.Type == cmp.Or(q.Type, runtimes.ChatModel) {
			suited = append(suited, Candidate{s, model})
		}
	}
	switch {
	case len(suited) == 1 || len(suited) > 1 && q.wantsChat():
		return ModelRoute{Candidate: slices.MinFunc(suited, byDefaultPreference), ByDefault: q.wantsChat(), DefaultOf: s.Name}, nil
	case s.Status != registry.StatusHealthy || s.NeedsKey || len(names) == 0 && s.Runtime.Generic:
		return ModelRoute{Candidate: Candidate{Service: s}}, nil
	}
	return ModelRoute{}, notReady(s.Name, names, `name one as "model"`, "%s has no model to use by default%s", s.Name, inBrackets("it has", names))
}

// listedOrAlias returns a service's model of that name, or else the first that an alias of that name gives.
func (r *Router) listedOrAlias(s *registry.Service, name string) (Candidate, bool) {
	if c, ok := firstListed(s, name); ok {
		return c, true
	}
	return firstListed(s, r.rules.Aliases[r.models().aliasNames.canonical(name)]...)
}

// firstListed returns the first of names that a service lists. A name may start with the service's own.
func firstListed(s *registry.Service, names ...string) (Candidate, bool) {
	for _, name := range names {
		model, ok := runtimes.FindModel(s.Models, name)
		if rest, qualified := strings.CutPrefix(name, s.Name+"/"); qualified && !ok {
			model, ok = runtimes.FindModel(s.Models, rest)
		}
		if ok {
			return Candidate{s, model}, true
		}
	}
	return Candidate{}, false
}

// errNoSuchModel explains why name has no route. asked is the caller's name, which the config may have mapped to name.
func (r *Router) errNoSuchModel(name, asked string) error {
	index := r.models()
	if candidates := index.find(index.modelNames.canonical(untagged(name))); len(candidates) > 0 {
		s := candidates[0].Service
		if candidates[0].tier() == tierNeedsKey {
			return ErrNeedsKey(s)
		}
		return notReady(name, index.names, "ask for "+strconv.Quote(s.Name+"/"+name), "%s has %s, but is used only when named", s.Name, name)
	}
	origin := ""
	if name != asked {
		origin = ", which the config names"
	}
	name = apierror.Clip(name, 200)
	return notReady(name, index.names, "pull or load it, or ask for another", "no service has the model %q%s%s", name, origin, inBrackets("available:", index.names))
}

func notReady(subject string, available []string, remedy, format string, args ...any) error {
	e := apierror.New(paperclip.ModelNotReady, subject, format, args...)
	// Not a copy: an alias may pass over many such errors in each call.
	e.Remedy, e.Models = remedy, available
	if available == nil {
		e.Models = []string{}
	}
	return NotFoundError{e}
}

// ErrNeedsKey returns the error for a service that refuses calls without a key. The user may just have configured one.
func ErrNeedsKey(s *registry.Service) error {
	return NotFoundError{apierror.New(paperclip.Forbidden, s.Name, "%s wants a key that the agent does not have", s.Name).
		WithRemedy("set its api_key_env or api_key_file under services in the config")}
}

// canChat reports whether a call that names no model has one to go to.
func (r *Router) canChat() bool {
	return r.rules.DefaultModel != "" || r.models().fallback.Service != nil || r.models().loading != nil
}
