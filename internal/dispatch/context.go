package dispatch

import (
	"context"
	"time"

	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/registry"
)

// contextSizing sizes the context of one call, for the kinds that need it. For any other it does nothing.
type contextSizing struct {
	dispatcher *Dispatcher
	call       *Call
	// promptBytes is the size of the prompt, or of the longest input.
	promptBytes int
	// asked is the size that the caller asks for, in tokens, or 0. A page has no say.
	asked int
	// sizer belongs to the service and the model that got the latest attempt. It is nil if that service sizes its own context.
	sizer  runtimes.ContextSizer
	client *runtimes.Client
	model  string
}

// newContextSizing returns the sizing of a call.
func (d *Dispatcher) newContextSizing(c *Call) *contextSizing {
	return &contextSizing{dispatcher: d, call: c}
}

// contextSizer returns nil for a service that sizes its own context.
func (d *Dispatcher) contextSizer(s *registry.Service, model runtimes.Model, promptBytes, asked int) runtimes.ContextSizer {
	if s.Runtime.NewContextSizer == nil {
		return nil
	}
	return s.Runtime.NewContextSizer(&d.contextSizes, runtimes.ContextNeed{
		Service: s.Name, Client: s.Client, Env: s.Env, Model: model,
		PromptBytes: promptBytes, Asked: asked, MaxContext: d.settings.Load().MaxContext,
	})
}

// sizeFor returns the size to ask for in the next attempt, or 0 to ask for none.
func (z *contextSizing) sizeFor(ctx context.Context, s *registry.Service, model runtimes.Model) (int, error) {
	if z.call.FromPage() {
		z.asked = 0
	}
	if s.Runtime.Relayed {
		return z.asked, nil // the other agent decides
	}
	if z.client != s.Client || z.model != model.Name {
		z.sizer, z.client, z.model = z.dispatcher.contextSizer(s, model, z.promptBytes, z.asked), s.Client, model.Name
	}
	if z.sizer == nil {
		return 0, nil
	}
	return z.sizer.Size(ctx)
}

// batch returns the size of batch to ask for along with what sizeFor returned, or 0.
func (z *contextSizing) batch() int {
	if z.sizer == nil {
		return 0
	}
	return z.sizer.Batch()
}

// ended takes the ending of a reply, so that one that filled the context has more room when it is asked for again.
func (z *contextSizing) ended(ctx context.Context, ending *llm.Ending) {
	if z.sizer != nil && ending.Reason == llm.Length {
		// The caller may have left at the last event. The model is loaded, so any question to its service is quick.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		z.sizer.Filled(ctx, int(ending.Usage.Input+ending.Usage.Output))
	}
}

// grow takes a service's refusal, and reports whether to try again with a larger context.
func (z *contextSizing) grow(ctx context.Context, status int, message string) (retry bool, err error) {
	if z.sizer == nil {
		return false, nil
	}
	return z.sizer.Grow(ctx, status, message)
}
