package runtimes

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"net/http"
	"strconv"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
)

const (
	// ollamaLeastContext is the smallest context that Ollama gives a model unless it is told otherwise.
	ollamaLeastContext = 4096
	// ollamaEmbeddingBatch is the longest input that Ollama embeds from 0.30 on, whatever the context, unless it is asked for a larger batch.
	ollamaEmbeddingBatch = 2048
	// replyTokens are left for the reply: a prompt that only just fits would have its answer cut short.
	replyTokens = 1024
	// bytesPerToken gives a high estimate of a prompt's tokens. Few texts have fewer bytes to a token.
	bytesPerToken = 3
	// A prompt whose estimate is hopelessFactor times the limit is refused without being sent.
	hopelessFactor = 10
)

// ollamaSizer grows Ollama's context to fit a prompt. Ollama reloads a model whenever
// its size changes, so all calls share one size, which only grows while Ollama runs.
type ollamaSizer struct {
	ContextNeed
	all    *ContextSizes
	record *modelSizes
	// estimate is how many tokens the call needs.
	estimate int
	// size and batch are what the latest attempt asked for. before holds the record as it was before this call raised it, if it did.
	size, batch int
	before      *sizes
}

func newOllamaSizer(all *ContextSizes, need ContextNeed) ContextSizer {
	s := &ollamaSizer{ContextNeed: need, all: all, record: all.of(need), estimate: need.PromptBytes / bytesPerToken}
	if need.Model.Type != EmbeddingModel {
		s.estimate += replyTokens
	}
	s.Asked = s.withinModel(need.Asked)
	return s
}

func (s *ollamaSizer) Size(ctx context.Context) (int, error) {
	if s.Model.Cloud {
		return 0, nil
	}
	wanted := min(s.estimate, s.limit())
	if current := s.current(); s.estimate > current || s.Asked > current {
		s.measureOwn(ctx)
		if s.estimate > hopelessFactor*s.Usable() {
			return 0, s.errTooLong()
		}
		current = s.current()
		if wanted > current || s.Asked > current {
			s.raise(wanted)
		}
	}
	known := s.known()
	s.batch = known.batch
	s.size = s.shared(known)
	if s.size <= known.own || known.own == 0 && s.size <= ollamaLeastContext {
		s.size = 0
	}
	return s.size, nil
}

func (s *ollamaSizer) Batch() int { return s.batch }

func (s *ollamaSizer) Grow(ctx context.Context, status int, message string) (bool, error) {
	tooLong := dialect.OverflowIn(message) != nil // /api/embeddings says so with 500, and the other routes with 400
	if !tooLong && status >= http.StatusInternalServerError && s.before != nil {
		// There may be no memory for that size. Calls that need less must not fail too.
		s.all.update(s.record, func(now *sizes) { now.raised, now.asked, now.batch = s.before.raised, s.before.asked, s.before.batch })
	}
	if !tooLong || s.Model.Cloud {
		return false, nil
	}
	s.before = nil // the model did load at this size
	s.measureOwn(ctx)
	refused := cmp.Or(s.size, s.known().own, ollamaLeastContext)
	batch := cmp.Or(s.batch, ollamaEmbeddingBatch)
	switch {
	case s.current() > refused || s.known().batch > batch: // Ollama's own size is larger, or another call has raised it
	case s.Model.Type == EmbeddingModel && batch < refused:
		s.all.update(s.record, func(now *sizes) {
			s.before = new(*now)
			now.batch = max(now.batch, min(roundUp(max(2*batch, s.estimate)), refused))
		})
	case refused >= s.limit():
		return false, s.errTooLong()
	default:
		s.raise(max(2*refused, s.estimate))
	}
	return true, nil
}

func (s *ollamaSizer) Filled(ctx context.Context, tokens int) {
	if s.Model.Cloud || tokens < s.current() {
		return
	}
	s.measureOwn(ctx)
	if current := s.current(); tokens >= current && current < s.limit() {
		s.raise(2 * current)
	}
}

func (s *ollamaSizer) Usable() int {
	if s.Model.Cloud {
		return s.Model.Context
	}
	known := s.known()
	return max(s.limit(), known.own, s.shared(known), s.Asked)
}

// known returns the model's record. Ollama's own size is in it if that was measured, or is set where we can see it.
func (s *ollamaSizer) known() sizes {
	known := s.all.update(s.record, nil)
	inEnv, _ := strconv.Atoi(s.Env["OLLAMA_CONTEXT_LENGTH"])
	known.own = s.withinModel(cmp.Or(known.own, s.Model.ownContext, max(inEnv, 0)))
	return known
}

// shared returns the size that all calls ask for, if that is above Ollama's own. A model that someone loaded with more keeps it.
func (s *ollamaSizer) shared(known sizes) int {
	loaded := s.Model.loadedContext
	if loaded == s.Model.Context {
		loaded = 0 // a larger size may have been cut to this one, and Ollama reloads if it is then asked for by number
	}
	return max(min(known.raised, s.limit()), known.asked, loaded)
}

// current returns the size that a call gets now.
func (s *ollamaSizer) current() int {
	known := s.known()
	return max(s.shared(known), cmp.Or(known.own, s.withinModel(ollamaLeastContext)))
}

// raise makes room for that many tokens, and for what the caller asked.
// Other calls see the size at once, or they would reload the model at the old one.
func (s *ollamaSizer) raise(tokens int) {
	s.all.update(s.record, func(now *sizes) {
		s.before = new(*now)
		now.raised = max(now.raised, min(roundUp(tokens), s.limit()))
		now.asked = max(now.asked, s.Asked)
	})
}

// roundUp returns a power of two, so that a growing conversation seldom reloads the model.
func roundUp(tokens int) int { return 1 << bits.Len(uint(max(tokens, 1)-1)) }

// limit is the largest size that we may choose by ourselves.
func (s *ollamaSizer) limit() int { return s.withinModel(s.MaxContext) }

func (s *ollamaSizer) withinModel(tokens int) int {
	return min(tokens, cmp.Or(s.Model.Context, math.MaxInt))
}

// measureOwn learns Ollama's own size, once in each of its runs. That depends on the
// machine's memory, and shows only on a model that is loaded with no size asked for.
func (s *ollamaSizer) measureOwn(ctx context.Context) {
	select {
	case s.record.measuring <- struct{}{}:
		defer func() { <-s.record.measuring }()
	case <-ctx.Done():
		return
	}
	if known := s.known(); known.own > 0 || known.raised > 0 {
		return
	}
	p := newProbe(ctx, s.Client)
	if p.post(warmOllama(Model{Name: s.Model.Name, Type: s.Model.Type})).status != http.StatusOK {
		return
	}
	for _, item := range p.get("/api/ps").json.Get("models").Array() {
		if name := item.Get("name").Str; name == s.Model.Name || name == s.Model.Name+":latest" {
			s.all.update(s.record, func(now *sizes) { now.own = int(item.Get("context_length").Int()) })
		}
	}
}

func (s *ollamaSizer) errTooLong() error {
	usable := s.Usable()
	e := apierror.TooLong(s.Model.Name, 0, usable)
	if usable != s.Model.Context {
		return e.WithRemedy("shorten it, or raise max_context in the config")
	}
	return e
}
