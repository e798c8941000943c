package openai

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// EmbeddingsPath is the route of a request for vectors.
const EmbeddingsPath = "/v1/embeddings"

var embedder = &dialect.Embedder{
	Write: func(w *rawjson.Writer, r *llm.Embedding) string {
		w.Raw(`{"model":`).String(r.Model).Field("input", r.Input)
		dialect.WriteDimensions(w, r).Raw("}")
		for _, option := range r.Options {
			r.Dropped.Add("options." + option.Name)
		}
		return EmbeddingsPath
	},
	Read: readVectors,
}

// readVectors walks each object once, since every search of a field would pass over the numbers again.
func readVectors(body gjson.Result) (vectors []gjson.Result, tokens int64) {
	type item struct {
		index  int64
		vector gjson.Result
	}
	var items []item
	reply := body.Map()
	for _, data := range reply["data"].Array() {
		fields := data.Map()
		items = append(items, item{fields["index"].Int(), fields["embedding"]})
	}
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(a.index, b.index) })
	for _, each := range items {
		vectors = append(vectors, each.vector)
	}
	return vectors, reply["usage"].Get("prompt_tokens").Int()
}

// Embeddings serves a caller of /v1/embeddings.
func Embeddings(body rawjson.Object) (*llm.Embedding, func(llm.Vectors) []byte, error) {
	f := &dialect.Fields{Object: body}
	r, format := f.Embedding("input"), f.Text("encoding_format")
	if format != "" && format != "float" && format != "base64" {
		f.Check(dialect.Bad("encoding_format", "must be float or base64"))
	}
	if r.Count == 0 {
		f.Check(dialect.Bad("input", "is empty: it must be a string or a list of strings"))
	}
	f.Ignore("user")
	f.DropRest(&r.Dropped, "")
	packed := format == "base64"
	return r, func(v llm.Vectors) []byte {
		var p dialect.Packer
		w := dialect.NewVectorWriter(v).Raw(`{"object":"list","model":`).String(v.Model).Key("data")
		dialect.WriteVectors(w, v, func(i int, vector string) {
			w.Raw(`{"object":"embedding","index":`).Int(int64(i)).Key("embedding")
			if packed {
				w.Raw(`"`).Raw(p.Pack(vector)).Raw(`"}`)
			} else {
				w.Raw(vector).Raw("}")
			}
		})
		return w.Raw(`,"usage":{"prompt_tokens":`).Int(v.Tokens).Key("total_tokens").Int(v.Tokens).Raw("}}").Bytes()
	}, dialect.Invalid(f.Err)
}
