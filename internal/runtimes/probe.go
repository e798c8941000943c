package runtimes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/mcpclient"
	"paperclip-discoverer/internal/redact"
	"paperclip-discoverer/internal/syserr"
	"paperclip-discoverer/internal/upstream"
	"paperclip-discoverer/internal/version"
	"paperclip-discoverer/paperclip"
)

const maxProbeReply = 4 << 20

// ErrReplyTooLarge means that a reply to a probe passed the limit.
var ErrReplyTooLarge = fmt.Errorf("its reply is larger than %d MiB", maxProbeReply>>20)

// Client reaches one service.
type Client struct {
	Pool *upstream.Pool
	// Key is the user's stored key for the service, if any.
	Key string
	// Kind is nil until the service is identified.
	Kind *Kind
	// Local is set for a socket of this machine. Process is what is known of its owner.
	Local   bool
	Process Process
	// Endpoint is the rest of an MCP server's address, where the user gave one.
	Endpoint mcpclient.Endpoint
}

// Request returns a request with the headers that every call to this service needs. Nothing in it comes from a caller.
func (c *Client) Request(method, path string, body []byte) *upstream.Request {
	header := append(make(upstream.Header, 0, 6),
		upstream.Field{Name: "User-Agent", Value: "discoverer/" + version.Version}, upstream.Field{Name: "Accept-Encoding", Value: "identity"})
	if body != nil {
		header.Set("Content-Type", "application/json")
	}
	isAnthropic := c.Kind != nil && c.Kind.Dialect == anthropic.Service
	if isAnthropic {
		header.Set("Anthropic-Version", anthropicVersion)
	}
	switch {
	case c.Key == "":
	case isAnthropic:
		header.Set("X-Api-Key", c.Key)
	default:
		header.Set("Authorization", "Bearer "+c.Key)
	}
	return &upstream.Request{Method: method, Path: path, Header: header, Body: body, Secret: c.Key}
}

// Redact takes the stored key out of a service's error message, even a key too short for upstream to redact from all text.
func (c *Client) Redact(words string) string {
	if c.Key == "" {
		return words
	}
	return strings.ReplaceAll(words, c.Key, redact.Mask)
}

// answer is a whole reply to a probe. Its status is 0 when there was none.
type answer struct {
	status int
	header http.Header
	body   []byte
	// json is the body when that is a JSON object or array of sane depth.
	json gjson.Result
}

// probe is one round of questions to a service. It asks each path once, and nothing after a failure.
type probe struct {
	ctx     context.Context
	client  *Client
	answers map[string]answer
	err     error
	faulted bool
	// cached is set when the last check's answers on what seldom changes, such as the version, still hold.
	cached bool
}

func newProbe(ctx context.Context, client *Client) *probe {
	return &probe{ctx: ctx, client: client, answers: map[string]answer{}}
}

func (p *probe) get(path string) answer {
	a, ok := p.answers[path]
	if !ok {
		a = p.send(p.client.Request(http.MethodGet, path, nil))
		p.answers[path] = a
	}
	return a
}

func (p *probe) post(path string, body any) answer {
	text, _ := json.Marshal(body) // our own maps of strings always encode
	return p.send(p.client.Request(http.MethodPost, path, text))
}

// version returns a field of a reply, asked for only when the previous answer is out of date.
func (p *probe) version(previous State, path, field string) string {
	if p.cached {
		return previous.Version
	}
	return strings.Clone(p.get(path).json.Get(field).Str)
}

func (p *probe) send(request *upstream.Request) answer {
	if p.err != nil {
		return answer{}
	}
	request.Close = true
	reply, err := p.client.Pool.Retry(p.ctx, request, 1, func(err error) bool {
		// One dropped connection does not make a service unhealthy, and a GET is safe to repeat.
		return request.Method == http.MethodGet && (errors.Is(err, io.EOF) || syserr.Reset(err))
	})
	if err != nil {
		p.err = err
		return answer{}
	}
	defer reply.Body.Close()
	a := answer{status: reply.StatusCode, header: reply.Header}
	a.body, p.err = io.ReadAll(io.LimitReader(reply.Body, maxProbeReply+1))
	if len(a.body) > maxProbeReply {
		p.err = ErrReplyTooLarge
	}
	if p.err != nil {
		return answer{}
	}
	a.json, _ = paperclip.ParseJSON(a.body) // an answer need not be JSON
	p.faulted = p.faulted || a.serverError()
	return a
}

// serverError reports a 5xx other than 501, which is how Python says that it has no such method.
func (a answer) serverError() bool {
	return a.status >= http.StatusInternalServerError && a.status != http.StatusNotImplemented
}

// unauthorized reports a 401 or a 403: the key is missing or wrong.
func (a answer) unauthorized() bool {
	return a.status == http.StatusUnauthorized || a.status == http.StatusForbidden
}

// declares reports whether the server's OpenAPI document has a route.
func (p *probe) declares(path string) bool {
	return p.get("/openapi.json").json.Get("paths." + gjson.Escape(path)).Exists()
}
