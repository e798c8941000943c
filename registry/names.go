package registry

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/statefile"
)

const nameSection = "names"

// nameRecord says whose a name is. Its strings are digests.
type nameRecord struct {
	// Program is empty for a service that is no socket of this machine.
	Program string `json:"program,omitempty"`
	traits
	Folder string `json:"folder,omitempty"`
	// Twin is set once another copy of the program has run beside this one. From then on only a matching copy gets the name.
	Twin bool `json:"twin,omitempty"`
	// Given is set for a name that the user or the launcher gave.
	Given bool `json:"given,omitempty"`
}

// traits are what tells copies of one program apart, the strongest first.
type traits struct {
	// Offer stands for its actions or its only model. It is empty when that is unknown.
	Offer string `json:"offer,omitempty"`
	// Options stands for its command line, less the port.
	Options string `json:"options,omitempty"`
	// Variables stands for its environment.
	Variables discovery.Fingerprint `json:"variables,omitempty"`
	Port      int                   `json:"port,omitempty"`
}

func (t traits) sameOffer(o traits) bool { return t.Offer != "" && t.Offer == o.Offer }

// prefers is positive if t is more like a than like b, and negative if it is more like b.
func (t traits) prefers(a, b traits) int {
	return cmp.Or(
		rank(t.sameOffer(a), t.Options == a.Options)-rank(t.sameOffer(b), t.Options == b.Options),
		t.Variables.Prefers(a.Variables, b.Variables),
		rank(t.Port == a.Port)-rank(t.Port == b.Port),
	)
}

// rank turns criteria, the most important first, into a number that is higher the better they are met.
func rank(criteria ...bool) (n int) {
	for _, met := range criteria {
		n *= 2
		if met {
			n++
		}
	}
	return n
}

// names holds every name that a service has had, so that it stays with that service through restarts of the service and of the agent.
type names struct {
	state   *statefile.File
	records map[string]nameRecord
}

func loadNames(state *statefile.File) *names {
	n := &names{state: state, records: map[string]nameRecord{}}
	for _, name := range state.Keys(nameSection) {
		var r nameRecord
		if state.Get(nameSection, name, &r) && isCleanName(name) {
			n.records[name] = r
		}
	}
	return n
}

func (n *names) set(name string, r nameRecord) {
	if old, ok := n.records[name]; !ok || !reflect.DeepEqual(old, r) {
		n.records[name] = r
		n.state.Put(nameSection, name, r)
	}
}

func (n *names) delete(name string) {
	delete(n.records, name)
	n.state.Delete(nameSection, name)
}

// match returns the name that belongs to a copy of a program, or "". available reports whether a name may be taken now.
// wanted is the name that the copy would like: it gets a name that was given to its program only if it is that one.
func (n *names) match(program string, c traits, wanted string, available func(name string, r nameRecord) bool) (best string) {
	copies := programCopies{records: map[string]nameRecord{}, offers: map[string]int{}, options: map[string]int{}}
	for name, r := range n.records {
		if r.Program == program && (!r.Given || name == wanted) {
			copies.records[name] = r
			copies.offers[r.Offer]++
			copies.options[r.Options]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(copies.records)) {
		r := copies.records[name]
		if copies.fits(r, c) && available(name, r) && (best == "" || c.prefers(r.traits, copies.records[best].traits) > 0) {
			best = name
		}
	}
	return best
}

// programCopies are the records of one program. offers and options count those that have each.
type programCopies struct {
	records         map[string]nameRecord
	offers, options map[string]int
}

// fits reports whether a copy with traits c may be the one of record r. A twin must match in what tells it from the others.
func (copies programCopies) fits(r nameRecord, c traits) bool {
	offerIsUnique, optionsAreUnique := copies.offers[r.Offer] == 1, copies.options[r.Options] == 1
	offerMayMatch := c.Offer == "" || r.Offer == "" || c.Offer == r.Offer
	if !r.Twin || c.sameOffer(r.traits) && offerIsUnique {
		return true
	}
	mayBe := c.Variables.MayBe
	if c.Port == r.Port {
		// It may have been restarted from a twin's shell. If it is that twin, match prefers the twin's name.
		mayBe = c.Variables.ChoosesModelOf
	}
	return c.Options == r.Options && (offerMayMatch || optionsAreUnique) && variablesFit(r, copies.records, c, mayBe)
}

// variablesFit reports whether the environment of c is that of r, as mayBe judges it against each twin that has r's options.
func variablesFit(r nameRecord, records map[string]nameRecord, c traits, mayBe func(own, twin discovery.Fingerprint) bool) bool {
	for _, o := range records {
		toldByOffer := c.sameOffer(r.traits) && o.Offer != "" && o.Offer != r.Offer
		if o.Program == r.Program && o.Options == r.Options && !toldByOffer && !mayBe(r.Variables, o.Variables) {
			return false
		}
	}
	return true
}

// free returns wanted, or wanted-2 and so on when that belongs to another service or is listed.
func (n *names) free(wanted string, listed func(string) bool) string {
	name := wanted
	for i := 2; ; i++ {
		if _, taken := n.records[name]; !taken && !listed(name) {
			return name
		}
		name = wanted + "-" + strconv.Itoa(i)
	}
}
