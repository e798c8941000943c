package bridge

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"time"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect/ollama"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/internal/router"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/paperclip"
)

// ollamaAPIVersion is the release of Ollama whose API we serve. Its clients turn features on by this number.
const ollamaAPIVersion = "0.24.0"

// ollamaModel is a model of any service, as Ollama would list it.
type ollamaModel struct {
	Name         string        `json:"name"`
	Model        string        `json:"model"`
	Modified     time.Time     `json:"modified_at"`
	Size         int64         `json:"size"`
	Digest       string        `json:"digest"`
	Details      ollamaDetails `json:"details"`
	Capabilities []string      `json:"capabilities"`
	Context      int           `json:"context_length,omitempty"`
}

type ollamaDetails struct {
	Parent        string   `json:"parent_model"`
	Format        string   `json:"format"`
	Family        string   `json:"family"`
	Families      []string `json:"families"`
	ParameterSize string   `json:"parameter_size"`
	Quantization  string   `json:"quantization_level"`
}

func ollamaModelOf(c router.Candidate) ollamaModel {
	const digestLength = 2 * sha256.Size
	model, told := c.Model, cmp.Or(c.Model.Details, new(runtimes.Details))
	family := cmp.Or(told.Family, "unknown")
	listed := ollamaModel{
		Name: model.Name, Model: model.Name, Size: model.Size, Digest: told.Digest, Capabilities: told.Capabilities, Context: model.Context,
		Details: ollamaDetails{Format: told.Format, Family: family, Families: []string{family}, ParameterSize: told.ParameterSize, Quantization: told.Quantization},
	}
	listed.Modified, _ = time.Parse(time.RFC3339, told.Modified) // the zero time is Ollama's "never"
	if len(listed.Digest) != digestLength {                      // the ollama program needs one, and other clients tell models apart by it
		sum := sha256.Sum256([]byte(c.Service.Name + "/" + model.Name))
		listed.Digest = hex.EncodeToString(sum[:])
	}
	switch {
	case listed.Capabilities != nil:
	case model.Type == runtimes.ChatModel:
		listed.Capabilities = []string{"completion", "tools"} // its server will say if it cannot
	default:
		listed.Capabilities = []string{model.Type}
	}
	return listed
}

func (b *Bridge) ollamaVersion(x *exchange) error {
	return x.sendJSON(map[string]string{"version": ollamaAPIVersion})
}

// ollamaList returns the handler of /api/tags, or with loadedOnly of /api/ps. They leave out the types of model that Ollama's API cannot call.
func ollamaList(loadedOnly bool) handler {
	return limited(func(b *Bridge, x *exchange) error {
		b.Registry.RefreshIfStale(x.ctx())
		candidates, err := b.Dispatcher.Models(x.Pinned)
		if err != nil {
			return err
		}
		models := []ollamaModel{}
		for _, c := range candidates {
			callable := c.Model.Type == runtimes.ChatModel || c.Model.Type == runtimes.EmbeddingModel
			if callable && (!loadedOnly || c.Model.Loaded && !isAlias(c)) {
				models = append(models, ollamaModelOf(c))
			}
		}
		return x.sendJSON(map[string]any{"models": models})
	})
}

func isAlias(c router.Candidate) bool {
	_, own := runtimes.FindModel(c.Service.Models, c.Model.Name)
	_, qualified := runtimes.FindModel(c.Service.Models, strings.TrimPrefix(c.Model.Name, c.Service.Name+"/"))
	return !own && !qualified
}

// ollamaShow answers from the registry. It has no Modelfile, template or path, which are not a caller's to read.
func (b *Bridge) ollamaShow(x *exchange) error {
	fields, err := rawjson.ParseBody(x.Body)
	if err != nil {
		return err
	}
	name, err := stringField(fields, "model")
	if name == "" && err == nil {
		name, err = stringField(fields, "name") // as older clients call it
	}
	if err != nil {
		return err
	}
	found, err := b.Dispatcher.FindModel(x.ctx(), &x.Call, cmp.Or(x.chatModel, name))
	if err != nil {
		if e := apierror.From(err); e.Code == paperclip.ModelNotReady {
			return statusError{http.StatusNotFound, e}
		}
		return err
	}
	model := ollamaModelOf(found)
	info := map[string]any{"general.architecture": model.Details.Family, "general.basename": model.Name}
	if model.Context > 0 {
		info[model.Details.Family+".context_length"] = model.Context
	}
	return x.sendJSON(map[string]any{"details": model.Details, "model_info": info, "capabilities": model.Capabilities, "modified_at": model.Modified})
}

// ollamaRefused answers the routes that change which models there are.
func (b *Bridge) ollamaRefused(x *exchange) error {
	return apierror.New(paperclip.Forbidden, x.route.path, "this is the discoverer agent, which serves the models of your runtimes and does not pull, create, copy or delete any").
		WithRemedy("do that in the runtime itself, such as Ollama on port %d", runtimes.Ollama.Port)
}

func ollamaError(_ *exchange, status int, e *apierror.Error) []byte {
	return ollama.ErrorBody(status, e)
}
