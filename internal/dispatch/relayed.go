package dispatch

import (
	"net/http"
	"net/url"
	"strings"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// relayedCode returns the code with which another agent refused a call. It is empty for any other reply.
func (del *delivery) relayedCode() paperclip.Code {
	code := paperclip.Code(del.Header.Get(paperclip.ErrorHeader))
	known := code == paperclip.Internal || code.Status() != http.StatusInternalServerError
	if !del.service.Runtime.Relayed || !known {
		return ""
	}
	return code
}

// noteRelayedDrops adds what another agent's translation left out to what ours did.
func (del *delivery) noteRelayedDrops() {
	if !del.service.Runtime.Relayed || del.Header.Get(paperclip.DroppedHeader) == "" {
		return
	}
	for escaped := range strings.SplitSeq(del.Header.Get(paperclip.DroppedHeader), ", ") {
		if name, err := url.PathUnescape(escaped); err == nil {
			del.call.Dropped.Add(apierror.Clip(name, 100))
		}
	}
}

// handBack returns the error that hands a paired machine's call back to it, for a service that is down. It returns nil for a call that is to wait here.
// Only that machine knows how long its caller will wait, and whether an alias lists another model.
func (c *Call) handBack(s *registry.Service) error {
	if c.Principal.Trust != auth.Peer || s.OnDemand || s.Status == registry.StatusStarting {
		return nil
	}
	e := apierror.From(c.errUnavailable(s.Name, s.Status, s.Detail))
	e.ServiceStatus = runtimes.StatusHandedBack
	return e
}
