package registry

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/paperclip"
)

// listDiscovered gives every identified endpoint that no source named an entry, and records why the rest have none.
// A server that is loading does not show its model, so an endpoint's entry is chosen anew each time until it has been healthy.
func (t *table) listDiscovered() {
	var unlisted []*endpoint
	earlier := map[*endpoint]*entry{}
	for _, e := range t.endpoints {
		if n := e.entry; n != nil && n.target == nil && !e.entryFinal {
			earlier[e] = n
			n.bind(nil)
		}
		if e.entry == nil && e.Listener() != nil {
			unlisted = append(unlisted, e)
		}
	}
	slices.SortStableFunc(unlisted, func(a, b *endpoint) int { return rank(b.wasHealthy) - rank(a.wasHealthy) })
	for _, e := range unlisted {
		if n := t.entryFor(e); n != nil {
			n.bind(e)
			e.entryFinal = e.wasHealthy
		}
	}
	for e, n := range earlier {
		if n.endpoint == nil && n.last == e {
			t.remove(n)
			if e.newName == n.name {
				t.names.delete(n.name)
			}
		}
	}
}

// entryFor returns the entry of a discovered endpoint, which may be new. If it is to have none, entryFor records why.
func (t *table) entryFor(e *endpoint) *entry {
	l := e.Listener()
	if e.kind == nil {
		n := t.restartingEntry(e)
		if n == nil {
			t.skipped = append(t.skipped, l.Skip(e.whyUnidentified(), true))
		}
		return n
	}
	if i := slices.IndexFunc(t.endpoints, func(o *endpoint) bool { return o.entry != nil && e.sameServer(o) }); i >= 0 {
		t.skipped = append(t.skipped, l.Skip("It is another socket of "+t.endpoints[i].entry.name+".", false))
		return nil
	}
	program := e.program()
	name := t.names.match(program, e.traits(), e.name(), func(name string, r nameRecord) bool {
		n := t.entries[name]
		return (n == nil || n.lingering()) && !t.hasLikelierOwner(r, e)
	})
	if name == "" {
		name = t.names.free(e.name(), func(name string) bool { return t.entries[name] != nil })
		t.names.set(name, nameRecord{Program: program, traits: e.traits()})
		e.newName = name
	}
	if n := t.entries[name]; n != nil && n.target == nil {
		return n
	}
	return t.add(name, program)
}

// restartingEntry returns the lingering entry of a program that is not ready yet, so that calls wait for it, or nil.
func (t *table) restartingEntry(e *endpoint) (found *entry) {
	if !errors.Is(e.failure, runtimes.ErrNotReady) {
		return nil
	}
	for _, n := range t.entries {
		if n.target == nil && n.lingering() && n.last.options() == e.options() && (found == nil || n.last.Port() == e.Port()) {
			found = n
		}
	}
	return found
}

// hasLikelierOwner reports whether a name's record fits another process better than e. That one may not have answered yet.
func (t *table) hasLikelierOwner(r nameRecord, e *endpoint) bool {
	own := e.traits()
	return slices.ContainsFunc(t.endpoints, func(o *endpoint) bool {
		if o == e || o.entry != nil || o.rejected != "" || o.Listener() == nil || sameProcess(o.Listener(), e.Listener()) {
			return false
		}
		other := o.traits()
		if other.Offer == "" && (r.Offer == "" || own.sameOffer(r.traits) && !t.offerIsUnique(r)) {
			other.Offer = r.Offer
		}
		if other.Options != r.Options || r.Twin && !variablesFit(r, t.names.records, other, other.Variables.MayBe) {
			return false
		}
		if r.Twin {
			other.Variables = nil // those that tell the twins apart fit, and the rest must not give one process a claim to both names
		}
		return r.prefers(other, own) > 0
	})
}

// offerIsUnique reports whether r is a twin's record, and no other copy of the program has the same offer.
func (t *table) offerIsUnique(r nameRecord) bool {
	same := 0
	for _, o := range t.names.records {
		if o.Program == r.Program && o.Offer == r.Offer {
			same++
		}
	}
	return r.Twin && same == 1
}

// recordNames brings the record of each listed name up to date.
func (t *table) recordNames() {
	copies := map[string]int{}
	for _, n := range t.entries {
		if n.target == nil && n.endpoint != nil {
			copies[n.program]++
		}
	}
	for name, n := range t.entries {
		e, r := n.endpoint, t.names.records[name]
		identified := e != nil && e.kind != nil && e.Listener() != nil
		switch {
		case n.target == nil && identified:
			r.Program, r.Given, r.Twin = n.program, false, r.Twin || copies[n.program] > 1
			if e.wasHealthy {
				offer := r.Offer
				r.traits, r.Folder = e.traits(), e.folder()
				r.Offer = cmp.Or(r.Offer, offer)
			}
		case n.target != nil && e != nil && e.kind != nil && (n.child() != nil || n.target.Origin == discovery.OriginConfig && n.target.CopyOf == ""):
			r = nameRecord{Given: true}
			if identified {
				r.Program = e.program()
			}
			if child := n.child(); child != nil {
				r.Folder = digest(child.Dir)
			}
		default:
			continue
		}
		t.names.set(name, r)
	}
}

// dropSuperseded removes the lingering entry of a program that has come back under a name, or without one. The two would tie.
func (t *table) dropSuperseded() {
	for _, n := range t.entries {
		last := n.last
		if !n.lingering() || last == nil || last.Listener() == nil {
			continue
		}
		if slices.ContainsFunc(t.endpoints, func(e *endpoint) bool {
			return e.entry != nil && (n.target != nil || e.entry.target != nil) && e.kind != nil && e.Listener() != nil &&
				!e.opened.Before(last.closed) && e.program() == last.program() && e.traits().Offer == last.traits().Offer
		}) {
			t.remove(n)
		}
	}
}

// forgetUnlisted frees the names of the services that are not listed. A copy that is left alone is no longer a twin.
func (t *table) forgetUnlisted() {
	copies := map[string]int{}
	for _, n := range t.entries {
		copies[n.program]++
	}
	for name, r := range t.names.records {
		if t.entries[name] == nil {
			t.names.delete(name)
			continue
		}
		r.Twin = r.Twin && copies[r.Program] > 1
		t.names.set(name, r)
	}
}

func isCleanName(name string) bool {
	base := strings.TrimRight(name, "-0123456789") // a numbered name may be longer than a clean one
	return name != "" && (base == "" || base == discovery.CleanName(base))
}

// program identifies the program at an identified socket. It is the same for all of its copies.
func (e *endpoint) program() string {
	l := e.Listener()
	switch {
	case e.Snap != "":
		return digest(e.kind.Name, "snap", e.Snap, e.description().Name)
	case !e.kind.Generic:
		return digest(e.kind.Name, fmt.Sprint(l.UID))
	}
	return digest(e.kind.Name, l.Program(), e.description().Name)
}

// traits returns what tells the service at a socket from other copies of its program.
func (e *endpoint) traits() traits {
	var offered []string
	for _, action := range e.description().Actions {
		offered = append(offered, action.Name)
	}
	slices.Sort(offered)
	// A longer list of models changes with each pull.
	if e.wasHealthy && len(e.state.Models) == 1 {
		offered = append(offered, e.state.Models[0].Name)
	}
	c := traits{Options: e.options(), Variables: e.Listener().Fingerprint, Port: e.Port()}
	if offered != nil {
		c.Offer = digest(offered...)
	}
	return c
}

func (e *endpoint) options() string {
	if e.optionsDigest == "" {
		e.optionsDigest = digest(append(e.Listener().Options(), e.Listener().Program())...)
	}
	return e.optionsDigest
}

func (e *endpoint) folder() string {
	if owner := e.Listener().Owner; owner.InReach() {
		return digest(owner.Dir)
	}
	return ""
}

// name returns the name that an identified socket's service would like.
func (e *endpoint) name() string {
	fallback := e.kind.Name
	if e.kind.Generic {
		fallback = e.Listener().DefaultName()
	}
	return discovery.CleanName(cmp.Or(e.description().Name, e.Snap, fallback))
}

// sameServer reports whether two endpoints lead to one running service, as its IPv4 and IPv6 sockets do.
func (e *endpoint) sameServer(o *endpoint) bool {
	a, b := e.Listener(), o.Listener()
	if b == nil || e.kind != o.kind || a.UID != b.UID {
		return false
	}
	if !a.Owner.RevealsProgram() && !b.Owner.RevealsProgram() {
		return a.Port() == b.Port() && a.Addr.Addr().Is4() != b.Addr.Addr().Is4() && e.offersSame(o)
	}
	return sameProcess(a, b) && e.offersSame(o)
}

func sameProcess(a, b *discovery.Listener) bool {
	return a.Owner != nil && b.Owner != nil && a.Owner.PID == b.Owner.PID
}

func (e *endpoint) offersSame(o *endpoint) bool {
	if e.Dial.Port() == o.Dial.Port() && e.Listener().Owner.RevealsProgram() {
		return true
	}
	a, b := e.description(), o.description()
	return a.Name == b.Name &&
		slices.EqualFunc(a.Actions, b.Actions, func(a, b paperclip.Action) bool { return a.Name == b.Name }) &&
		slices.EqualFunc(e.state.Models, o.state.Models, func(a, b runtimes.Model) bool { return a.Name == b.Name })
}
