package router

import (
	"strings"
	"testing"

	"paperclip-discoverer/internal/runtimes"
)

func TestWhatShowsThatModelsDiffer(t *testing.T) {
	for why, c := range map[string]struct {
		a, b   Variant
		differ bool
	}{
		"nothing is known":          {Variant{kind: "a", size: 5, digest: "x"}, Variant{kind: "a"}, false},
		"digests":                   {Variant{digest: "x", size: 5}, Variant{digest: "y", size: 5}, true},
		"one digest":                {Variant{digest: "x", size: 5}, Variant{digest: "x", size: 6}, false},
		"sizes":                     {Variant{size: 1000}, Variant{size: 1001}, true},
		"one recipe":                {Variant{digest: "x", recipe: "r"}, Variant{digest: "y", recipe: "r"}, false},
		"recipes":                   {Variant{digest: "x", recipe: "r"}, Variant{digest: "y", recipe: "s"}, true},
		"kinds that count unalike":  {Variant{kind: "a", size: 1000}, Variant{kind: "b", size: 1100}, false},
		"another quantization":      {Variant{kind: "a", size: 1000}, Variant{kind: "b", size: 1800}, true},
		"copies during a rollout":   {Variant{set: "pool", size: 5}, Variant{set: "pool", size: 6}, false},
		"copies of different pools": {Variant{set: "a", size: 5}, Variant{set: "b", size: 6}, true},
	} {
		if c.a.Differs(c.b) != c.differ || c.b.Differs(c.a) != c.differ {
			t.Errorf("%s: want %v", why, c.differ)
		}
	}
}

func TestDifferentModelsOfOneNameNeverStandInForEachOther(t *testing.T) {
	const tie = `"m" is the name of different models (a/m, b/m)`
	keptLarge := ModelQuery{Defaults: oneDefault{Service: "a", Model: "m", Variant: Variant{size: 9}}}
	for _, c := range []struct {
		why, services string
		query         ModelQuery
		want          string
	}{
		{"by name", "a: m; b: m small", ModelQuery{Model: "m"}, tie},
		{"in other letter case", "a: m; b: m small", ModelQuery{Model: "M"}, tie},
		{"once one was stopped", "a stopped: m; b: m small", ModelQuery{Model: "m"}, "b/m"},
		{"by a server's alias", "a: m aliased; b: m small aliased", ModelQuery{Model: "alias-of-m"}, "different models (a/m, b/m)"},
		{"as the one embedder", "a: m embeds; b: m embeds small", ModelQuery{Type: runtimes.EmbeddingModel}, tie},
		{"with its service", "a: m; b: m small", ModelQuery{Model: "b/m"}, "b/m"},
		{"by an alias of that name", "a: n; b: n small", ModelQuery{Model: "n"}, "b/n"},
		{"a cloud model is no rival", "a: m; b: m small cloud", ModelQuery{Model: "m"}, "a/m"},
		{"a first default", "a: m; b busy: m small", ModelQuery{}, "b/m"},
		{"a kept default", "a stopped: m; b: m small", keptLarge, "a/m"},
		{"which has a true copy", "a stopped: m; b: m small; c: m", keptLarge, "c/m"},
		{"or is starting again", "a starting; b: m small", keptLarge, "a/"},
		{"or was pulled anew", "a: m small, o loaded", keptLarge, "a/m"},
	} {
		r := routerOf(Rules{Aliases: map[string][]string{"n": {"b/n"}}}, c.services)
		route, err := r.Model(c.query)
		if err == nil && route.QualifiedName() != c.want || err != nil && (!strings.Contains(err.Error(), c.want) || !strings.Contains(c.want, " ")) {
			t.Errorf("%s: got %+v, %v", c.why, route, err)
		}
		if _, listErr := r.Listed(c.query); err != nil && listErr == nil {
			t.Errorf("%s: it is shown as one model", c.why)
		}
	}
}
