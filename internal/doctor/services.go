package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"paperclip-discoverer/bridge"
	"paperclip-discoverer/internal/control"
	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/launcher"
	"paperclip-discoverer/registry"
)

func (r *report) checkSources(status control.Status, configReported bool) {
	for _, problem := range status.Problems {
		if problem.Source != string(discovery.OriginConfig) || !configReported {
			r.add(Problem, problem.Source, problem.Remedy, "%s", problem.Message)
		}
	}
	if status.SnapAdvice != "" {
		r.add(Note, "snap", status.SnapAdvice, "snapd does not show this account the snaps' options.")
	}
	for _, p := range status.Skipped {
		if p.Candidate {
			r.add(Note, p.Addr.String(),
				fmt.Sprintf("If it is a service, mend it and run `discoverer rescan`. If not, add %d to scan.ignore.", p.Addr.Port()),
				"%s was passed over. %s", cmp.Or(p.Process, "A program"), p.Reason)
		}
	}
}

func (r *report) checkServices(list bridge.Discovery, status control.Status) {
	if len(list.Services) == 0 {
		r.add(Note, "services", "Start a runtime (`ollama serve`), or your own service (`discoverer start -- COMMAND`).", "None was found.")
	}
	for _, child := range status.Children {
		switch {
		case child.Failing && child.Phase == launcher.Stopped: // its detail names its log
			r.add(Problem, child.Name, fmt.Sprintf("Mend it, then run `discoverer restart %s`.", child.Name), "%s", child.Detail)
		case child.Failing:
			r.add(Problem, child.Name, fmt.Sprintf("See why with `discoverer logs %[1]s`, then run `discoverer restart %[1]s`.", child.Name), "%s",
				cmp.Or(child.Detail, "It exited, and has not been healthy since it was started again."))
		}
	}
	for _, s := range list.Services {
		if !slices.ContainsFunc(status.Children, func(c launcher.Status) bool { return c.Name == s.Name && c.Failing }) {
			r.checkHealth(s, status.Diagnostics[s.Name])
		}
		if notice := status.Diagnostics[s.Name].Notice; notice != "" {
			r.add(Note, s.Name, registry.DescribeRemedy, "%s", notice)
		}
		for _, mistake := range status.Diagnostics[s.Name].Mistakes {
			r.add(Problem, s.Name, "In its code, "+mistake.Remedy+".", "It %s.", mistake.Message)
		}
	}
	for _, action := range slices.Sorted(maps.Keys(status.RouteErrors)) {
		r.addError("action "+action, status.RouteErrors[action])
	}
	for _, e := range status.Ambiguities {
		r.add(Note, "model "+e.Subject, sentence(e.Remedy), "%s", sentence(e.Message))
	}
}

func (r *report) checkHealth(s registry.Listing, diagnostics control.Diagnostics) {
	remedy := "See its own output, and restart it."
	place := s.URL
	switch {
	case slices.Contains(s.Sources, discovery.OriginPeer):
		place, _, _ = strings.Cut(s.Name, ".")
		remedy = "Run `discoverer doctor` on " + place + "."
	case diagnostics.NeedsKey || s.Keyed:
		remedy = fmt.Sprintf("Set api_key_env or api_key_file under services.%s in the config. A variable must be set when the agent starts.", s.Name)
	case slices.Contains(s.Sources, discovery.OriginStdout) && s.Status == registry.StatusStopped:
		remedy = fmt.Sprintf("Run `discoverer start %s`.", s.Name)
	case slices.Contains(s.Sources, discovery.OriginStdout):
		remedy = fmt.Sprintf("See `discoverer logs %[1]s`, then run `discoverer restart %[1]s`.", s.Name)
	case slices.Contains(s.Sources, discovery.OriginConfig):
		remedy = fmt.Sprintf("Start it, or check services.%s.url in the config.", s.Name)
	}
	switch {
	case s.Guarded && s.OnDemand:
		r.add(OK, s.Name, "", "It is an MCP server. %s", s.Detail)
	case s.Guarded && s.Status == registry.StatusHealthy:
		r.add(OK, s.Name, "", "It is a healthy MCP server. Its tools: %d.", len(s.Actions))
	case s.Status == registry.StatusUnhealthy:
		r.add(Problem, s.Name, remedy, "It is unhealthy. %s", s.Detail)
	case diagnostics.NeedsKey:
		r.add(Note, s.Name, remedy, "%s", s.Detail)
	case s.Status != registry.StatusHealthy:
		r.add(Note, s.Name, "If that is not as it should be, "+strings.ToLower(remedy[:1])+remedy[1:], "It is %s. %s", s.Status, s.Detail)
	case len(s.Models)+len(s.Actions) == 0 && s.Detail != "" && slices.Contains(s.Sources, discovery.OriginConfig):
		r.add(Note, s.Name, fmt.Sprintf("If calls to it fail, check services.%s.url in the config.", s.Name), "It offers nothing at %s. %s", s.URL, s.Detail)
	default:
		r.add(OK, s.Name, "", "%s", strings.TrimSpace("It is healthy at "+place+". "+s.Detail))
	}
}

func sentence(text string) string {
	return strings.ToUpper(text[:min(1, len(text))]) + text[min(1, len(text)):] + "."
}
