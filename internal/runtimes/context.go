package runtimes

import (
	"context"
	"sync"

	"paperclip-discoverer/internal/upstream"
)

// ContextNeed is what one call needs of a model's context.
type ContextNeed struct {
	Service string
	// Client is nil while the service is down. Env holds its process's variables, where those are within reach.
	Client *Client
	Env    map[string]string
	Model  Model
	// PromptBytes is the size of the text. Asked is the size of context that the caller wants at least, or 0.
	PromptBytes, Asked int
	// MaxContext is the largest size that we may choose by ourselves.
	MaxContext int
}

// ContextSizer chooses the context size that one call asks a service for. Sizes are in tokens.
type ContextSizer interface {
	// Size returns the size for the next attempt. 0 leaves the service's own.
	Size(ctx context.Context) (int, error)
	// Batch returns how many tokens that attempt must have the service take in at once. 0 leaves the service's own.
	Batch() int
	// Grow takes the status and the message of a refusal. It reports whether the prompt was too long,
	// and so did not run, and a larger size is worth another attempt. An error says that no size is large enough.
	Grow(ctx context.Context, status int, message string) (retry bool, err error)
	// Filled takes the tokens of a prompt and of a reply that ran out of room. If they filled the context, later calls get more.
	Filled(ctx context.Context, tokens int)
	// Usable returns the largest size that a call can get. It sends nothing.
	Usable() int
}

// ContextSizes remembers the size that each model's context has grown to. The zero value is ready for concurrent use.
type ContextSizes struct {
	mu     sync.Mutex
	models map[modelKey]*modelSizes
}

type modelKey struct{ service, model string }

// modelSizes is what is known of one model in one run of its service. The lock of ContextSizes guards its numbers.
type modelSizes struct {
	// run is the pool of that run. A service that restarts has a new one, and may have new settings.
	run *upstream.Pool
	// measuring is held by the call that asks for the service's own size.
	measuring chan struct{}
	sizes
}

// sizes are 0 until they are known.
type sizes struct {
	// own is what the service gives the model when no size is asked for.
	own int
	// raised is the largest size that we have chosen, and asked the largest that a caller has.
	raised, asked int
	// batch is the largest batch that we have chosen.
	batch int
}

// of returns the record of a model. That of a model which is not listed, or whose service is down, is not kept.
func (c *ContextSizes) of(need ContextNeed) *modelSizes {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := modelKey{need.Service, need.Model.Name}
	if known := c.models[key]; known != nil && need.Client != nil && known.run == need.Client.Pool {
		return known
	}
	record := &modelSizes{measuring: make(chan struct{}, 1)}
	if need.Client != nil && need.Model.Type != "" {
		if c.models == nil {
			c.models = map[modelKey]*modelSizes{}
		}
		record.run, c.models[key] = need.Client.Pool, record
	}
	return record
}

// update applies change, unless that is nil, to a record's numbers, and returns them.
func (c *ContextSizes) update(record *modelSizes, change func(*sizes)) sizes {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change != nil {
		change(&record.sizes)
	}
	return record.sizes
}
