package auth

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
)

const (
	allowedSite = "https://app.example.com"
	testToken   = "the-token"
)

func testGate() *Gate {
	return New(Policy{Host: "box.lan", Origins: []string{allowedSite}, Token: testToken})
}

// request returns a request to 192.168.1.5:22547 with header lines, on a connection whose check gives clientErr.
func request(line string, clientErr error, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	conn := &connection{server: netip.MustParseAddrPort("192.168.1.5:22547"), port: "22547", check: func() error { return clientErr }}
	r := httptest.NewRequestWithContext(context.WithValue(context.Background(), connKey{}, conn), method, path, nil)
	r.Host = "127.0.0.1:22547"
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Set(name, value)
		}
	}
	return r
}

func TestAdmit(t *testing.T) {
	const refused TrustLevel = -1
	stranger := errors.New("another account")
	for name, c := range map[string]struct {
		line      string
		headers   []string
		clientErr error
		want      TrustLevel
		token     bool
	}{
		"a program":                    {want: Own},
		"a program with the token":     {headers: []string{"Authorization: bearer " + testToken}, want: Own, token: true},
		"the token as an API key":      {headers: []string{"X-Api-Key: " + testToken}, want: Own, token: true},
		"a wrong token":                {headers: []string{"Authorization: Bearer other"}, want: Own},
		"another account":              {clientErr: stranger, want: refused},
		"another account, token":       {clientErr: stranger, headers: []string{"X-Api-Key: " + testToken}, want: Own, token: true},
		"another account, wrong token": {clientErr: stranger, headers: []string{"Authorization: Basic " + testToken}, want: refused},

		"localhost":              {headers: []string{"Host: LOCALHOST.:22547"}, want: Own},
		"IPv6 loopback":          {headers: []string{"Host: [::1]:22547"}, want: Own},
		"the listen host":        {headers: []string{"Host: Box.lan:22547"}, want: Own},
		"the server's address":   {headers: []string{"Host: 192.168.1.5:22547"}, want: Own},
		"a rebound name":         {headers: []string{"Host: localhost.example.com:22547"}, want: refused},
		"a rebound name, token":  {headers: []string{"Host: example.com", "X-Api-Key: " + testToken}, want: refused},
		"the status page":        {headers: []string{"Origin: http://127.0.0.1:22547"}, want: Own},
		"a page on localhost":    {headers: []string{"Origin: http://app.localhost:5173"}, want: Local},
		"through a dev server":   {headers: []string{"Host: localhost:5173", "Origin: http://localhost:5173"}, want: Local},
		"a GET by a dev server":  {headers: []string{"Host: localhost:5173", "Sec-Fetch-Site: same-origin"}, want: Local},
		"an allowed site":        {headers: []string{"Origin: " + allowedSite}, want: Site},
		"that site on http":      {headers: []string{"Origin: http://app.example.com"}, want: refused},
		"another site, token":    {headers: []string{"Origin: https://example.org", "X-Api-Key: " + testToken}, want: refused},
		"a name like localhost":  {headers: []string{"Origin: http://localhost.example.com"}, want: refused},
		"a sandboxed page":       {headers: []string{"Origin: null"}, want: refused},
		"an extension":           {headers: []string{"Origin: chrome-extension://abc"}, want: Unpaired},
		"an image on a site":     {line: "GET /", headers: []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: no-cors"}, want: refused},
		"an image on localhost":  {line: "GET /health", headers: []string{"Sec-Fetch-Site: same-site"}, want: Local},
		"a link to the page":     {line: "GET /", headers: []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate"}, want: Own},
		"a link to another path": {line: "GET /health", headers: []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate"}, want: refused},
	} {
		if c.line == "" {
			c.line = "POST /v1/chat"
		}
		caller, err := testGate().Admit(request(c.line, c.clientErr, c.headers...))
		if err != nil {
			caller.Trust = refused
		}
		if caller.Trust != c.want || caller.Token != c.token {
			t.Errorf("%s: got %+v, %v; want trust %d and token %v", name, caller, err, c.want, c.token)
		}
	}
}

func TestNoTokenInThePolicyMatchesNoToken(t *testing.T) {
	if New(Policy{}).HoldsToken(Principal{}, request("GET /", nil, "Authorization: Bearer ", "X-Api-Key: ")) {
		t.Error("an empty token was accepted")
	}
}

func TestAConnectionMustBeKnownAndOnLoopback(t *testing.T) {
	r := httptest.NewRequest(http.MethodGet, "http://127.0.0.1/", nil)
	if _, err := testGate().Admit(r); err == nil {
		t.Error("a request with no recorded connection was admitted")
	}
	if _, err := testGate().Admit(r.WithContext(ConnContext(t.Context(), remoteConn{}))); err == nil || !strings.Contains(err.Error(), "token") {
		t.Errorf("a caller on another machine: got %v", err)
	}
}

type remoteConn struct{ net.Conn }

func (remoteConn) LocalAddr() net.Addr  { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 22547} }
func (remoteConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 2), Port: 50000} }

func TestRecheckFollowsThePolicy(t *testing.T) {
	gate := testGate()
	site, _ := gate.Admit(request("GET /", nil, "Origin: "+allowedSite))
	local, _ := gate.Admit(request("GET /", nil, "Origin: http://localhost:3000"))
	granted, _ := FromExtension(allowedSite, nil)
	if err := gate.Recheck(site); err != nil {
		t.Errorf("before the edit: %v", err)
	}
	gate.Set(Policy{Token: testToken})
	if gate.Recheck(site) == nil {
		t.Error("a site that left the config is still admitted")
	}
	if err := errors.Join(gate.Recheck(local), gate.Recheck(granted)); err != nil {
		t.Errorf("callers that the config does not decide on: %v", err)
	}
}

func TestAReplacedTokenLosesItsRights(t *testing.T) {
	gate, bare := testGate(), request("GET /", nil)
	own, _ := gate.Admit(request("GET /", nil, "X-Api-Key: "+testToken))
	stranger, _ := gate.Admit(request("GET /", errors.New("another account"), "X-Api-Key: "+testToken))
	if !gate.HoldsToken(own, bare) || gate.Recheck(stranger) != nil {
		t.Fatal("the token gives no rights")
	}
	gate.Set(Policy{Token: "new"})
	if gate.HoldsToken(own, bare) || gate.Recheck(stranger) == nil {
		t.Error("the old token still has rights")
	}
	if gate.Recheck(own) != nil || !gate.HoldsToken(own, request("GET /", nil, "X-Api-Key: new")) {
		t.Error("the user's own program lost more than the token's rights")
	}
}

func TestFromExtension(t *testing.T) {
	for origin, want := range map[string]TrustLevel{"": Local, "http://localhost:3000": Local, "https://example.org": Site} {
		caller, err := FromExtension(origin, []string{"claude"})
		if err != nil || caller.Trust != want || !caller.CanUseKeyed("claude") || caller.CanUseKeyed("openai") {
			t.Errorf("%q: got %+v, %v", origin, caller, err)
		}
	}
	for _, origin := range []string{"null", "file://", "chrome-extension://abc", "https://example.org/path", "https://me@example.org"} {
		if _, err := FromExtension(origin, nil); err == nil {
			t.Errorf("%q was accepted", origin)
		}
	}
}

func TestCORSAnswersOnlyPreflights(t *testing.T) {
	for line, preflight := range map[string]bool{"OPTIONS /v1/chat": true, "POST /v1/chat": false} {
		w := httptest.NewRecorder()
		answered := testGate().CORS(w, request(line, nil, "Origin: "+allowedSite, "Access-Control-Request-Method: POST"))
		if got := w.Header().Get("Access-Control-Allow-Origin"); answered != preflight || got != allowedSite {
			t.Errorf("%s: answered %v, allowed origin %q", line, answered, got)
		}
	}
}
