package tunnel

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"

	"github.com/coder/websocket/wsjson"
)

// Pairing is what the agent knows of the extension.
type Pairing struct {
	// Connected counts the paired connections that are open. An idle extension keeps none.
	Connected int
	// Version is that of the extension that last paired, or empty.
	Version string
	// Refused is set when the last attempt failed the challenge.
	Refused bool
}

// Pairing returns the present state of pairing.
func (s *Server) Pairing() Pairing {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pairing
}

func (s *Server) updatePairing(change func(*Pairing)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.pairing)
}

// pairingMessage is any of the four messages of the challenge.
type pairingMessage struct {
	Version string `json:"version,omitempty"`
	Nonce   string `json:"nonce,omitempty"`
	Proof   string `json:"proof,omitempty"`
	Paired  bool   `json:"paired,omitempty"`
}

// pair runs the challenge in which each side proves that it has the secret, without sending it.
func (c *connection) pair(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, pairingTimeout)
	defer cancel()
	var hello, answer pairingMessage
	if wsjson.Read(ctx, c.socket, &hello) != nil {
		return false
	}
	s, nonce := c.server, rand.Text()
	local, _ := ctx.Value(http.LocalAddrContextKey).(*net.TCPAddr)
	port := local.AddrPort().Port()
	challenge := pairingMessage{Version: s.Version, Nonce: nonce, Proof: proof(s.Secret, "agent", port, hello.Nonce, nonce)}
	if wsjson.Write(ctx, c.socket, challenge) != nil || wsjson.Read(ctx, c.socket, &answer) != nil {
		return false
	}
	paired := s.Secret != "" && hmac.Equal([]byte(answer.Proof), []byte(proof(s.Secret, "extension", port, hello.Nonce, nonce)))
	s.updatePairing(func(p *Pairing) {
		p.Refused = !paired
		if paired {
			p.Version = hello.Version
		}
	})
	return wsjson.Write(ctx, c.socket, pairingMessage{Paired: paired}) == nil && paired
}

// proof returns an HMAC of both nonces. It covers the side, so that it cannot be sent back, and the port,
// so that a program on the agent's old port cannot relay a proof from the new one.
func proof(secret, side string, port uint16, extensionNonce, agentNonce string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%s\n%d\n%s\n%s", side, port, extensionNonce, agentNonce)
	return hex.EncodeToString(mac.Sum(nil))
}
