package auth

import (
	"errors"
	"reflect"
	"testing"
)

func TestOnlyLeaveOpensAGuardedService(t *testing.T) {
	const page, other = "http://localhost:5173", "http://localhost:3000"
	guard := Guard{Service: "files", Program: "p1", Origins: []string{page}}
	remote := &connection{check: func() error { return errors.New("another machine") }}
	popup, _ := FromExtension("", nil)
	for name, c := range map[string]struct {
		caller   Principal
		use, see bool
	}{
		"the control socket":           {Principal{Trust: Own, Control: true}, true, true},
		"the MCP token":                {Principal{Trust: Own, MCPToken: true}, true, true},
		"a page in its origins":        {Principal{Trust: Local, Origin: page}, true, true},
		"a page with a grant":          {Principal{Origin: other, Programs: map[string]string{"files": "p1"}}, true, true},
		"a program":                    {Principal{Trust: Own}, false, false},
		"the agent's token":            {Principal{Trust: Own, Token: true}, false, false},
		"an origin stated from afar":   {Principal{Trust: Local, Origin: page, Token: true, conn: remote}, false, false},
		"an origin behind a proxy":     {Principal{Trust: Local, Origin: page, Token: true, needsToken: true}, false, false},
		"another page":                 {Principal{Trust: Local, Origin: other}, false, false},
		"a grant for a stored key":     {Principal{Origin: other, Grants: []string{"files"}}, false, false},
		"a grant for an older program": {Principal{Origin: other, Programs: map[string]string{"files": "p0"}}, false, false},
		"a grant for another service":  {Principal{Origin: other, Programs: map[string]string{"git": "p1"}}, false, false},
		"the status page":              {Principal{Trust: Own, ownPage: true}, false, true},
		"the extension's popup":        {popup, false, true},
	} {
		if use, see := c.caller.CanUse(guard), c.caller.CanSee(guard); use != c.use || see != c.see {
			t.Errorf("%s: use %t and see %t, want %t and %t", name, use, see, c.use, c.see)
		}
	}
	if (Principal{Origin: other}).CanUse(Guard{Service: "files"}) {
		t.Error("no grant matched a service with no program")
	}
	if (Principal{MCPToken: true}).CanUseKeyed("claude") {
		t.Error("the MCP token opened a service with a stored key")
	}
}

func TestEveryFieldOfACallerCountsInItsRights(t *testing.T) {
	remote := &connection{check: func() error { return errors.New("another machine") }}
	callers := []Principal{
		{}, {Origin: "a"}, {Trust: Own}, {Token: true}, {MCPToken: true}, {Control: true}, {Grants: []string{"a"}}, {Programs: map[string]string{"a": ""}},
		{viaExtension: true}, {ownPage: true}, {needsToken: true}, {shownToken: "a"}, {shownMCPToken: "a"}, {Origin: "a", conn: remote},
	}
	rights := map[string]bool{}
	for _, caller := range callers {
		rights[caller.Rights()] = true
	}
	if want := reflect.TypeFor[Principal]().NumField() + 1; len(rights) != want {
		t.Errorf("got %d different rights, want %d: each field needs a place in Rights, and a caller here", len(rights), want)
	}
}
