package dispatch

import (
	"context"
	"errors"
	"net/http"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/internal/upstream"
	"paperclip-discoverer/registry"
)

// errNoTexts ends a call that has nothing to embed. The agent answers it, unless it may go on to load the model.
var errNoTexts = errors.New("there is no text to embed")

// Embed delivers a call for vectors. It is passed through if the service speaks callerDialect. Otherwise client reads it for translation.
func (d *Dispatcher) Embed(ctx context.Context, c *Call, raw RawCall, callerDialect *dialect.Service, client dialect.EmbeddingClient) (Reply, error) {
	var (
		// embedder is nil while the call is passed through.
		embedder *dialect.Embedder
		request  *llm.Embedding
		write    func(llm.Vectors) []byte
		path     string
	)
	f := dialect.Fields{Object: raw.Fields}
	dimensions := f.Dimensions()
	if f.Err != nil {
		return Reply{}, dialect.Invalid(f.Err)
	}
	if raw.Fields.Get("embed_dtype") != "" { // vLLM then packs numbers of another size, and checks "dimensions" itself
		dimensions = 0
	}
	q, sizing := d.modelQuery(raw.Model, c.Pinned), d.newContextSizing(c)
	q.Type = runtimes.EmbeddingModel
	del, refusal, err := d.deliverModelCall(ctx, c, q, sizing, func(s *registry.Service, model runtimes.Model) (_ *upstream.Request, err error) {
		spoken := s.Runtime.Dialect
		if s.Runtime.Relayed {
			spoken = callerDialect
		}
		embedder, path = spoken.Embedder, raw.Path
		if embedder == nil && !callerDialect.Passable() {
			return nil, apierror.Invalid("model", "%s has no models that make vectors", s.Name).WithRemedy("choose an embedding model")
		}
		if embedder == nil || spoken == callerDialect && spoken.Passable() {
			embedder = nil
			return d.passingRequest(c, &raw, s)
		}
		if request, write, err = client(raw.Fields); err != nil {
			return nil, err
		}
		sizing.promptBytes, sizing.asked, request.Model = request.Longest, request.Context, model.Name
		if request.Count == 0 && (!spoken.LoadsOnEmptyCall || c.FromPage()) {
			c.Service = s.Name
			return nil, errNoTexts
		}
		c.limitLoading(&request.Loading, &request.Dropped)
		if request.Context, err = sizing.sizeFor(ctx, s, model); err != nil {
			return nil, err
		}
		request.Batch = sizing.batch()
		size := len(c.Body) + len(model.Name) + 128
		if err := d.reserveCopy(c, size); err != nil {
			return nil, err
		}
		w := rawjson.NewWriter(size)
		path = embedder.Write(w, request)
		c.Dropped = request.Dropped
		return s.Client.Request(http.MethodPost, path, w.Bytes()), nil
	}, nil)
	if errors.Is(err, errNoTexts) {
		return Reply{ServiceStatus: http.StatusOK, Body: write(llm.Vectors{Model: c.Model})}, nil
	}
	if err != nil {
		return Reply{}, err
	}
	if request != nil { // nothing may hold a view of the body once it is released
		request = &llm.Embedding{Model: c.Model, Count: request.Count, Dimensions: request.Dimensions}
	}
	d.releaseRequest(c)
	if del.StatusCode/100 != 2 {
		return del.refusalReply(path, refusal), nil
	}
	reply, body, err := del.wholeReply(path)
	if err != nil || reply.Refusal != nil {
		return reply, err
	}
	if embedder == nil {
		if dimensions > 0 {
			reply.Body, err = callerDialect.Embedder.Fit(c.Service, dimensions, body)
		}
		return reply, err
	}
	vectors, err := embedder.Decode(c.Service, request, body)
	if err != nil {
		return Reply{}, err
	}
	c.TokensIn = vectors.Tokens
	reply.Body = write(vectors)
	return reply, nil
}
