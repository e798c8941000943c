package bridge

import (
	"net/http"
	"net/url"
	"strings"

	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/dialect/native"
	"paperclip-discoverer/internal/dialect/ollama"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/dialect/responses"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/paperclip"
)

// The routes that other packages call.
const (
	DiscoveryPath = "/_paperclip-discovery"
	TunnelPath    = "/_paperclip-tunnel"
)

// handler answers a request, or returns an error for the route's errorEncoder.
type handler func(*Bridge, *exchange) error

// route is one row of the route table. Every POST route is a call: it counts against
// the limits, its body is read before its handler runs, and it is recorded in the metrics.
type route struct {
	// method is empty for a route whose handler takes any, and does all of the above by itself.
	method string
	// A path that ends in * matches by prefix.
	path string
	// trust is the least that a caller needs. Another machine gets only the routes that say auth.Peer, and must name a service in each call.
	trust auth.TrustLevel
	// pinnable routes also answer under /s/NAME, under /m/MODEL, and under both in that order.
	pinnable    bool
	encodeError errorEncoder
	handle      handler
}

func routeTable() []route {
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{post, paperclip.ExecutePath, auth.Peer, true, envelopeError, (*Bridge).execute},
		{post, ChatPath, auth.Site, true, plainError, translated(nil, native.Chat)},
		{post, "/v1/code", auth.Site, true, plainError, translated(nil, native.Code)},
		{post, "/v1/agent", auth.Site, true, plainError, translated(nil, native.Agent)},
		{post, openai.Service.Path, auth.Peer, true, clientError, passable(openai.Service, openai.Client)},
		{post, openai.CompletionsPath, auth.Peer, true, clientError, passable(openai.Service, openai.Completions)},
		{post, openai.EmbeddingsPath, auth.Peer, true, clientError, embed(openai.Service, openai.Embeddings)},
		{post, responses.Service.Path, auth.Site, true, clientError, (*Bridge).respond},
		{post, messagesPath, auth.Peer, true, clientError, passable(anthropic.Service, anthropic.Client)},
		{post, messagesPath + "/count_tokens", auth.Peer, true, clientError, (*Bridge).countTokens},
		{post, ollama.Service.Path, auth.Peer, true, ollamaError, translated(ollama.Service, ollama.Chat)},
		{post, ollama.GeneratePath, auth.Peer, true, ollamaError, translated(ollama.Service, ollama.Generate)},
		{post, ollama.EmbedPath, auth.Peer, true, ollamaError, embed(ollama.Service, ollama.Embed)},
		{post, ollama.EmbeddingsPath, auth.Peer, true, ollamaError, embed(ollama.Service, ollama.Embeddings)},
		{post, "/v1/audio/transcriptions", auth.Peer, true, clientError, mediaRoute(runtimes.TranscriptionModel)},
		{post, "/v1/audio/speech", auth.Peer, true, clientError, mediaRoute(runtimes.SpeechModel)},
		{post, "/v1/images/generations", auth.Peer, true, clientError, mediaRoute(runtimes.ImageModel)},
		{post, "/v1/rerank", auth.Peer, true, clientError, mediaRoute(runtimes.RerankModel)},
		{post, "/infill", auth.Peer, true, clientError, mediaRoute(runtimes.ChatModel)},
		{get, "/api/version", auth.Site, true, ollamaError, (*Bridge).ollamaVersion},
		{get, "/api/tags", auth.Site, true, ollamaError, ollamaList(false)},
		{get, "/api/ps", auth.Site, true, ollamaError, ollamaList(true)},
		{post, "/api/show", auth.Site, true, ollamaError, (*Bridge).ollamaShow},
		{post, "/api/pull", auth.Site, true, ollamaError, (*Bridge).ollamaRefused},
		{post, "/api/push", auth.Site, true, ollamaError, (*Bridge).ollamaRefused},
		{post, "/api/create", auth.Site, true, ollamaError, (*Bridge).ollamaRefused},
		{post, "/api/copy", auth.Site, true, ollamaError, (*Bridge).ollamaRefused},
		{post, "/api/blobs/*", auth.Site, true, ollamaError, (*Bridge).ollamaRefused},
		{http.MethodDelete, "/api/delete", auth.Site, true, ollamaError, (*Bridge).ollamaRefused},
		{get, ModelsPath, auth.Site, true, clientError, limited((*Bridge).listModels)},
		{get, ModelsPath + "/*", auth.Site, true, clientError, limited((*Bridge).showModel)},
		{"", mcpPath, auth.Site, true, mcpError, limited((*Bridge).mcp)},
		{get, DiscoveryPath, auth.Site, false, plainError, limited((*Bridge).discovery)},
		{get, runtimes.SharedPath, auth.Peer, true, plainError, (*Bridge).shared},
		{get, healthPath, auth.Site, true, plainError, (*Bridge).health},
		{get, TunnelPath, auth.Unpaired, false, plainError, (*Bridge).openTunnel},
		{get, "/", auth.Own, false, plainError, (*Bridge).page},
		{get, "/_paperclip-assets/*", auth.Own, false, plainError, (*Bridge).page},
		{get, "/_paperclip-calls", auth.Own, false, plainError, (*Bridge).recentCalls},
		{get, "/metrics", auth.Own, false, plainError, (*Bridge).metrics},
	}
}

// newExchange finds a request's route. The route is nil when there is none.
func (b *Bridge) newExchange(w http.ResponseWriter, r *http.Request, who auth.Principal) *exchange {
	x := &exchange{bridge: b, w: w, r: r}
	x.Principal = who
	path, pinned := strings.CutPrefix(r.URL.Path, "/s/")
	if pinned {
		x.Pinned, _, _ = strings.Cut(path, "/")
		path = path[len(x.Pinned):]
	}
	x.chatModel, path = cutModel(path, r.URL)
	x.route, x.wildcard = b.findRoute(path)
	if x.route != nil && x.chatModel != "" && !x.route.pinnable {
		x.route = nil
	}
	if x.route != nil && pinned && (!x.route.pinnable || x.Pinned == "") {
		x.route = nil
	}
	return x
}

// cutModel takes /m/MODEL from the start of path, which is the end of u's. A slash in the model's name is escaped.
func cutModel(path string, u *url.URL) (model, rest string) {
	if !strings.HasPrefix(path, "/m/") {
		return "", path
	}
	before := strings.Count(strings.TrimSuffix(u.Path, path), "/")
	segments := strings.Split(u.EscapedPath(), "/")
	if len(segments) < before+3 {
		return "", path
	}
	model, _ = url.PathUnescape(segments[before+2]) // EscapedPath is always valid
	if rest, ok := strings.CutPrefix(path, "/m/"+model); ok && model != "" {
		return model, rest
	}
	return "", path
}

func (b *Bridge) findRoute(path string) (_ *route, wildcard string) {
	if exact := b.routes[path]; exact != nil {
		return exact, ""
	}
	for pattern, r := range b.routes {
		if prefix, ok := strings.CutSuffix(pattern, "*"); ok && strings.HasPrefix(path, prefix) {
			return r, path[len(prefix):]
		}
	}
	return nil, ""
}
