package ollama

import (
	"strconv"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// The routes of a request for vectors. The second is the older: it takes one text, and does not scale its vector.
const (
	EmbedPath      = "/api/embed"
	EmbeddingsPath = "/api/embeddings"
)

var embedder = &dialect.Embedder{
	Write: func(w *rawjson.Writer, r *llm.Embedding) string {
		path, input := EmbedPath, "input"
		if r.Unscaled {
			path, input = EmbeddingsPath, "prompt"
		}
		w.Raw(`{"model":`).String(r.Model).Field(input, r.Input).Field("keep_alive", r.KeepAlive)
		dialect.WriteDimensions(w, r)
		closeOptions(w.Key("truncate").Raw(strconv.FormatBool(r.Truncate)).Raw(`,"options":{`), &r.Loading)
		return path
	},
	Read: func(body gjson.Result) ([]gjson.Result, int64) {
		if one := body.Get("embedding"); one.Get("0").Exists() {
			return []gjson.Result{one}, 0
		}
		return body.Get("embeddings").Array(), body.Get("prompt_eval_count").Int()
	},
}

// Embed serves a caller of /api/embed. Ollama cuts a long text unless told not to; the agent does only when told to.
func Embed(body rawjson.Object) (*llm.Embedding, func(llm.Vectors) []byte, error) {
	r, err := readEmbedding(body, "input")
	return r, func(v llm.Vectors) []byte {
		w := dialect.NewVectorWriter(v).Raw(`{"model":`).String(v.Model).Key("embeddings")
		return dialect.WriteVectors(w, v, func(_ int, vector string) { w.Raw(vector) }).Key("prompt_eval_count").Int(v.Tokens).Raw("}").Bytes()
	}, err
}

// Embeddings serves a caller of /api/embeddings.
func Embeddings(body rawjson.Object) (*llm.Embedding, func(llm.Vectors) []byte, error) {
	r, err := readEmbedding(body, "prompt")
	r.Unscaled = true
	if r.Input.IsArray() {
		err = dialect.Invalid(dialect.Bad("prompt", "must be a string"))
	}
	return r, func(v llm.Vectors) []byte {
		return []byte(`{"embedding":` + append(v.Each, "[]")[0] + "}")
	}, err
}

func readEmbedding(body rawjson.Object, input string) (*llm.Embedding, error) {
	f := &dialect.Fields{Object: body}
	r := f.Embedding(input)
	r.Truncate, r.KeepAlive = f.Bool("truncate", false), f.Value("keep_alive")
	f.Within("options", func(f *dialect.Fields) {
		r.Context = int(max(f.Int("num_ctx"), 0))
		r.Options = f.Rest()
	})
	f.DropRest(&r.Dropped, "")
	return r, dialect.Invalid(f.Err)
}
