package dialect

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

const (
	// MaxToolCalls is how many calls one reply may have.
	MaxToolCalls = 1024
	// tooManyCalls completes a sentence that starts with the name of the service.
	tooManyCalls = "sent more tool calls than one reply may hold"
)

// Calls puts a reply's tool calls together from their pieces.
type Calls struct {
	all []*PendingCall
	// open finds a call by the index that its pieces carry.
	open map[int64]*PendingCall
	size int
}

// PendingCall is a tool call as far as it has come.
type PendingCall struct {
	// Position counts the reply's calls from 0.
	Position  int
	ID, Name  string
	Arguments []byte
	// provisional is set while Arguments are those that Begin gave.
	provisional bool
}

// Add adds a piece to the call at an index, and returns that call. Servers bend the format in three ways: they give
// each piece a new id, split a name, or use one index for all calls. So only a name can start another call at an index.
func (c *Calls) Add(index int64, id, name, arguments string) *PendingCall {
	call := c.open[index]
	if call != nil && call.isRepeatedBy(id, name, arguments) {
		return call
	}
	c.size += len(id) + len(name) + len(arguments)
	if c.tooLarge() {
		return new(PendingCall)
	}
	if call == nil || call.isFollowedBy(id, name, arguments) {
		call = &PendingCall{Position: len(c.all)}
		if c.open == nil {
			c.open = map[int64]*PendingCall{}
		}
		c.open[index], c.all = call, append(c.all, call)
	}
	if call.ID == "" {
		call.ID = strings.Clone(id)
	}
	if name != "" && name != call.Name && (len(call.Arguments) == 0 || call.Name == "") { // some servers repeat the name
		call.Name += strings.Clone(name)
	}
	if call.provisional && arguments != "" {
		call.Arguments, call.provisional = nil, false
	}
	call.Arguments = append(call.Arguments, arguments...)
	return call
}

// Begin is Add for a first piece whose arguments stand only if no later piece has any.
func (c *Calls) Begin(index int64, id, name, arguments string) {
	c.Add(index, id, name, arguments).provisional = true
}

// isRepeatedBy reports whether a piece is the whole call once more. Taken for another call, it would run the tool twice.
func (p *PendingCall) isRepeatedBy(id, name, arguments string) bool {
	return id != "" && id == p.ID && name == p.Name && arguments == string(p.Arguments) && rawjson.IsObject(p.Arguments)
}

// isFollowedBy reports whether a piece at the call's index is the start of another call.
func (p *PendingCall) isFollowedBy(id, name, arguments string) bool {
	switch {
	case name == "" || p.Name == "":
		return false
	case name != p.Name:
		return len(p.Arguments) > 0 || id != "" && p.ID != "" && id != p.ID
	case len(p.Arguments) == 0:
		return false
	}
	// The last check reads all arguments so far, so few pieces may come to it.
	arguments = strings.TrimSpace(arguments)
	begins := strings.HasPrefix(arguments, "{") || arguments == "" && id != "" && id != p.ID
	return begins && bytes.HasSuffix(bytes.TrimSpace(p.Arguments), []byte("}")) && rawjson.IsObject(p.Arguments)
}

// Has reports whether a call has begun at an index.
func (c *Calls) Has(index int64) bool { return c.open[index] != nil }

// At returns the call at a position.
func (c *Calls) At(position int) *PendingCall { return c.all[position] }

// Len returns the number of calls so far.
func (c *Calls) Len() int { return len(c.all) }

// Size returns the number of bytes taken so far.
func (c *Calls) Size() int { return c.size }

func (c *Calls) tooLarge() bool { return c.size > paperclip.MaxBody || len(c.all) > MaxToolCalls }

// Whole returns the calls, or else a problem, which completes a sentence that starts with the name of the service.
// With cutOff set, it leaves out the calls that are not whole.
func (c *Calls) Whole(cutOff bool) (calls []llm.Call, problem string) {
	if c.tooLarge() {
		return nil, tooManyCalls
	}
	seen := map[string]bool{}
	for _, p := range c.all {
		arguments := bytes.TrimSpace(p.Arguments)
		switch whole := p.Name != "" && rawjson.IsObject(arguments); {
		case cutOff && !whole:
			continue
		case p.Name == "":
			return nil, "sent a tool call with no name"
		case !whole && len(arguments) > 0:
			return nil, fmt.Sprintf("called the tool %q with arguments that are not a whole JSON object", apierror.Clip(p.Name, 100))
		}
		if p.ID == "" || seen[p.ID] {
			p.ID = NewID("call_")
		}
		seen[p.ID] = true
		calls = append(calls, llm.Call{ID: p.ID, Name: p.Name, Arguments: cmp.Or(string(arguments), "{}")})
	}
	return calls, ""
}

// NewID returns an id with at least 128 random bits.
func NewID(prefix string) string { return prefix + rand.Text() }
