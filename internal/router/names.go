package router

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/match"
)

// maxName is the longest name that is matched other than exactly. Matching a pattern may cost the square of this.
const maxName = 1000

// lookup follows one query's name, through any aliases, to a model.
type lookup struct {
	*Router
	query ModelQuery
	// followed holds the aliases that were tried. None is tried twice, so a loop of them ends.
	followed []string
}

// follow returns the route of a name. fromConfig is set when the config gave that name, and not the caller.
func (l *lookup) follow(name string, fromConfig bool) (ModelRoute, error) {
	if meansDefault(name) {
		if meansDefault(l.rules.DefaultModel) || !l.query.wantsChat() || !l.firstVisit("") {
			return l.defaultModel(l.query)
		}
		return l.follow(l.rules.DefaultModel, true)
	}
	if route, found, err := l.exactly(name, fromConfig); found {
		return route, err
	}
	if spelled := l.respell(name); spelled != name {
		if route, found, err := l.exactly(spelled, fromConfig); found {
			return route, err
		}
	}
	if !fromConfig {
		if targets := l.patternAlias(name); targets != nil {
			route, err := l.preferred(targets)
			route.ByPattern = true
			return route, err
		}
	}
	return ModelRoute{}, l.errNoSuchModel(name, l.query.Model)
}

// exactly tries a name as a model's, as an alias, and as SERVICE/MODEL. So a whole name wins over one that is split.
func (l *lookup) exactly(name string, fromConfig bool) (route ModelRoute, found bool, err error) {
	candidates := l.models().find(name)
	answers := len(candidates) > 0 && (candidates[0].tier() <= tierKeyedCloud || fromConfig && candidates[0].tier() == tierKeyed)
	if answers && !l.Ambiguous(name) {
		return ModelRoute{Candidate: l.query.choose(candidates)}, true, nil
	}
	if answers && l.rules.Aliases[name] == nil {
		name = untagged(name) // an alias of the name settles the tie, with or without the default tag
	}
	if targets := l.rules.Aliases[name]; len(targets) > 0 && l.firstVisit(name) {
		route, err = l.preferred(targets)
		return route, true, err
	}
	if answers {
		return ModelRoute{}, true, errAmbiguousModel(name, candidates)
	}
	if service, model, ok := strings.Cut(name, "/"); ok && (l.Service(service) != nil || l.copiesOf(service) != nil) {
		q := l.query
		q.Model = model
		route, err = l.modelOfNamed(service, q)
		return route, true, err
	}
	return ModelRoute{}, false, nil
}

// respell returns the model, alias or SERVICE/MODEL from which a name differs only in letter case, if there is just one. Otherwise it returns the name.
func (l *lookup) respell(name string) string {
	index := l.models()
	if model := index.modelNames.canonical(untagged(name)); model != untagged(name) {
		return model
	}
	if service, model, ok := strings.Cut(name, "/"); ok && index.aliasNames.canonical(name) == name {
		return l.serviceNames().canonical(service) + "/" + model
	}
	return index.aliasNames.canonical(name)
}

func (l *lookup) firstVisit(alias string) bool {
	if slices.Contains(l.followed, alias) {
		return false
	}
	l.followed = append(l.followed, alias)
	return true
}

// preferred returns the route of the first of an alias's targets that can take a call now.
// If none can, it returns the first that has a route at all, or else the first one's error.
func (l *lookup) preferred(targets []string) (fallback ModelRoute, firstErr error) {
	for _, target := range targets {
		route, err := l.follow(target, true)
		switch {
		case err != nil:
			firstErr = cmp.Or(firstErr, err)
		case route.canTakeCall():
			return route, nil
		case fallback.Service == nil:
			fallback = route
		}
	}
	if fallback.Service != nil {
		return fallback, nil
	}
	return ModelRoute{}, firstErr
}

// patternAlias returns the targets of the longest pattern that name matches, in any letter case, or nil.
func (r *Router) patternAlias(name string) []string {
	for _, pattern := range r.models().patterns {
		if len(name) <= maxName && match.Match(strings.ToLower(name), strings.ToLower(pattern)) {
			return r.rules.Aliases[pattern]
		}
	}
	return nil
}

// Aliases returns, sorted, the aliases without wildcards that lead to a listed model. Each is that model under the alias's name.
func (r *Router) Aliases(defaults Defaults) (aliases []Candidate) {
	for _, name := range slices.Sorted(maps.Keys(r.rules.Aliases)) {
		if match.IsPattern(name) || r.models().byName[untagged(name)] != nil && !r.Ambiguous(name) {
			continue
		}
		if route, err := r.Model(ModelQuery{Model: name, Defaults: defaults}); err == nil && route.Listed() {
			route.Model.Name = name
			aliases = append(aliases, route.Candidate)
		}
	}
	return aliases
}

// spellings maps a name in lower case to its one spelling, or to nothing if it has several.
type spellings map[string]string

func (s spellings) add(name string) {
	lower := strings.ToLower(name)
	if known, ok := s[lower]; ok && known != name {
		name = ""
	}
	s[lower] = name
}

// canonical returns the one known spelling of a name, or else the name.
func (s spellings) canonical(name string) string {
	if len(name) > maxName {
		return name
	}
	return cmp.Or(s[strings.ToLower(name)], name)
}

func (r *Router) indexServiceNames() spellings {
	names := spellings{}
	for _, s := range r.Services {
		names.add(s.Name)
	}
	return names
}
