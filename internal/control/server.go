package control

import (
	"context"
	"encoding/json"
	"net"
	"net/http"

	"paperclip-discoverer/internal/launcher"
	"paperclip-discoverer/internal/peer"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

// Agent is what the control routes ask of the daemon as a whole.
type Agent interface {
	Status() Status
	// Rescan reads the config again, and identifies every candidate again.
	Rescan(ctx context.Context)
	// Warm loads a model, and calls progress with a sentence at each step.
	Warm(ctx context.Context, model string, progress func(string)) error
	// Unload is the reverse of Warm.
	Unload(ctx context.Context, model string, progress func(string)) error
	// ServeMCP serves an MCP client on a stream, with the named services or all. resumed says that it comes from an earlier agent.
	ServeMCP(ctx context.Context, stream net.Conn, names []string, resumed bool)
	// Stop begins the shutdown, and returns at once.
	Stop()
}

// Server is the agent's end of the protocol.
type Server struct {
	Agent    Agent
	Registry *registry.Registry
	Launcher *launcher.Launcher
	Peers    *peer.Peers
	// API serves the public routes, with the user's full rights.
	API http.Handler
}

// Handler returns the control socket's routes.
func (s *Server) Handler() http.Handler {
	// A route returns a value to send as JSON, or nil once it has answered by itself.
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) (any, error){
		"GET /control/status":  s.status,
		"POST /control/rescan": s.rescan,
		"POST /control/warm":   s.warm,
		"POST /control/unload": s.unload,
		"GET " + mcpPath:       s.serveMCP,
		"POST /control/down":   s.down,

		"GET /control/peers":         s.pairings,
		"POST /control/peers/invite": s.invite,
		"POST /control/peers/join":   s.join,
		"POST /control/peers/unpair": s.unpair,

		"POST /control/children":                s.startChild,
		"POST /control/children/{name}/start":   s.resumeChild,
		"POST /control/children/{name}/restart": s.restartChild,
		"POST /control/children/{name}/stop":    s.stopChild,
		"GET /control/children/{name}/progress": s.awaitChild,
		"GET /control/children/{name}/output":   s.followChild,
		"POST /control/run":                     s.runChild,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			result, err := handle(w, r)
			if err != nil {
				w.WriteHeader(http.StatusBadRequest)
				result = paperclip.Errorf(paperclip.InvalidInput, "%v", err)
			}
			if result != nil {
				_ = json.NewEncoder(w).Encode(result) // the command has left
			}
		})
	}
	mux.Handle("/", s.API)
	return mux
}

func (s *Server) status(http.ResponseWriter, *http.Request) (any, error) {
	return s.Agent.Status(), nil
}

func (s *Server) rescan(_ http.ResponseWriter, r *http.Request) (any, error) {
	s.Agent.Rescan(r.Context())
	return struct{}{}, nil
}

func (s *Server) down(http.ResponseWriter, *http.Request) (any, error) {
	s.Agent.Stop()
	return struct{}{}, nil
}
