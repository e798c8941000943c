package router

import (
	"maps"
	"slices"
	"strings"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// Variant is what a server shows of the weights behind a model's name. Any part may be unknown.
type Variant struct {
	kind, digest, recipe string
	weights              *runtimes.Weights
	size                 int64
	// set is the config's name for a set of copies that its service belongs to.
	set string
}

// Variant returns what tells the candidate from other models of its name.
func (c Candidate) Variant() Variant {
	v := Variant{kind: c.Service.Kind, weights: c.Model.Weights, size: c.Model.Size}
	if details := c.Model.Details; details != nil {
		v.digest, v.recipe = details.Digest, details.Recipe
	}
	if target := c.Service.Target; target != nil {
		v.set = target.CopyOf
	}
	return v
}

// Differs reports whether two models of one name are known not to be the same.
func (v Variant) Differs(o Variant) bool {
	smaller, larger := min(v.size, o.size), max(v.size, o.size)
	switch {
	case v.set != "" && v.set == o.set:
		return false // the user has called them copies, and they differ during each rollout
	case v.digest != "" && o.digest != "":
		return v.digest != o.digest && (v.recipe == "" || v.recipe != o.recipe)
	case smaller > 0 && smaller != larger && v.kind == o.kind:
		return true
	case v.weights != nil && o.weights != nil:
		return v.weights.Differ(o.weights) // two fine-tunes of one model have the same size
	}
	// Kinds count differently: with or without the tokenizer, or the part that reads images.
	return smaller > 0 && smaller < larger-larger/4
}

// anyDiffer reports whether some of the candidates of one name are different models.
// A server that was found and has stopped does not count: the user may have replaced it, or stopped it to settle the name.
func anyDiffer(candidates []Candidate) bool {
	if len(candidates) < 2 {
		return false
	}
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool {
		return c.Service.Status == registry.StatusStopped && c.Service.Target == nil
	})
	for i, c := range candidates {
		if slices.ContainsFunc(candidates[:i], func(o Candidate) bool { return c.Variant().Differs(o.Variant()) }) {
			return true
		}
	}
	return false
}

// copiesOfVariant returns the candidates that may stand in for v.
func copiesOfVariant(candidates []Candidate, v Variant) []Candidate {
	if len(candidates) == 1 && !v.Differs(candidates[0].Variant()) {
		return candidates
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return v.Differs(c.Variant()) })
}

// Ambiguous reports whether a name is that of different models, so that a call must name the service too.
func (r *Router) Ambiguous(model string) bool { return r.models().ambiguous[untagged(model)] }

// Ambiguities returns, sorted by name, the error of a call by each ambiguous name that no alias settles.
func (r *Router) Ambiguities() (all []*apierror.Error) {
	for _, name := range slices.Sorted(maps.Keys(r.models().ambiguous)) {
		if _, err := r.Model(ModelQuery{Model: name}); err != nil && apierror.From(err).Code == paperclip.AmbiguousService {
			all = append(all, apierror.From(err))
		}
	}
	return all
}

// QualifiedName returns SERVICE/MODEL.
func (c Candidate) QualifiedName() string { return c.Service.Name + "/" + c.Model.Name }

// errAmbiguousModel is a NotFoundError, since the user may just have made the models the same.
func errAmbiguousModel(name string, candidates []Candidate) error {
	var names []string
	for _, c := range candidates {
		names = append(names, c.QualifiedName())
	}
	e := apierror.New(paperclip.AmbiguousService, name, "%q is the name of different models (%s)", name, apierror.Clip(strings.Join(names, ", "), 500)).
		WithRemedy("ask for one of those, or put `aliases: {%q: %q}` in the config", untagged(name), names[0])
	e.Models = names
	return NotFoundError{e}
}
