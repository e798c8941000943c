package runtimes

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect/openai"
)

var llamaCpp = &Kind{
	Name:             "llama.cpp",
	Port:             8080,
	Dialect:          openai.Service,
	Quirks:           llamaCppQuirks,
	Mend:             mendForLlamaCpp,
	AgentFindsStop:   true,
	IgnoresModelName: true,
	otherPort:        9931,
	snaps:            []string{"llama-cpp"},
	serves:           func(p program) bool { return p.name == "llama-server" || p.name == "llama" && p.command == "serve" },
	recognize:        func(p *probe) bool { return p.get("/").header.Get("Server") == "llama.cpp" },
	check:            checkLlamaCpp,
	warm:             warmLlamaCpp,
	loading:          llamaCppLoading,
	unload: func(model Model) (string, any) {
		if model.worker == "" {
			return "", nil
		}
		return "/models/unload", map[string]string{"model": model.Name}
	},
}

// warmLlamaCpp is for a router: only that has models which are not loaded. It refuses to load
// one whose worker runs, even asleep. Any request wakes that worker, and this one costs least.
func warmLlamaCpp(model Model) (string, any) {
	if model.worker == "sleeping" || model.worker == "loading" {
		return "/tokenize", map[string]string{"model": model.Name, "content": ""}
	}
	return "/models/load", map[string]string{"model": model.Name}
}

func llamaCppLoading(p *probe, model string) (bool, error) {
	for _, item := range p.get(modelsPath).json.Get("data").Array() {
		if status := item.Get("status.value").Str; item.Get("id").Str == model && status != "unloaded" {
			return status == "loading", nil
		}
	}
	return false, fmt.Errorf("llama-server could not load %s: its log says why", model)
}

// checkLlamaCpp never asks for /metrics or /slots, which would keep a sleeping model awake.
func checkLlamaCpp(p *probe, previous State) State {
	if !p.cached && p.get("/health").status == http.StatusServiceUnavailable || p.get(modelsPath).status == http.StatusServiceUnavailable {
		return State{Health: Starting, Detail: "It is loading its model."}
	}
	state := p.listed(func(item gjson.Result, model *Model) {
		// A router shows the options with which it starts each worker.
		args := texts(item.Get("status.args"))
		readLlamaCppModel(item, args, model)
		model.Weights = p.client.weights(p.client.localPath(valueAfter(args, "--model")), args, weightsIn(previous, model.Name))
	})
	// The list of models is open to all, so only /props shows that a key is wanted.
	if p.cached && previous.NeedsKey || !p.cached && p.get("/props").unauthorized() {
		state.NeedsKey, state.Detail = true, p.wantsKey().Detail
	}
	state.Version = p.version(previous, "/props", "build_info")
	if len(state.Models) == 1 && state.Models[0].worker == "" && !state.NeedsKey {
		model, typed := &state.Models[0], previous.memo.typed
		model.Weights = weightsIn(previous, model.Name)
		if !p.cached {
			model.Weights = p.client.weights(p.client.localPath(p.get("/props").json.Get("model_path").Str), p.client.Process.Args, model.Weights)
		}
		if typed.Name != model.Name && !p.get("/props").json.Get("is_sleeping").Bool() {
			typed = Model{Name: model.Name, Type: llamaCppType(p, model.Type)}
		}
		if typed.Name == model.Name {
			model.Type, state.memo.typed = typed.Type, typed
		}
	}
	return state
}

// valueAfter returns the value of an option, or "".
func valueAfter(args []string, option string) string {
	if i := slices.Index(args, option); i >= 0 && i+1 < len(args) {
		return args[i+1]
	}
	return ""
}

func readLlamaCppModel(item gjson.Result, args []string, model *Model) {
	model.worker = strings.Clone(item.Get("status.value").Str)
	model.Loaded = model.worker == "" || model.worker == "loaded"
	model.Size, model.Context = item.Get("meta.size").Int(), int(item.Get("meta.n_ctx").Int())
	for _, alias := range texts(item.Get("aliases")) {
		if alias != model.Name {
			model.Aliases = append(model.Aliases, alias)
		}
	}
	number := func(option string) int {
		n, _ := strconv.Atoi(valueAfter(args, option)) // what is no number is unknown
		return n
	}
	for _, arg := range args {
		if option, ok := strings.CutPrefix(arg, "--"); ok && model.Type != RerankModel && (strings.HasPrefix(option, "embedding") || strings.HasPrefix(option, "rerank")) {
			model.setType(option)
		}
	}
	if model.Context == 0 {
		model.Context = max(0, number("--ctx-size")) / max(1, number("--parallel"))
	}
}

// llamaCppType tells whether a server with one model was started to embed or to rerank, which no GET shows.
// It answers 501 on a route that is off. On one that is on it refuses an empty request, so nothing runs.
func llamaCppType(p *probe, guess string) string {
	switch status := p.post("/v1/embeddings", struct{}{}).status; {
	case status == http.StatusNotImplemented:
		return ChatModel
	case status != http.StatusBadRequest:
		return guess
	case p.post("/v1/rerank", struct{}{}).status == http.StatusBadRequest:
		return RerankModel
	}
	return EmbeddingModel
}
