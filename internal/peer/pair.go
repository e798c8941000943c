package peer

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	// InvitationTime is the longest that a code works.
	InvitationTime = 10 * time.Minute

	// The routes of pairing itself, which exist only on the port for peers.
	joinPath   = "/_paperclip-join"
	unpairPath = "/_paperclip-unpair"

	maxJoinMessage = 4 << 10
)

var errUsedCode = errors.New("the code was used already or has expired: run `discoverer invite` on the other machine again")

// invitation is a secret that works once. It is kept in memory only.
type invitation struct {
	secret  [secretSize]byte
	expires time.Time
}

// joinMessage is the body of a join, and of its reply, which has no secret.
type joinMessage struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret,omitempty"`
}

// Invite opens the port, and returns a code with which one machine can join this one within the given time.
// With no addresses, the code has this machine's own.
func (p *Peers) Invite(addresses []string, valid time.Duration) (code Code, err error) {
	if valid <= 0 || valid > InvitationTime {
		return code, fmt.Errorf("a code works for at most %v minutes, and for more than no time", InvitationTime.Minutes())
	}
	err = checkAddresses(addresses)
	if err == nil && len(addresses) == 0 {
		addresses, err = ownAddresses()
	}
	if err != nil {
		return code, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.ensureIdentity(); err != nil {
		return code, err
	}
	code = Code{Fingerprint: p.stored.Identity.fingerprint(), Addresses: addresses}
	_, _ = rand.Read(code.Secret[:]) // it never fails
	// Round drops the monotonic clock, which stands still while the machine sleeps.
	p.port.invitations = append(p.port.invitations, invitation{code.Secret, time.Now().Round(0).Add(valid)})
	if err := p.syncPort(); err != nil {
		p.port.invitations = nil
		return Code{}, err
	}
	return code, nil
}

// serveJoin pairs with a machine that shows the secret of an open invitation.
func (p *Peers) serveJoin(w http.ResponseWriter, r *http.Request) {
	var guest joinMessage
	if err := json.NewDecoder(io.LimitReader(r.Body, maxJoinMessage)).Decode(&guest); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	switch err := p.accept(fingerprintOf(r.TLS), guest); {
	case errors.Is(err, errUsedCode):
		w.WriteHeader(http.StatusForbidden)
	case err != nil:
		p.Log.Warn("cannot pair", "error", err)
		w.WriteHeader(http.StatusInternalServerError)
	default:
		_ = json.NewEncoder(w).Encode(joinMessage{Name: ownName()}) // if it has left, it can be invited again
	}
}

func (p *Peers) accept(f Fingerprint, guest joinMessage) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.port.dropExpired()
	i := slices.IndexFunc(p.port.invitations, func(open invitation) bool { return subtle.ConstantTimeCompare(open.secret[:], guest.Secret) == 1 })
	if i < 0 {
		return errUsedCode
	}
	p.port.invitations = slices.Delete(p.port.invitations, i, i+1)
	err := p.update(func(s *stored) error {
		machine, err := s.add(f, guest.Name)
		if err == nil {
			machine.Invited = true
		}
		return err
	})
	if err == nil {
		p.Log.Info("a machine joined this one", "peer", p.stored.find(f).Name)
	}
	return err
}

// Join pairs with the machine that made a code, and returns once its services are known. name, unless empty, is what to call it here.
// Joining a machine again takes its new addresses.
func (p *Peers) Join(ctx context.Context, code Code, name string) (Pairing, error) {
	own, err := p.prepareJoin(code.Fingerprint, name)
	if err != nil {
		return Pairing{}, err
	}
	host, err := sendJoin(ctx, own, code)
	if err != nil {
		return Pairing{}, err
	}
	l, err := p.recordJoin(code, host.Name, name)
	if err != nil {
		return Pairing{}, err
	}
	if err := l.awaitFirstAttempt(ctx); err != nil {
		return Pairing{}, err
	}
	return Pairing{Name: l.machine.Name, Since: l.machine.Since, Joined: l.describe()}, nil
}

// prepareJoin makes the checks that must not cost the user the code.
func (p *Peers) prepareJoin(f Fingerprint, name string) (*identity, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.ensureIdentity(); err != nil {
		return nil, err
	}
	if f == p.stored.Identity.fingerprint() {
		return nil, errors.New("the code is this machine's own: run `discoverer join` on the other one")
	}
	return p.stored.Identity, p.stored.checkFree(name, f)
}

// checkFree returns an error unless name is empty, or can be that of the machine f.
func (s *stored) checkFree(name string, f Fingerprint) error {
	if name == "" {
		return nil
	}
	if holder := s.named(name); holder != nil && holder.Fingerprint != f {
		return fmt.Errorf("another machine is named %[1]s: choose another name, or run `discoverer unpair %[1]s`", name)
	}
	return checkName(name)
}

// sendJoin shows a code's secret to the machine that made it.
func sendJoin(ctx context.Context, own *identity, code Code) (host joinMessage, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	conn, _, err := connect(ctx, new(liveness), own, code.Fingerprint, code.Addresses)
	if errors.Is(err, errPortClosed) {
		return host, fmt.Errorf("%w; a code works once, for ten minutes, and until that agent stops: run `discoverer invite` there again", err)
	} else if err != nil {
		return host, fmt.Errorf("%w: check that its firewall lets port %d in, or invite with --address", err, Port)
	}
	defer func() { _ = conn.Close() }()
	body, _ := json.Marshal(joinMessage{ownName(), code.Secret[:]}) // a string and bytes always encode
	reply, err := send(ctx, conn, http.MethodPost, joinPath, bytes.NewReader(body))
	if err != nil {
		// With no open invitation it ends a stranger's handshake, which in TLS 1.3 shows only now.
		return host, fmt.Errorf("the other machine hung up, as it does when %w", errUsedCode)
	}
	defer reply.Body.Close()
	switch {
	case reply.StatusCode == http.StatusForbidden:
		return host, errUsedCode
	case reply.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(reply.Body, maxJoinMessage)).Decode(&host) != nil:
		return host, errors.New("the other machine could not store the pairing: see `discoverer logs` there")
	}
	return host, nil
}

// recordJoin stores a joined machine, and returns its new link.
func (p *Peers) recordJoin(code Code, hostName, name string) (*link, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := code.Fingerprint
	err := p.update(func(s *stored) error {
		machine, err := s.add(f, hostName)
		if err = errors.Join(err, s.checkFree(name, f)); err != nil {
			return err
		}
		machine.Addresses, machine.Told, machine.Services = code.Addresses, whereabouts{}, nil
		if name != "" {
			machine.Name = name
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	delete(p.links, f) // an earlier link has the old name and addresses
	p.syncLinks()
	p.Log.Info("joined a machine", "peer", p.stored.find(f).Name)
	return p.links[f], nil
}
