package runtimes

import (
	"slices"
	"strings"
	"unicode"
)

// The types of a model.
const (
	ChatModel          = "chat"
	EmbeddingModel     = "embedding"
	RerankModel        = "rerank"
	SpeechModel        = "speech"
	TranscriptionModel = "transcription"
	ImageModel         = "image"
)

// Model is one model of a service.
type Model struct {
	Name string `json:"name"`
	// Type is one of the types above.
	Type   string `json:"type"`
	Loaded bool   `json:"loaded"`
	// Cloud is set for a model that runs on someone else's machine.
	Cloud bool `json:"cloud,omitempty"`
	// Size is in bytes, and Context in tokens; 0 is unknown.
	Size    int64 `json:"size,omitempty"`
	Context int   `json:"context,omitempty"`
	// Aliases are other names by which its server knows it.
	Aliases []string `json:"aliases,omitempty"`
	// Weights is nil unless its server is on this machine, and tells where they are.
	Weights *Weights `json:"-"`
	// Details is nil unless its server tells them.
	Details *Details `json:"-"`

	// ownContext is the size of context that the model's own settings give it, and loadedContext the size that it has in memory.
	ownContext, loadedContext int
	// batch is set only for Kind.Warm.
	batch int
	// worker is set where a router runs the model in a process of its own: it is that process's state.
	worker string
}

// Details are what Ollama tells of a model, and its clients show.
type Details struct {
	Digest, Modified                            string
	Format, Family, ParameterSize, Quantization string
	Capabilities                                []string
	// Recipe is equal for models with the same weights, prompts and sampling. It may be unknown.
	Recipe string
}

// IgnoresImages reports whether the model is one of Ollama's that cannot see. Ollama may answer as if there were no image.
func (m Model) IgnoresImages() bool {
	return m.Details != nil && len(m.Details.Capabilities) > 0 && !slices.Contains(m.Details.Capabilities, "vision")
}

// MayIgnoreFormat reports whether the model is one of Ollama's that can think. Ollama
// holds such a model to a format only after it has thought, and not at all if it does not.
func (m Model) MayIgnoreFormat() bool {
	return m.Details != nil && slices.Contains(m.Details.Capabilities, "thinking")
}

// newModel returns a model whose type is guessed from its name, for servers that do not tell.
// The name is copied, so that the model does not keep a whole reply in memory.
func newModel(name string) Model {
	return Model{Name: strings.Clone(name), Type: typeByName(strings.ToLower(name))}
}

func typeByName(name string) string {
	holds := func(marks ...string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(name, mark) })
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) })
	hasWord := func(marks ...string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return slices.Contains(words, mark) })
	}
	switch {
	case holds("rerank"):
		return RerankModel
	case holds("embed", "minilm", "bge-", "gte-", "e5-small", "e5-base", "e5-large"):
		return EmbeddingModel
	case hasWord("whisper", "transcribe", "parakeet", "asr"):
		return TranscriptionModel
	case hasWord("tts", "xtts", "kokoro"):
		return SpeechModel
	case holds("dall-e", "gpt-image", "stable-diffusion", "stablediffusion", "flux.", "flux-1", "flux1") || hasWord("sdxl"):
		return ImageModel
	}
	return ChatModel
}

// typeWords are the words with which servers say what a model does. Of a model with several, the first type here counts.
var typeWords = []struct {
	modelType string
	words     []string
}{
	{ChatModel, []string{"chat", "completion", "llm", "vlm", "text", "textgeneration"}},
	{RerankModel, []string{"rerank", "reranking"}},
	{EmbeddingModel, []string{"embedding", "embeddings"}},
	{TranscriptionModel, []string{"transcription", "transcript", "transcribe", "automatic-speech-recognition"}},
	{SpeechModel, []string{"speech", "tts", "text-to-speech"}},
	{ImageModel, []string{"image", "texttoimage"}},
}

// setType gives a model the type that its server's words say. Where they say none, it keeps the one that it has.
func (m *Model) setType(words ...string) {
	for _, row := range typeWords {
		if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(row.words, strings.ToLower(word)) }) {
			m.Type = row.modelType
			return
		}
	}
}

// sorted orders models by name, so that a server's own order changes no snapshot, and drops the nameless.
func sorted(models []Model) []Model {
	models = slices.DeleteFunc(models, func(m Model) bool { return m.Name == "" })
	slices.SortStableFunc(models, func(a, b Model) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(models, func(a, b Model) bool { return a.Name == b.Name })
}

// FindModel looks a name up in a State's models, with or without Ollama's default tag.
// Failing that, it takes the one model that has it as an alias, or in other letter case.
func FindModel(models []Model, name string) (found Model, ok bool) {
	short := strings.TrimSuffix(name, ":latest")
	for _, name := range [...]string{name, short, short + ":latest"} {
		if i, ok := search(models, name); ok {
			return models[i], true
		}
	}
	same := func(other string) bool { return strings.EqualFold(strings.TrimSuffix(other, ":latest"), short) }
	for _, model := range models {
		if same(model.Name) || slices.ContainsFunc(model.Aliases, same) {
			if ok {
				return Model{}, false
			}
			found, ok = model, true
		}
	}
	return found, ok
}

func search(models []Model, name string) (int, bool) {
	return slices.BinarySearchFunc(models, name, func(m Model, name string) int { return strings.Compare(m.Name, name) })
}
