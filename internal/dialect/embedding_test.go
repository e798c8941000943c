package dialect_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/ollama"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

var embeddingReplies = []struct {
	service           *dialect.Service
	count, dimensions int
	// want is empty for a reply that must be refused.
	body, want string
}{
	{openai.Service, 2, 0, `{"data":[{"index":1,"embedding":[2]},{"index":0,"embedding":[1]}]}`, "[[1] [2]]"},
	{openai.Service, 2, 2, `{"data":[{"embedding":[3,4,12]},{"embedding":[0,0,1]}]}`, "[[0.6,0.8] [0,0]]"},
	{openai.Service, 2, 0, `{"data":[{"embedding":[1]}]}`, ""},
	{openai.Service, 1, 0, `{"data":[{"embedding":[[1],[2]]}]}`, ""},
	{openai.Service, 1, 0, `{"data":[{"embedding":[null]}]}`, ""},
	{ollama.Service, 1, 0, `{"embeddings":[[1e-40, 3e38, -2E-3]]}`, "[[1e-40, 3e38, -2E-3]]"},
	{ollama.Service, 1, 0, `{"embeddings":[[1e-9,-4e38]]}`, ""},
	{ollama.Service, 1, 0, `{"embeddings":[[1E999]]}`, ""},
	{ollama.Service, 1, 0, `{"embeddings":[[400000000000000000000000000000000000000]]}`, ""},
	{ollama.Service, 1, 0, `{"embeddings":[[1,"2"]]}`, ""},
	{ollama.Service, 1, 4, `{"embeddings":[[1,2]]}`, ""},
	{ollama.Service, 1, 0, `{"embedding":[5]}`, "[[5]]"},
	{ollama.Service, 0, 0, `{"embedding":[]}`, "[]"},
	{ollama.Service, 1, 0, `{"embeddings":[]}`, ""},
	{ollama.Service, 1, 0, `{"embeddings":"none"}`, ""},
}

func TestEachTextGetsOneVectorOfTheSizeAskedFor(t *testing.T) {
	for _, c := range embeddingReplies {
		body, _ := paperclip.ParseJSON([]byte(c.body))
		vectors, err := c.service.Embedder.Decode("it", &llm.Embedding{Count: c.count, Dimensions: c.dimensions}, body)
		if got := fmt.Sprint(vectors.Each); (err != nil) != (c.want == "") || err == nil && got != c.want {
			t.Errorf("%s gave %s, %v", c.body, got, err)
		}
	}
}

func TestAReplyThatIsPassedThroughGetsTheSizeAskedFor(t *testing.T) {
	packed := func(vector string) string { return `"` + new(dialect.Packer).Pack(vector) + `"` }
	reply := func(a, b string) string {
		return `{"data":[{"index":1,"embedding":` + a + `}, {"embedding": ` + b + `,"index":0}],"own":1}`
	}
	for body, want := range map[string]string{
		"\n " + reply("[3,4,12]", "[1, 2]"):        reply("[0.6,0.8]", "[1, 2]"),
		reply(packed("[3,4,12]"), packed("[1,2]")): reply(packed("[0.6,0.8]"), packed("[1,2]")),
		reply("[1,2]", "[1]"):                      "",
		reply(packed("[1]"), "[1,2]"):              "",
		reply(`"?"`, "[1,2]"):                      "",
	} {
		parsed, _ := paperclip.ParseJSON([]byte(body))
		if got, err := openai.Service.Embedder.Fit("it", 2, parsed); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%s gave %s, %v", body, got, err)
		}
	}
}

func FuzzEmbedding(f *testing.F) {
	for _, c := range embeddingReplies {
		f.Add(`{"input":["a","b"],"dimensions":2,"encoding_format":"base64"}`, c.body)
		f.Add(`{"input":"a","prompt":"a","truncate":true,"keep_alive":"1m","options":{"num_ctx":8,"num_gpu":0}}`, c.body)
	}
	f.Fuzz(func(t *testing.T, request, reply string) {
		fields, err := rawjson.ParseBody([]byte(request))
		if err != nil {
			return
		}
		body, _ := paperclip.ParseJSON([]byte(reply))
		if fitted, err := openai.Service.Embedder.Fit("it", 2, body); err == nil && body.Exists() && !json.Valid(fitted) {
			t.Fatalf("the reply is not JSON: %s", fitted)
		}
		for _, client := range []dialect.EmbeddingClient{openai.Embeddings, ollama.Embed, ollama.Embeddings} {
			r, write, err := client(fields)
			if err != nil {
				continue
			}
			for _, embedder := range []*dialect.Embedder{openai.Service.Embedder, ollama.Service.Embedder} {
				w := new(rawjson.Writer)
				embedder.Write(w, r)
				if !json.Valid(w.Bytes()) {
					t.Fatalf("the request is not JSON: %s", w.Bytes())
				}
				if vectors, err := embedder.Decode("it", r, body); err == nil && !json.Valid(write(vectors)) {
					t.Fatalf("the reply is not JSON: %s", write(vectors))
				}
			}
		}
	})
}
