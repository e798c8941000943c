package runtimes

import (
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/dialect/responses"
)

// Dialects returns the dialects in which to try a chat whose caller speaks client, which may be nil.
// Each is tried only if the service has no route for the one before.
//
// A known kind has the one that serves it best: its own Responses and Messages routes, if any, lose history, cut prompts or
// write streams that clients reject. Nothing is known of a plain OpenAI-compatible server, so it gets the caller's own first.
// Another agent speaks them all, and gets the caller's own so that no field is lost on the way.
func (k *Kind) Dialects(client *dialect.Service) []*dialect.Service {
	switch {
	case k.Relayed && client != nil && client != responses.Service: // stored responses must stay on this agent
		return []*dialect.Service{client}
	case !k.is(OpenAI):
		return []*dialect.Service{k.Dialect}
	case client == anthropic.Service:
		return []*dialect.Service{client, openai.Service, responses.Service}
	case client == responses.Service:
		return []*dialect.Service{client, openai.Service}
	}
	return []*dialect.Service{openai.Service, responses.Service}
}

// MayCountTokens reports whether a service of the kind may have Anthropic's count_tokens route.
func (k *Kind) MayCountTokens() bool {
	return k.is(OpenAI) || k.is(llamaCpp) || k.is(vLLM) || k.Relayed || k.Dialect == anthropic.Service
}

// is compares by name, since the kind of a shared service is a copy.
func (k *Kind) is(other *Kind) bool { return k.Name == other.Name }
