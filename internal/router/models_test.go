package router

import (
	"fmt"
	"strings"
	"testing"

	"paperclip-discoverer/internal/runtimes"
)

type oneDefault Default

func (d oneDefault) Kept(string) Default { return Default(d) }

// kept is a call with no model, after others have got that model of the service a.
func kept(model string) ModelQuery {
	return ModelQuery{Defaults: oneDefault{Service: "a", Model: model}}
}

func TestAModelGoesWhereItShould(t *testing.T) {
	for _, c := range []struct {
		why, services string
		query         ModelQuery
		defaultModel  string
		// want is SERVICE/MODEL, or part of the error.
		want string
	}{
		{"healthy before loaded", "a stopped: m loaded; b: m", ModelQuery{Model: "m"}, "", "b/m"},
		{"loaded before idle", "a: m; b busy: m loaded", ModelQuery{Model: "m"}, "", "b/m"},
		{"then the least busy", "a busy: m; b: m", ModelQuery{Model: "m"}, "", "b/m"},
		{"a stopped service keeps its claim from the cloud", "a: m cloud; b stopped: m", ModelQuery{Model: "m"}, "", "b/m"},
		{"default_model first", "a: m, n loaded", kept("n"), "m", "a/m"},
		{"then the one that calls have got", "a: m, n loaded", kept("m"), "", "a/m"},
		{"even while its service is stopped", "a stopped: m; b: n", kept("m"), "", "a/m"},
		{"or is starting again", "a starting; b: n", kept("m"), "", "a/"},
		{"until it leaves the list", "b: n", kept("m"), "", "b/n"},
		{"letter case does not matter", "a: Qwen:latest", ModelQuery{Model: "qWEN"}, "", "a/Qwen:latest"},
		{"nor in a service's name", "a: Qwen", ModelQuery{Model: "A/qwen"}, "", "a/Qwen"},
		{"nor under that name", "a: Qwen", ModelQuery{Model: "qwen", Pinned: "A"}, "", "a/Qwen"},
		{"unless it tells models apart", "a: Qwen; b: qwen", ModelQuery{Model: "QWEN"}, "", `no service has the model "QWEN"`},
		{"as it then does", "a: Qwen; b: qwen", ModelQuery{Model: "qwen"}, "", "b/qwen"},
		{"other case opens no keyed service", "a keyed: m", ModelQuery{Model: "M"}, "", "used only when named"},
		{"a whole name before a split one", "a: m; b: a/m", ModelQuery{Model: "a/m"}, "", "b/a/m"},
		{"a server's own alias", "a: m aliased", ModelQuery{Model: "alias-of-m"}, "", "a/m"},
		{"only a chat model is a default", "a: s speaks small loaded, m", ModelQuery{}, "", "a/m"},
		{"also within a service", "a: s speaks small loaded, m", ModelQuery{Pinned: "a"}, "", "a/m"},
		{"the one model of a type", "a: s speaks, e embeds, m", ModelQuery{Type: runtimes.SpeechModel}, "m", "a/s"},
		{"then a loaded one", "a: e embeds loaded, m small, n loaded", ModelQuery{}, "", "a/n"},
		{"then the smallest", "a: m; b: n small", ModelQuery{}, "", "b/n"},
		{"a missing default_model is not replaced", "a: m", ModelQuery{}, "gone", `"gone", which the config names`},
		{"what must be named is no default", "a: c cloud, e embeds; b keyed: m; c foreign: n; d locked: o", ModelQuery{}, "", "no service has a chat model"},
		{"a cloud model by its name", "a: c cloud", ModelQuery{Model: "c"}, "", "a/c"},
		{"another person's model is not", "a foreign: c cloud", ModelQuery{Model: "c"}, "", `ask for "a/c"`},
		{"nor by the config's bare name", "a foreign: m", ModelQuery{}, "m", `ask for "a/m"`},
		{"but with its service", "a foreign: m", ModelQuery{Model: "a/m"}, "", "a/m"},
		{"the config may name a keyed model", "a keyed: m", ModelQuery{}, "m", "a/m"},
		{"pinned, this machine before the cloud", "a: c cloud small, m", ModelQuery{Pinned: "a"}, "", "a/m"},
		{"pinned, never an embedding model", "a: e embeds", ModelQuery{Pinned: "a"}, "", "no model to use by default"},
		{"no guess between embedders", "a: e embeds, f embeds", ModelQuery{Type: runtimes.EmbeddingModel}, "", "(available: e, f)"},
	} {
		o, err := routerOf(Rules{DefaultModel: c.defaultModel}, c.services).Model(c.query)
		if err == nil && o.Service.Name+"/"+o.Model.Name != c.want || err != nil && (!strings.Contains(err.Error(), c.want) || !strings.Contains(c.want, " ")) {
			t.Errorf("%s: got %s, want %s", c.why, fmt.Sprint(o.Service, o.Model, err), c.want)
		}
	}
}

func TestAliasesAreFollowed(t *testing.T) {
	r := routerOf(Rules{Aliases: map[string][]string{
		"fast": {"b/m"}, "gpt-*": {"m"}, "gpt-4*": {"n"}, "loop": {"pool", "loop"}, "pool": {"loop", "pool"},
		"first": {"n", "m"}, "next": {"missing", "nowhere/m", "down", "b/unlisted", "fast", "n"}, "wait": {"missing", "down"},
	}}, "a: m, n:latest; b: m; c stopped: down")
	for name, want := range map[string]string{
		"fast": "b/m false", "gpt-5": "a/m true", "gpt-4o": "a/n:latest true", "n": "a/n:latest false", "b/unlisted": "b/unlisted false",
		"FAST": "b/m false", "GPT-5": "a/m true", "first": "a/n:latest false", "next": "b/m false", "wait": "c/down false",
	} {
		route, err := r.Model(ModelQuery{Model: name})
		if err != nil {
			t.Fatal(name, err)
		}
		if got := fmt.Sprint(route.Service.Name, "/", route.Model.Name, " ", route.ByPattern); got != want {
			t.Errorf("%s leads to %s, want %s", name, got, want)
		}
	}
	if _, err := r.Model(ModelQuery{Model: "loop"}); !IsNotFound(err) {
		t.Errorf("a loop of aliases gives %v", err)
	}
	var listed []string
	for _, c := range r.Aliases(nil) {
		listed = append(listed, c.Service.Name+"/"+c.Model.Name)
	}
	if got := strings.Join(listed, " "); got != "b/fast a/first b/next c/wait" {
		t.Errorf("the aliases are listed as %s", got)
	}
}

func TestAConversationStaysOnItsCopy(t *testing.T) {
	copyOf := func(services string, conversation int, costly bool) string {
		route, err := routerOf(Rules{}, services).Model(ModelQuery{Model: "m", Affinity: func() Affinity {
			return Affinity{Key: fmt.Append(nil, conversation), Costly: costly}
		}})
		if err != nil {
			t.Fatal(err)
		}
		return route.Service.Name
	}
	shares := map[string]int{}
	for i := range 300 {
		home := copyOf("a: m; b: m; c: m", i, true)
		shares[home]++
		if got := copyOf("a busy: m; b: m; c busy: m", i, true); got != home {
			t.Fatalf("one running call moved a conversation from %s to %s", home, got)
		}
		if got := copyOf("a: m; b: m; c stopped: m", i, true); got == "c" || home != "c" && got != home {
			t.Fatalf("with c stopped, a conversation of %s went to %s", home, got)
		}
		if got := copyOf("a busy: m; b: m; c busy: m", i, false); got != "b" {
			t.Fatalf("a short first turn went to %s, and not to the idle copy", got)
		}
		if got := copyOf("a swamped: m; b: m; c swamped: m", i, true); got != "b" {
			t.Fatalf("a conversation went to %s, which is far busier", got)
		}
	}
	if min(shares["a"], shares["b"], shares["c"]) < 70 {
		t.Errorf("the copies got %v", shares)
	}
}
