// Package runtimes knows each kind of service: how to recognise it, how to ask
// for its health and models, and how to speak its chat format. One file holds one kind.
package runtimes

import (
	"net/http"
	"slices"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/rawjson"
)

// Kind is one sort of service.
type Kind struct {
	Name string
	// Port is its default port, or 0.
	Port int
	// URL is the address of its maker's hosted API, which a service of this kind in the config gets by default. It may be empty.
	URL string
	// Generic is set where unrelated programs share the kind, so that it does not tell which program this is.
	Generic bool
	// Dialect is the chat format that serves our own chat routes best.
	Dialect *dialect.Service
	// Quirks are the fields that translation must not send, since the server would ignore them.
	Quirks dialect.Quirks
	// Mend, unless nil, takes a chat that is passed through, and returns the fields to set in it so that the server honours it.
	// A name may be a path, with dots. An error refuses the call.
	Mend func(body rawjson.Object) (changes rawjson.Object, err error)
	// AgentFindsStop is set where the agent looks for stop sequences itself, to tell which one matched, and then hangs up.
	// That does not suit Ollama: it counts tokens only at the end, and after a hang-up its model may take no more calls.
	AgentFindsStop bool
	// OffersActions is set where a service takes actions. A service of any other kind only serves models.
	OffersActions bool
	// Relayed is set where the service is reached through another agent, which translates each call and sizes its context.
	Relayed bool
	// SpeaksMCP is set where calls go through an MCP session. A child of such a kind speaks on its stdin and stdout.
	SpeaksMCP bool
	// Guarded is set where a service acts for the user, so that every caller needs permission for it.
	Guarded bool
	// Changed is set where a service tells of its changes. It returns a channel that is closed when a check would answer differently.
	Changed func(*Client) <-chan struct{}
	// Describes is set where a service may be sent paperclip.describe.
	Describes bool
	// IgnoresModelName is set where a server answers with a model of its own when it is asked for one that it does not list.
	IgnoresModelName bool
	// IgnoresModelType is set where a server would run a model on the route for another type, and cut its input there.
	IgnoresModelType bool
	// Concurrency is how many calls a server can take at a time, or 0 for any number.
	Concurrency int
	// NewContextSizer is set where the caller must choose the size of a model's context. It returns the sizer of one call.
	NewContextSizer func(*ContextSizes, ContextNeed) ContextSizer

	// otherPort is a second default port, or 0.
	otherPort int
	// specializes is a generic kind whose checks would disturb a server of this one.
	specializes *Kind
	// snaps are the names of its snaps, besides Name.
	snaps []string
	// serves reports whether a program is this kind's server.
	serves func(program) bool
	// isWorker reports whether a child of that server is only its worker. A llama-server always is.
	isWorker func(child program) bool
	// recognize reports whether the replies are this kind's. It sends only GET.
	recognize func(*probe) bool
	// check asks for health and models. It loads and wakes nothing.
	check func(p *probe, previous State) State
	// warm returns the POST that loads a model. It is nil where none is safe to send.
	warm func(Model) (path string, body any)
	// unload is like warm, and frees a model's memory. It returns no path for a model that cannot be unloaded.
	unload func(Model) (path string, body any)
	// loading is set where the reply to warm's POST comes at once. It reports whether the model is still on its way.
	loading func(p *probe, model string) (bool, error)
	// lacksRoute is set where a server answers 200 to a route that it lacks. It reports whether body is such a reply.
	lacksRoute func(body []byte) bool
}

// kinds is in the order of recognition: an imitator stands before what it imitates.
// LM Studio logs an error for each path that it lacks, so it stands before the kinds that ask for one.
// Of two with one port, the first is the likelier.
var kinds = []*Kind{
	llamaCppPython, Agent, llamaCpp, dockerModelRunner, openClaw, lemonade, exo, lmStudio, koboldCpp, localAI, Ollama,
	sgLang, gpt4All, kokoro, jan, speaches, vLLM, liteLLM, tgi, mlxLM, Anthropic, OpenAI, Paperclip, MCP,
}

// ByName returns the kind of that name, or nil.
func ByName(name string) *Kind {
	if name == Peer.Name {
		return Peer
	}
	return find(func(k *Kind) bool { return k.Name == name })
}

// ByPort returns a kind whose default port this is, or nil.
func ByPort(port int) *Kind {
	return find(func(k *Kind) bool { return port != 0 && (k.Port == port || k.otherPort == port) })
}

// BySnap returns the kind that a snap of that name runs, or nil.
func BySnap(name string) *Kind {
	return find(func(k *Kind) bool { return !k.Generic && (k.Name == name || slices.Contains(k.snaps, name)) })
}

// Names lists every kind.
func Names() (names []string) {
	for _, k := range kinds {
		names = append(names, k.Name)
	}
	slices.Sort(names)
	return names
}

func find(match func(*Kind) bool) *Kind {
	if i := slices.IndexFunc(kinds, match); i >= 0 {
		return kinds[i]
	}
	return nil
}

// StatusOf returns the HTTP status that a reply of this kind really means.
func (k *Kind) StatusOf(status int, body []byte) int {
	if status == http.StatusOK && k.lacksRoute != nil && k.lacksRoute(body) {
		return http.StatusNotFound
	}
	return status
}
