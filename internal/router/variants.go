package router

import (
	"slices"
	"strings"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/paperclip"
)

// Variant is what a server shows of the weights behind a model's name. Any part may be unknown.
type Variant struct {
	kind, digest, file string
	size               int64
	// set is the config's name for a set of copies that its service belongs to.
	set string
}

// Variant returns what tells the candidate from other models of its name.
func (c Candidate) Variant() Variant {
	v := Variant{kind: c.Service.Kind, file: c.Model.File, size: c.Model.Size}
	if details := c.Model.Details; details != nil {
		v.digest = details.Digest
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
		return v.digest != o.digest
	case v.file != "" && o.file != "" && v.file != o.file:
		return true // two fine-tunes of one model have the same size
	case v.kind == o.kind:
		return smaller > 0 && smaller != larger
	}
	// Kinds count differently: with or without the tokenizer, or the part that reads images.
	return smaller > 0 && smaller < larger-larger/4
}

// anyDiffer reports whether some of the candidates of one name are different models.
func anyDiffer(candidates []Candidate) bool {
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

// QualifiedName returns SERVICE/MODEL.
func (c Candidate) QualifiedName() string { return c.Service.Name + "/" + c.Model.Name }

// errAmbiguousModel is a NotFoundError, since the user may just have made the models the same.
func errAmbiguousModel(name string, candidates []Candidate) error {
	var names []string
	for _, c := range candidates {
		names = append(names, c.QualifiedName())
	}
	e := apierror.New(paperclip.AmbiguousService, name, "%q is the name of different models: %s", name, apierror.Clip(strings.Join(names, ", "), 500)).
		WithRemedy("ask for one of those, or give the config an alias of that name which lists the ones to use")
	e.Models = names
	return NotFoundError{e}
}
