package registry

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/internal/syserr"
)

// Status is how a service is.
type Status string

// The statuses. Calls go only to a Healthy service, and wait for any other.
const (
	StatusStarting  Status = "starting"
	StatusHealthy   Status = "healthy"
	StatusUnhealthy Status = "unhealthy"
	StatusStopped   Status = "stopped"
)

// statusOf says how a service is, and why.
func (t *table) statusOf(n *entry, now time.Time) (Status, string) {
	e := n.endpoint
	child := n.child()
	var keyErr error
	if e != nil {
		_, keyErr = t.keyOf(e)
	}
	switch {
	case child != nil && child.Phase == discovery.Stopped:
		return StatusStopped, t.whyDown(n.target)
	case child != nil && child.Phase == discovery.Restarting:
		return StatusStarting, t.whyDown(n.target)
	case child != nil && e == nil:
		return t.statusWithoutSocket(n, now)
	case e == nil:
		return StatusStopped, t.whyStopped(n.last)
	case keyErr != nil:
		return StatusUnhealthy, fmt.Sprintf("Its key is missing: %v.", keyErr)
	case e.rejected != "":
		return StatusUnhealthy, e.whyUnidentified()
	case e.description().Excess != "":
		return StatusUnhealthy, e.description().Excess
	case e.kind == nil && (child != nil || e.failure == nil || errors.Is(e.failure, runtimes.ErrStarting)):
		return StatusStarting, e.whyUnidentified()
	case e.kind == nil:
		return StatusUnhealthy, e.whyUnidentified()
	case e.failure != nil:
		return StatusUnhealthy, explain(e.failure)
	case e.state.Health == runtimes.Starting:
		return StatusStarting, e.state.Detail
	case e.state.Health == runtimes.Unhealthy:
		return StatusUnhealthy, e.state.Detail
	}
	return StatusHealthy, e.state.Detail
}

// whyDown explains a child that is not running. If it failed, another program on its port may be the cause.
func (t *table) whyDown(target *discovery.Target) string {
	if held := t.heldBy(target.Port); held != "" && target.Child.Root == 0 {
		return target.Child.Detail + " " + held
	}
	return target.Child.Detail
}

func (t *table) heldBy(port int) string {
	if held := t.inputs.ListenersOn(port); len(held) > 0 {
		return fmt.Sprintf("Its port %d is held by %s.", port, held[0].Holder())
	}
	return ""
}

// statusWithoutSocket explains a running child that has no socket of its own.
func (t *table) statusWithoutSocket(n *entry, now time.Time) (Status, string) {
	const grace = 3 * time.Second // for a program that opens its ports one after another
	target := n.target
	if held := t.heldBy(target.Port); held != "" {
		return StatusUnhealthy, held
	}
	if last := n.last; last != nil && last.Target != nil && last.Target.Child != nil && last.Target.Child.Root == target.Child.Root {
		return StatusUnhealthy, fmt.Sprintf("It still runs, but no longer listens on port %d.", last.Dial.Port())
	}
	for _, l := range t.inputs.ListenersOf(target.Child) {
		if end := t.inputs.FirstSeen(l).Add(grace); end.After(now) {
			t.nextChange = earlier(t.nextChange, end)
		} else if target.Child.Registration != nil {
			return StatusUnhealthy, fmt.Sprintf("It registered port %d but listens on port %d: print the port that it listens on.", target.Port, l.Addr.Port())
		} else {
			return StatusStarting, fmt.Sprintf("It listens on port %d, not on PAPERCLIP_PORT (%d), and has not registered it.", l.Addr.Port(), target.Port)
		}
	}
	return StatusStarting, fmt.Sprintf("It does not listen on port %d yet.", target.Port)
}

func (t *table) whyStopped(last *endpoint) string {
	port := int(last.Dial.Port())
	for _, target := range t.inputs.Targets() {
		if target.Snap != "" && target.Snap == last.Snap && target.Port != port {
			return fmt.Sprintf("Its snap now declares port %d, where it does not answer yet.", target.Port)
		}
	}
	for _, l := range t.inputs.ListenersOn(port) {
		if l == last.Listener() {
			return fmt.Sprintf("Port %d is now passed over: `discoverer list --all` says why.", port)
		}
	}
	return fmt.Sprintf("It no longer listens on port %d.", port)
}

// explain says in a sentence why a service gave no answer. It leaves out addresses, which change with each connection.
func explain(err error) string {
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return ""
	case syserr.Refused(err):
		return "It refuses connections."
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), syserr.Reset(err):
		return "It closes connections without answering."
	case timedOut(err), errors.Is(err, errNoAnswer):
		return "It does not answer."
	case errors.Is(err, runtimes.ErrStarting):
		return "It says that it is not ready yet."
	case errors.Is(err, runtimes.ErrHealthFails):
		return "Its health check answers that it is unavailable."
	case errors.Is(err, runtimes.ErrNotReady):
		return "It answers that it is unavailable."
	case errors.Is(err, errAwaitingLine):
		return "It has printed no registration line yet."
	case errors.Is(err, runtimes.ErrServerFault):
		return "It answers with a server error."
	case op != nil:
		err = op.Err
	}
	return fmt.Sprintf("It cannot be reached: %v.", err)
}
