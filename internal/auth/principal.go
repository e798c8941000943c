package auth

import (
	"fmt"
	"net/url"
	"slices"

	"paperclip-discoverer/internal/loopback"
)

// TrustLevel is how much a caller may see and do. Each level includes the ones before it.
type TrustLevel int

const (
	// Unpaired is a browser extension that has proved nothing. It may only open the tunnel, in order to pair.
	Unpaired TrustLevel = iota
	// Peer is a paired machine. It gets only the routes that have this very level, and only the services that are shared.
	Peer
	// Site is an allowed web site. It may call services but learns no details of the machine.
	Site
	// Local is a page on a loopback origin.
	Local
	// Own is a program that is not a browser, or a page that this server itself served.
	Own
)

// Principal is someone whom the gate admitted.
type Principal struct {
	// Origin is the page's origin, or empty when no page is known.
	Origin string
	Trust  TrustLevel
	// Token is set for a holder of the agent's token.
	Token bool
	// MCPToken is set for a holder of the token that opens MCP servers.
	MCPToken bool
	// Control is set for a caller on the control socket, which only the user can reach.
	Control bool
	// Grants names the services with a stored key that the user allowed this page to call.
	Grants []string
	// Programs has the guarded services that the user allowed this page to call, each with the program that it was then.
	Programs map[string]string

	// viaExtension is set when the extension admitted the caller. The extension then also ends its access.
	viaExtension bool
	// ownPage is set for the status page and the extension's popup.
	ownPage bool
	// needsToken is set for a caller who was admitted under RequireToken. It holds for the life of a tunnel.
	needsToken bool
	// shownToken and shownMCPToken are the tokens that the caller was admitted with, and conn is then its connection.
	shownToken, shownMCPToken string
	conn                      *connection
}

// CanUseKeyed reports whether the caller may call a service that has a stored key.
func (c Principal) CanUseKeyed(service string) bool {
	return c.Token || slices.Contains(c.Grants, service)
}

// FromPeer returns the caller for the paired machine of that name. Its Origin, which no page can have, gives it limits of its own.
func FromPeer(machine string) Principal { return Principal{Origin: "peer:" + machine, Trust: Peer} }

// FromExtension returns the caller for a page whose origin and grants the paired extension states.
// An empty origin is the extension's own popup.
func FromExtension(origin string, keyed []string) (Principal, error) {
	caller := Principal{Origin: origin, Trust: Local, Grants: keyed, viaExtension: true, ownPage: origin == ""}
	if origin == "" {
		return caller, nil
	}
	host, ok := webHost(origin)
	if !ok {
		return Principal{}, fmt.Errorf("the origin %q is not a web site, so it cannot be allowed", origin)
	}
	if !loopback.IsHost(host) {
		caller.Trust = Site
	}
	return caller, nil
}

// webHost returns the host name of an http or https origin.
func webHost(origin string) (string, bool) {
	u, err := url.Parse(origin)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || origin != u.Scheme+"://"+u.Host {
		return "", false
	}
	return u.Hostname(), true
}
