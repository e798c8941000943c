package auth

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

// Guard says who may use a service whose tools act for the user: an MCP server.
type Guard struct {
	Service string
	// Program identifies the program that has the name now.
	Program string
	// Origins are the pages that the config allows for this service.
	Origins []string
}

// CanUse reports whether the caller has the user's permission for a guarded service. The agent's own token does not
// count, since `discoverer env` hands it to other programs. Nor does a grant for a service with a stored key.
func (c Principal) CanUse(guard Guard) bool {
	switch {
	case c.Control || c.MCPToken:
		return true
	case c.Origin == "":
		return false
	case guard.Program != "" && c.Programs[guard.Service] == guard.Program:
		return true
	}
	return slices.Contains(guard.Origins, c.Origin) && c.originTrusted()
}

// originTrusted is false for a caller that came in by a token from another machine or account, since any program can state an origin.
// Behind a proxy, that may be any caller.
func (c Principal) originTrusted() bool {
	return !c.needsToken && (c.conn == nil || c.conn.check() == nil)
}

// Rights returns a key that is equal for two callers only if they may do the same. It holds their tokens.
func (c Principal) Rights() string {
	believed := c.Origin != "" && c.originTrusted()
	key := append(make([]byte, 0, 256), byte(c.Trust))
	for _, flag := range []bool{believed, c.Token, c.MCPToken, c.Control, c.viaExtension, c.ownPage, c.needsToken} {
		key = strconv.AppendBool(key, flag)
	}
	for _, text := range []string{c.Origin, c.shownToken, c.shownMCPToken} {
		key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
	}
	if c.Grants != nil || c.Programs != nil {
		key = fmt.Appendf(key, "%q %q", c.Grants, c.Programs)
	}
	return string(key)
}

// CanSee reports whether the caller is shown more of a guarded service than that it exists.
func (c Principal) CanSee(guard Guard) bool { return c.ownPage || c.CanUse(guard) }

// HoldsMCPToken is HoldsToken for the token that opens MCP servers.
func (g *Gate) HoldsMCPToken(caller Principal, r *http.Request) bool {
	policy := g.policy.Load()
	return matches(caller.shownMCPToken, policy.MCPToken) || holds(r.Header, policy.MCPToken)
}
