// Package control is the protocol between the commands and the agent: HTTP on a socket that only the user can reach.
// It holds both ends. The socket also serves every route of the public API, and nothing under /control exists over TCP.
package control

import (
	"fmt"
	"time"

	"paperclip-discoverer/bridge/tunnel"
	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/config"
	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/launcher"
	"paperclip-discoverer/internal/peer"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// Status is what only the user may know of a running agent.
type Status struct {
	PID      int                 `json:"pid"`
	Version  string              `json:"version"`
	URL      string              `json:"url"`
	Started  time.Time           `json:"started"`
	Stopping bool                `json:"stopping,omitempty"`
	Ports    []int               `json:"ports"`
	Skipped  []discovery.Skipped `json:"passed_over"`
	Pending  *registry.Pending   `json:"pending,omitempty"`
	Problems []registry.Problem  `json:"problems,omitempty"`
	Children []launcher.Status   `json:"children"`
	Peers    []peer.Pairing      `json:"peers,omitempty"`
	// DrainEnds is when an agent that drains will stop.
	DrainEnds time.Time `json:"drain_ends,omitzero"`
	// RouteErrors say, by action, why nobody answers it.
	RouteErrors map[string]*apierror.Error `json:"route_errors,omitempty"`
	// Ambiguities are the errors of calls by a name that different models have.
	Ambiguities []*apierror.Error `json:"ambiguities,omitempty"`
	// ImportNotes say what mcp_import left out.
	ImportNotes []config.ImportNote `json:"import_notes,omitempty"`
	// Diagnostics are by service name.
	Diagnostics map[string]Diagnostics `json:"diagnostics"`
	SnapAdvice  string                 `json:"snap_advice,omitempty"`
	Pairing     tunnel.Pairing         `json:"pairing"`
}

// Drain says in a sentence how an agent drains, or returns "" if it does not.
func (s Status) Drain() string {
	if s.DrainEnds.IsZero() {
		return ""
	}
	return fmt.Sprintf("It is draining: its /health fails, and it stops in %v.", max(0, time.Until(s.DrainEnds)).Round(time.Second))
}

// Diagnostics are what `doctor` needs to know of a service, beyond the registry.
type Diagnostics struct {
	// Notice says why the service is not sent paperclip.describe again.
	Notice   string              `json:"notice,omitempty"`
	Mistakes []paperclip.Mistake `json:"mistakes,omitempty"`
	NeedsKey bool                `json:"needs_key,omitempty"`
}

// Launch asks for a new child. It travels as gob, since arguments and variables need not be UTF-8.
type Launch struct {
	launcher.Spec
	// Guessed is set when the user did not choose the name, so that a clash gets a number in place of an error.
	Guessed bool
}

// Progress is how far a child has come.
type Progress struct {
	Child   launcher.Status  `json:"child"`
	Service registry.Listing `json:"service"`
	// Done is set once the child is healthy, or more waiting cannot help.
	Done bool `json:"settled"`
}
