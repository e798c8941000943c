// Package auth decides who may call, for the agent and for wrapped programs alike.
package auth

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rs/cors"

	"paperclip-discoverer/internal/loopback"
)

// Policy is what the user has allowed beyond loopback. The zero Policy allows nothing more.
type Policy struct {
	// Host is the host part of the listen address, accepted in the Host header.
	Host string
	// Origins are the allowed sites, written as browsers send them.
	Origins []string
	// Token admits other accounts and machines, and unlocks services with a stored key.
	Token string
	// RequireToken trusts no caller for where it connects from, since behind a proxy all look local. See LacksToken.
	RequireToken bool
	// MCPToken admits them too, and unlocks MCP servers. Neither token stands for the other.
	MCPToken string
}

// Gate checks each request before any route sees it. Its server must set http.Server.ConnContext to ConnContext.
type Gate struct {
	policy atomic.Pointer[Policy]
	cors   *cors.Cors
}

// New returns a gate that enforces policy.
func New(policy Policy) *Gate {
	g := &Gate{cors: cors.New(cors.Options{
		// Only admitted requests get this far.
		AllowOriginFunc:     func(string) bool { return true },
		AllowedMethods:      []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodDelete},
		AllowedHeaders:      []string{"*"},
		AllowPrivateNetwork: true,
		MaxAge:              600,
		ExposedHeaders: []string{
			"X-Paperclip-Nonce", "X-Paperclip-Service", "X-Paperclip-Model", "X-Paperclip-Error", "X-Paperclip-Dropped",
			"X-Should-Retry", "Retry-After", "ETag", "Mcp-Session-Id",
		},
	})}
	g.Set(policy)
	return g
}

// Set replaces the policy, from the next request on.
func (g *Gate) Set(policy Policy) { g.policy.Store(&policy) }

// Admit returns who is calling, or an error that says why they may not.
// A route must still compare the caller's TrustLevel with its own, and ask LacksToken.
func (g *Gate) Admit(r *http.Request) (Principal, error) {
	policy := g.policy.Load()
	conn, _ := r.Context().Value(connKey{}).(*connection)
	if conn == nil {
		return Principal{}, errors.New("the connection is unknown to the gate")
	}
	target := url.URL{Host: r.Host}
	ownHost := policy.acceptsHost(target.Hostname(), conn.server.Addr())
	if !ownHost && !policy.RequireToken {
		return Principal{}, fmt.Errorf("the host name %q is not this machine's: use 127.0.0.1 or localhost", r.Host)
	}
	caller := Principal{Origin: r.Header.Get("Origin"), Trust: Own, Token: policy.hasToken(r.Header)}
	if caller.Token {
		caller.shownToken = policy.Token
	}
	if holds(r.Header, policy.MCPToken) {
		caller.MCPToken, caller.shownMCPToken = true, policy.MCPToken
	}
	caller.needsToken = policy.RequireToken
	if caller.Token || caller.MCPToken {
		caller.conn = conn
	} else if !caller.needsToken {
		if err := conn.check(); err != nil {
			return Principal{}, err
		}
	}

	site := r.Header.Get("Sec-Fetch-Site")
	// A dev server that forwards to us leaves its own port in Host.
	direct := ownHost && target.Port() == conn.port
	switch {
	case caller.Origin == "" && site == "cross-site" && !isStatusPageLink(r):
		return Principal{}, errors.New("a page on another site may not call this machine's services")
	case caller.Origin == "":
		if site == "same-site" && !isStatusPageLink(r) || site != "" && !direct {
			caller.Trust = Local
		}
	case direct && caller.Origin == "http://"+r.Host:
	default:
		var err error
		if caller.Trust, err = policy.trustOf(caller.Origin); err != nil {
			return Principal{}, err
		}
	}
	caller.ownPage = caller.Trust == Own && (caller.Origin != "" || site == "same-origin")
	return caller, nil
}

// Recheck says whether a caller that was admitted earlier still is. Open tunnels outlive edits of the policy.
func (g *Gate) Recheck(caller Principal) error {
	policy := g.policy.Load()
	if caller.shownMCPToken != "" && !matches(caller.shownMCPToken, policy.MCPToken) {
		return errors.New("the MCP token was replaced")
	}
	if caller.shownToken != "" && !policy.isToken(caller.shownToken) {
		if err := caller.conn.check(); err != nil {
			return fmt.Errorf("the token was replaced: %w", err)
		}
	}
	if caller.Trust != Site || caller.viaExtension {
		return nil
	}
	_, err := policy.trustOf(caller.Origin)
	return err
}

// HoldsToken reports whether an exchange in a tunnel has today's token: in its own headers,
// since a page's WebSocket cannot carry one, or from when caller opened the tunnel.
func (g *Gate) HoldsToken(caller Principal, r *http.Request) bool {
	policy := g.policy.Load()
	return policy.isToken(caller.shownToken) || policy.hasToken(r.Header)
}

// LacksToken reports whether a caller must show a token and has not. Such a caller is admitted from any address
// and under any Host, but only for a preflight, the agent's health, and a tunnel, whose exchanges are asked again.
func (g *Gate) LacksToken(caller Principal) bool {
	return !caller.Token && !caller.MCPToken && (caller.needsToken || g.policy.Load().RequireToken)
}

// CORS adds the CORS headers for an admitted request, and reports whether it was a preflight, now answered.
func (g *Gate) CORS(w http.ResponseWriter, r *http.Request) (answered bool) {
	if r.Header.Get("Origin") == "" {
		return false
	}
	g.cors.HandlerFunc(w, r)
	return r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
}

func (p *Policy) acceptsHost(host string, server netip.Addr) bool {
	// The second test is for a wildcard listen address. It is safe, since DNS rebinding needs a host name.
	return loopback.IsHost(host) || host == server.String() || p.Host != "" && strings.EqualFold(host, p.Host)
}

func (p *Policy) trustOf(origin string) (TrustLevel, error) {
	host, web := webHost(origin)
	switch {
	case web && loopback.IsHost(host):
		return Local, nil
	case web && slices.Contains(p.Origins, origin):
		return Site, nil
	case strings.HasPrefix(origin, "chrome-extension://"):
		return Unpaired, nil
	}
	return Unpaired, fmt.Errorf("the origin %s may not call this machine's services: allow it in the extension, or add it to origins in the config",
		strconv.Quote(origin))
}

func (p *Policy) hasToken(h http.Header) bool { return holds(h, p.Token) }

func (p *Policy) isToken(text string) bool { return matches(text, p.Token) }

func holds(h http.Header, token string) bool {
	scheme, bearer, _ := strings.Cut(h.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && matches(bearer, token) || matches(h.Get("X-Api-Key"), token)
}

func matches(text, token string) bool {
	return text != "" && subtle.ConstantTimeCompare([]byte(text), []byte(token)) == 1
}

// isStatusPageLink reports whether the user followed a link to the status page.
func isStatusPageLink(r *http.Request) bool {
	return r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Mode") == "navigate"
}

// Origins returns the sites that the policy allows. The caller must not change the slice.
func (g *Gate) Origins() []string { return g.policy.Load().Origins }
