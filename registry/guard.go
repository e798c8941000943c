package registry

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"paperclip-discoverer/internal/auth"
)

// Guard returns who may use a guarded service.
func (l *Listing) Guard() auth.Guard {
	return auth.Guard{Service: l.Name, Program: l.ProgramID, Origins: l.Origins}
}

// MayCall reports whether a caller has permission for a guarded service, or for one with a stored key.
func (l *Listing) MayCall(who auth.Principal) bool {
	if l.Guarded {
		return who.CanUse(l.Guard())
	}
	return !l.Keyed || who.CanUseKeyed(l.Name)
}

// showGuard marks a service as guarded. Permission for the service is then the only permission that covers its stored key.
func (t *table) showGuard(s *Service, n *entry, settings ServiceSettings) {
	s.Guarded, s.Keyed = true, false
	s.NamedOnly = n.target == nil && n.last.Listener().Foreign()
	if !s.NamedOnly { // another person's program must not get a page's calls by picking a name
		s.Origins = settings.Origins
	}
	program := n.program
	if child := n.child(); child != nil {
		program = child.Command
	} else if n.target != nil {
		program = fmt.Sprint(n.target.URL, n.target.Endpoint.Path)
	}
	// Sites see the hash, and a command line may hold a password that could be guessed.
	hash := hmac.New(sha256.New, []byte(t.inputs.settings.Secret))
	fmt.Fprint(hash, "program ", program)
	s.ProgramID = hex.EncodeToString(hash.Sum(nil)[:16])
}
