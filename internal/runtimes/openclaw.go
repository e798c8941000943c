package runtimes

import (
	"bytes"
	"net/http"
	"strings"

	"paperclip-discoverer/internal/dialect/openai"
)

// openClaw has agents for models. They act on the user's behalf, so none is listed or called
// until the user configures the gateway's token, and none is ever warmed.
var openClaw = &Kind{
	Name:    "openclaw",
	Port:    18789,
	Dialect: openai.Service,
	serves: func(p program) bool {
		return strings.HasPrefix(p.name, "openclaw-gatew") || p.name == "openclaw" && p.command == "gateway"
	},
	recognize: func(p *probe) bool {
		list := p.get(modelsPath).json
		// The page may be switched off, and so may the list.
		hinted := bytes.Contains(p.get("/").body, []byte("<title>OpenClaw")) ||
			list.Get("data.0.owned_by").Str == "openclaw" || list.Get("error.type").Str == "unauthorized"
		return hinted && p.get("/healthz").json.Get("status").Str == "live"
	},
	check: checkOpenClaw,
}

func checkOpenClaw(p *probe, previous State) (state State) {
	switch ready := p.get("/readyz"); {
	case ready.serverError() && strings.HasPrefix(ready.json.Get("failing.0").Str, "startup"):
		state = State{Health: Starting, Detail: "It says that it is not ready yet."}
	case ready.serverError():
		state = healthOf(ready)
	case p.client.Key == "":
		state = p.wantsKey()
	case p.get(modelsPath).status == http.StatusNotFound:
		state.Detail = "Its chat API is off: set gateway.http.endpoints.chatCompletions.enabled in OpenClaw's config."
	default:
		state = p.listed(alwaysLoaded)
	}
	state.NeedsKey = state.NeedsKey || p.client.Key == ""
	state.Version = p.version(previous, "/startupz", "version")
	return state
}
