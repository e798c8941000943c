// Package llm is a chat in no wire format: one Request, and the Events of its reply.
// Every dialect translates to and from it, so no dialect needs to know another.
//
// A Request copies nothing. Its texts are views of the caller's body, still escaped as JSON.
package llm

import (
	"iter"
	"slices"
	"strings"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/rawjson"
)

// Request is one chat call.
type Request struct {
	Model    string
	Messages List[Message]
	Tools    List[Tool]

	ToolChoice ToolChoice
	// OneToolCall forbids several tool calls in one reply.
	OneToolCall bool
	Format      Format
	// MaxTokens limits the reply, unless it is 0.
	MaxTokens int64
	Sampling  Sampling
	// Stop is a string or a list of strings, any of which ends the reply.
	Stop rawjson.Value
	// ReportsStop is set where the caller is told which of them did.
	ReportsStop bool
	// RunningUsage asks for the usage with every token, since the reply may not be read to its end.
	RunningUsage bool
	// Effort is how hard to think: NoEffort, a level such as "low" or "high", or empty for the model's own choice.
	Effort rawjson.Text
	// Logprobs asks for the probability of each token, and of its TopLogprobs likeliest rivals.
	Logprobs    bool
	TopLogprobs rawjson.Value
	// Completion is set for a call that continues one text, which is the last message.
	Completion *Completion
	Loading

	// Dropped names what the caller sent that no field here holds.
	Dropped Dropped
	// Detach is set where the reply is written with views of the caller's body. It makes the writer give them up.
	Detach func()
}

// Loading is how a model is to run, which only Ollama's API lets a call say.
type Loading struct {
	// Context is the size of context to ask for, in tokens. 0 leaves it alone.
	Context int
	// Batch is how many tokens the model is to take in at once. 0 leaves it alone.
	Batch int
	// KeepAlive is how long to keep the model loaded.
	KeepAlive rawjson.Value
	// Options are the settings that have no other field here, under Ollama's names.
	Options rawjson.Object
}

// Completion is what a call to continue a text has beyond a chat. With none of it set, a chat of one turn will do.
type Completion struct {
	// Raw sends the text with no template around it, and Template with that one.
	Raw      bool
	Template rawjson.Text
	// PreferRaw is Raw where that is how the service continues a text.
	PreferRaw bool
	// Suffix is the text after the gap to fill.
	Suffix rawjson.Text
	// History is the Ending.History of the call before.
	History rawjson.Value
}

// MayCallTools reports whether the model is offered any tool.
func (r *Request) MayCallTools() bool { return r.Tools.Len() > 0 && r.ToolChoice.Mode != NoTool }

// NoEffort turns thinking off.
const NoEffort = "none"

// Sampling holds numbers as the caller wrote them. Any may be absent.
type Sampling struct {
	Temperature, TopP, TopK, MinP, Seed, PresencePenalty, FrequencyPenalty, RepeatPenalty rawjson.Value
}

// All yields each setting with the name that most dialects give it.
func (s *Sampling) All() iter.Seq2[string, *rawjson.Value] {
	return func(yield func(string, *rawjson.Value) bool) {
		_ = yield("temperature", &s.Temperature) && yield("top_p", &s.TopP) && yield("top_k", &s.TopK) &&
			yield("min_p", &s.MinP) && yield("seed", &s.Seed) && yield("presence_penalty", &s.PresencePenalty) &&
			yield("frequency_penalty", &s.FrequencyPenalty) && yield("repeat_penalty", &s.RepeatPenalty)
	}
}

// Tool is a function that the model may ask for.
type Tool struct {
	Name, Description rawjson.Text
	// Grammar, if there is one, is the form of a tool's free text. The model reads it after the description.
	Grammar rawjson.Text
	// Schema is the JSON Schema of its arguments.
	Schema rawjson.Value
	Strict bool
}

// ToolChoice says whether the model must call a tool.
type ToolChoice struct {
	Mode ToolMode
	// Name, with RequireTool, is the one tool that will do.
	Name rawjson.Text
}

// ToolMode is how free the model is to call tools.
type ToolMode uint8

// The modes.
const (
	AnyOrNoTool ToolMode = iota
	NoTool
	RequireTool
)

// Format is the form that the reply's text must have.
type Format struct {
	JSON bool
	// Schema, if there is one, is a JSON Schema that the reply must fit. Name labels it.
	Schema rawjson.Value
	Name   rawjson.Text
	Strict bool
}

// Size returns how many bytes of text the model is to read, and how many images.
func (r *Request) Size() (text, images int) {
	if c := r.Completion; c != nil {
		text = len(c.Suffix) + len(c.History)
	}
	return text + r.Messages.text + r.Tools.text, r.Messages.images
}

// EstimateTokens returns a high guess at the size of the prompt, for a service that cannot count it.
func (r *Request) EstimateTokens() int {
	const bytesPerToken, tokensPerMessage, tokensPerImage = 3, 4, 1500
	text, images := r.Size()
	return (text+bytesPerToken-1)/bytesPerToken + r.Messages.Len()*tokensPerMessage + images*tokensPerImage
}

// Weight estimates the size of the request in JSON.
func (r *Request) Weight() int {
	weight := r.Messages.weight + r.Tools.weight + len(r.Format.Schema) + len(r.Stop)
	for _, option := range r.Options {
		weight += len(option.Name) + len(option.Value)
	}
	if c := r.Completion; c != nil {
		weight += len(c.Template) + len(c.Suffix) + len(c.History)
	}
	return weight
}

// Dropped names what a call leaves out, each once. It stops at as many as a header can show.
type Dropped []string

// Add notes a name. It keeps a copy, since a name may be a view of the caller's body.
func (d *Dropped) Add(name string) {
	const most, longest = 32, 80
	name = apierror.Clip(name, longest)
	if len(*d) < most && !slices.Contains(*d, name) {
		*d = append(*d, strings.Clone(name))
	}
}
