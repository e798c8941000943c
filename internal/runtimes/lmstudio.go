package runtimes

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect/openai"
)

var lmStudio = &Kind{
	Name:    "lmstudio",
	Port:    1234,
	Dialect: openai.Service,
	snaps:   []string{"lm-studio"},
	serves:  named("lm studio", "lm-studio", "llmster"),
	recognize: func(p *probe) bool {
		return p.mayServeModels() && p.get("/lmstudio-greeting").json.Get("lmstudio").Type == gjson.True
	},
	check:      checkLMStudio,
	lacksRoute: func(body []byte) bool { return bytes.HasPrefix(body, []byte(`{"error":"Unexpected endpoint`)) },
	warm:       postName("/api/v1/models/load", "model"),
	unload:     postName("/api/v1/models/unload", "instance_id"),

	IgnoresModelName: true, // while just one model is loaded
}

// checkLMStudio leaves out the models that a call would not load, since a loaded one would answer in their place.
// With just-in-time loading off, those are missing from /v1/models.
func checkLMStudio(p *probe, previous State) State {
	state := listLMStudio(p, previous)
	if !slices.ContainsFunc(state.Models, func(m Model) bool { return !m.Loaded }) {
		return state
	}
	if list := p.get(modelsPath); list.listsModels() {
		served := setOf(list.json.Get("data.#.id"))
		state.Models = slices.DeleteFunc(state.Models, func(m Model) bool { return !m.Loaded && !served[m.Name] })
	}
	if len(state.Models) == 0 {
		state.Detail = "It has no model loaded, and loads none for a call: load one in LM Studio, or turn on its just-in-time loading."
	}
	return state
}

func listLMStudio(p *probe, previous State) State {
	var list answer
	if !p.cached || !previous.memo.oldLMStudio {
		list = p.get("/api/v1/models")
	}
	if !list.unauthorized() && !list.json.Get("models").IsArray() {
		// Before 0.4 there is only this route.
		state := p.stateOf(p.get("/api/v0/models"), "data", "id", func(item gjson.Result, model *Model) {
			model.Loaded, model.Context = item.Get("state").Str == "loaded", int(item.Get("loaded_context_length").Int())
		})
		state.memo.oldLMStudio = true
		return state
	}
	// A model in memory answers to the name of each of its instances. Only an instance has a context: the size is chosen when it is loaded.
	var instances []Model
	state := p.stateOf(list, "models", "key", func(item gjson.Result, model *Model) {
		model.Size = item.Get("size_bytes").Int()
		for _, loaded := range item.Get("loaded_instances").Array() {
			instance := *model
			instance.Name, instance.Loaded = strings.Clone(loaded.Get("id").Str), true
			instance.Context = int(loaded.Get("config.context_length").Int())
			instances = append(instances, instance)
		}
	})
	state.Models = sorted(append(instances, state.Models...))
	return state
}
