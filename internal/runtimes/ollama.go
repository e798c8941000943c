package runtimes

import (
	"bytes"
	"context"
	"hash/crc32"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect/ollama"
)

// Ollama is the kind of `ollama serve`.
var Ollama = &Kind{
	Name:    "ollama",
	Port:    11434,
	Dialect: ollama.Service,
	serves: func(p program) bool {
		return p.name == "ollama" && (p.command == "serve" || p.command == "start" || p.command == "")
	},
	recognize: func(p *probe) bool { return string(bytes.TrimSpace(p.get("/").body)) == "Ollama is running" },
	check:     checkOllama,
	warm:      warmOllama,
	unload: func(model Model) (string, any) {
		return "/api/generate", map[string]any{"model": model.Name, "keep_alive": 0}
	},

	IgnoresModelType: true,
	NewContextSizer:  newOllamaSizer,
}

const (
	// showBudget is how long one check goes on asking about new models. The rest wait for the next check.
	showBudget  = 100 * time.Millisecond
	showTimeout = time.Second
)

// ollamaLibrary is what is known of the models on disk. It never changes once a State holds it.
type ollamaLibrary struct {
	// checksum is of the reply that models were read from.
	checksum uint32
	models   []Model
	// shown holds what /api/show said of each digest. complete is set when no model is left to ask about.
	shown    map[string]ollamaShown
	complete bool
	// fewestFailures is the least number of failures among the models that are left. Only such a model is asked about, so they take turns.
	fewestFailures int
}

type ollamaShown struct {
	answered            bool
	failures            int
	context, ownContext int
	capabilities        []string
	recipe              string
}

func isOllamaWorker(p program) bool {
	return p.name == "ollama" && p.command == "runner" || p.name == "ollama_llama_server"
}

// warmOllama loads a model as our calls want it. From 0.30 on, Ollama would reload it for a call with another "shift".
func warmOllama(model Model) (string, any) {
	body := map[string]any{"model": model.Name, "options": struct {
		Context int `json:"num_ctx,omitempty"`
		Batch   int `json:"num_batch,omitempty"`
	}{model.loadedContext, model.batch}}
	if model.Type == EmbeddingModel {
		return "/api/embed", body
	}
	body["shift"] = false
	return "/api/generate", body
}

func checkOllama(p *probe, previous State) State {
	tags, running := p.get("/api/tags"), p.get("/api/ps")
	version := p.version(previous, "/api/version", "version")
	library := previous.memo.ollama
	if checksum := crc32.ChecksumIEEE(tags.body); library == nil || !library.complete || library.checksum != checksum {
		known := library
		library = &ollamaLibrary{checksum: checksum, shown: map[string]ollamaShown{}, complete: true, fewestFailures: math.MaxInt}
		state := p.stateOf(tags, "models", "name", library.reader(p, known))
		if p.err != nil || state.Detail != "" {
			state.Version, state.memo.ollama = version, known
			return state
		}
		library.models = state.Models
	}

	models := slices.Clone(library.models)
	for _, item := range running.json.Get("models").Array() {
		if i, ok := search(models, item.Get("name").Str); ok {
			models[i].Loaded, models[i].loadedContext = true, int(item.Get("context_length").Int())
		}
	}
	state := State{Version: version, Models: models, memo: memo{ollama: library}}
	if len(models) == 0 {
		state.Detail = "It has no models yet: get one with `ollama pull`."
	}
	return state
}

// reader returns a function that completes one item of /api/tags. known may be nil.
func (l *ollamaLibrary) reader(p *probe, known *ollamaLibrary) func(gjson.Result, *Model) {
	if known == nil {
		known = &ollamaLibrary{}
	}
	deadline := time.Now().Add(showBudget)
	return func(item gjson.Result, model *Model) {
		text := func(path string) string { return strings.Clone(item.Get(path).Str) }
		details := &Details{
			Digest: text("digest"), Modified: text("modified_at"), Format: text("details.format"), Family: text("details.family"),
			ParameterSize: text("details.parameter_size"), Quantization: text("details.quantization_level"),
		}
		model.Size, model.Cloud, model.Details = item.Get("size").Int(), item.Get("remote_host").Str != "", details
		shown, ok := l.shown[details.Digest]
		if !ok {
			shown = known.shown[details.Digest]
		}
		if !model.Cloud { // the question would leave this machine
			if !shown.answered && shown.failures <= known.fewestFailures && time.Now().Before(deadline) {
				shown = showOllama(p, model.Name, shown.failures)
			}
			l.shown[details.Digest] = shown
			if !shown.answered {
				l.complete, l.fewestFailures = false, min(l.fewestFailures, shown.failures)
			}
		}
		if shown.capabilities == nil { // newer versions have these in the list too
			shown.capabilities, shown.context = texts(item.Get("capabilities")), max(shown.context, int(item.Get("details.context_length").Int()))
		}
		if strings.HasSuffix(details.Family, "bert") {
			model.Type = EmbeddingModel
		}
		model.Context, model.ownContext, details.Capabilities = shown.context, shown.ownContext, shown.capabilities
		details.Recipe = shown.recipe
		model.setType(shown.capabilities...)
	}
}

// showOllama asks for a model's capabilities and context. It has a probe of its own: a failure here does not make Ollama unhealthy.
func showOllama(p *probe, name string, failures int) ollamaShown {
	ctx, cancel := context.WithTimeout(p.ctx, showTimeout)
	defer cancel()
	reply := newProbe(ctx, p.client).post("/api/show", map[string]string{"model": name})
	if reply.status == 0 || reply.status >= http.StatusInternalServerError {
		return ollamaShown{failures: failures + 1}
	}
	info := reply.json.Get("model_info")
	shown := ollamaShown{
		answered: true, capabilities: texts(reply.json.Get("capabilities")), recipe: ollamaRecipe(reply.json.Get("modelfile").Str),
		context: int(info.Get(gjson.Escape(info.Get(`general\.architecture`).Str + ".context_length")).Int()),
	}
	for line := range strings.Lines(reply.json.Get("parameters").Str) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[0] == "num_ctx" {
			shown.ownContext, _ = strconv.Atoi(fields[1]) // any other value leaves the size to be measured
		}
	}
	return shown
}
