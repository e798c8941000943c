package router

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/match"

	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/registry"
)

// Candidate is one model of one service. Of a model that the service does not list, only the name is known.
type Candidate struct {
	Service *registry.Service
	Model   runtimes.Model
}

// accessTier is how freely a candidate may be used; lower is freer. A name leads only to its candidates of
// the lowest tier, so no call fails over from this machine to the cloud, or to something that costs money.
type accessTier int

const (
	tierOpen accessTier = iota
	// tierRelayed is on another agent's machine. It is the default only while this machine has no model of the type.
	tierRelayed
	// tierCloud and tierKeyedCloud answer to their own name, but are never the default.
	tierCloud
	tierKeyedCloud
	// tierKeyed answers to its own name only where the config gives that name.
	tierKeyed
	// tierNeedsKey refuses calls until the user configures a key.
	tierNeedsKey
	// tierOtherUser belongs to another person's account.
	tierOtherUser
)

func (c Candidate) tier() accessTier {
	switch s := c.Service; {
	case s.Keyed && (c.Model.Cloud || strings.HasPrefix(s.URL, "https:")):
		return tierKeyedCloud
	case s.Keyed && s.NamedOnly:
		return tierKeyed
	case s.NamedOnly:
		return tierOtherUser
	case s.NeedsKey:
		return tierNeedsKey
	case c.Model.Cloud:
		return tierCloud
	case s.Runtime.Relayed:
		return tierRelayed
	}
	return tierOpen
}

// Healthy reports whether the candidate's service takes calls now.
func (c Candidate) Healthy() bool { return c.Service.Status == registry.StatusHealthy }

// Listed reports whether the service lists the model.
func (c Candidate) Listed() bool { return c.Model.Type != "" }

// canTakeCall reports whether a call to the candidate would be sent now, or would start its service, and for a model that the service has.
func (c Candidate) canTakeCall() bool {
	target := c.Service.Target
	onDemand := target != nil && target.Child != nil && target.Child.Lazy && !target.Child.GivenUp && c.Service.Status != registry.StatusUnhealthy
	return (c.Healthy() || onDemand) && !c.Service.NeedsKey && (c.Listed() || len(c.Service.Models) == 0)
}

// Paid reports whether a call to the candidate goes to a cloud API with the user's key.
func (c Candidate) Paid() bool { return c.tier() == tierKeyedCloud }

// needsNoName reports whether a call that names no model may go to a candidate, if it is of the right type.
func (index *modelIndex) needsNoName(c Candidate) bool {
	return c.tier() == tierOpen || c.tier() == tierRelayed && !index.ownTypes[c.Model.Type]
}

// canBeDefault reports whether a chat that names no model may go to a candidate.
func (index *modelIndex) canBeDefault(c Candidate) bool {
	return c.Model.Type == runtimes.ChatModel && index.needsNoName(c)
}

// modelIndex is what routing needs to know of a snapshot's models.
type modelIndex struct {
	// byName holds the candidates of the lowest tier for each untagged name.
	byName map[string][]Candidate
	// byServerAlias is like byName, for the other names that a server gives its model.
	byServerAlias map[string][]Candidate
	// ambiguous holds the untagged names of both whose candidates are different models.
	ambiguous map[string]bool
	// modelNames holds the keys of both, and aliasNames the config's aliases.
	modelNames, aliasNames spellings
	// names are the models that answer to their own name, sorted.
	names []string
	// fallback is the default chat model when nothing else decides. byType has the models of each other type that need not be named.
	fallback Candidate
	byType   map[string][]string
	// ownTypes has the types of which this machine has an open model.
	ownTypes map[string]bool
	// patterns are the aliases with wildcards, the longest first.
	patterns []string
	// loading is a runtime that is starting and has not listed its models yet.
	loading *registry.Service
}

// untagged returns a model's name without Ollama's default tag.
func untagged(name string) string { return strings.TrimSuffix(name, ":latest") }

// find returns the candidates of the model that has exactly this name, but for the default tag.
func (index *modelIndex) find(name string) []Candidate {
	if candidates := index.byName[untagged(name)]; candidates != nil {
		return candidates
	}
	return index.byServerAlias[name]
}

// isLoading reports whether a service is a runtime that is starting, and has not listed its models yet.
func isLoading(s *registry.Service) bool {
	return s.Status == registry.StatusStarting && !s.Runtime.OffersActions && len(s.Models) == 0 && !s.NamedOnly
}

func (r *Router) indexModels() *modelIndex {
	index := &modelIndex{
		byName: map[string][]Candidate{}, byServerAlias: map[string][]Candidate{}, byType: map[string][]string{},
		modelNames: spellings{}, aliasNames: spellings{}, ownTypes: map[string]bool{}, ambiguous: map[string]bool{},
	}
	for _, s := range r.Services {
		if s.OffersNothing {
			continue
		}
		if isLoading(s) {
			index.loading = s
		}
		for _, model := range s.Models {
			if (Candidate{s, model}).tier() == tierOpen {
				index.ownTypes[model.Type] = true
			}
			index.add(index.byName, untagged(model.Name), Candidate{s, model})
			for _, alias := range model.Aliases {
				index.add(index.byServerAlias, alias, Candidate{s, model})
			}
		}
	}
	for name := range r.rules.Aliases {
		index.aliasNames.add(name)
	}
	for name := range index.byServerAlias {
		if anyDiffer(index.find(name)) {
			index.ambiguous[untagged(name)] = true
		}
	}
	var defaults []Candidate
	for name, candidates := range index.byName {
		if anyDiffer(candidates) {
			index.ambiguous[name] = true
		}
		c := candidates[0]
		if c.tier() <= tierKeyedCloud {
			index.names = append(index.names, c.Model.Name)
		}
		if index.canBeDefault(c) {
			defaults = append(defaults, candidates...)
		} else if index.needsNoName(c) {
			index.byType[c.Model.Type] = append(index.byType[c.Model.Type], name)
		}
	}
	slices.Sort(index.names)
	for _, names := range index.byType {
		slices.Sort(names)
	}
	if len(defaults) > 0 {
		index.fallback = slices.MinFunc(defaults, byDefaultPreference)
	}
	index.patterns = slices.DeleteFunc(slices.Collect(maps.Keys(r.rules.Aliases)), func(name string) bool { return !match.IsPattern(name) })
	slices.SortFunc(index.patterns, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return index
}

func (index *modelIndex) add(to map[string][]Candidate, name string, c Candidate) {
	index.modelNames.add(name)
	switch known := to[name]; {
	case known == nil || c.tier() < known[0].tier():
		to[name] = []Candidate{c}
	case c.tier() == known[0].tier():
		to[name] = append(known, c)
	}
}

// trueFirst orders true before false.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// byDefaultPreference orders different models as the default: healthy first, then local, then loaded, then smallest.
func byDefaultPreference(a, b Candidate) int {
	return cmp.Or(
		trueFirst(a.Healthy(), b.Healthy()),
		trueFirst(!a.Model.Cloud, !b.Model.Cloud),
		trueFirst(a.Model.Loaded, b.Model.Loaded),
		cmp.Compare(cmp.Or(a.Model.Size, math.MaxInt64), cmp.Or(b.Model.Size, math.MaxInt64)),
		strings.Compare(a.Model.Name, b.Model.Name),
	)
}
