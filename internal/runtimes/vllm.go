package runtimes

import (
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect/openai"
)

var vLLM = &Kind{
	Name:    "vllm",
	Port:    8000,
	Dialect: openai.Service,
	serves: func(p program) bool {
		return p.name == "vllm" && p.command == "serve" || strings.HasPrefix(p.name, "vllm.entrypoints.")
	},
	// Its engines listen for one another.
	isWorker: func(child program) bool { return !strings.HasPrefix(child.name, "vllm::apiserver") },
	recognize: func(p *probe) bool {
		list := p.get(modelsPath)
		// Its key guards only the routes under /v1.
		return ownedBy("vllm")(p) ||
			list.unauthorized() && p.declares("/v1/chat/completions") && p.declares("/detokenize") && p.declares("/version")
	},
	check: func(p *probe, previous State) State {
		state := healthOf(p.get("/health"))
		if state.Health == Healthy {
			state = p.listed(func(item gjson.Result, model *Model) {
				// root is the model behind a --served-model-name: a folder, or a repository's name.
				model.Loaded = true
				if p.client.Local {
					model.Weights = p.client.weights(item.Get("root").Str, nil, weightsIn(previous, model.Name))
				}
			})
		}
		state.Version = p.version(previous, "/version", "version")
		return state
	},
}
