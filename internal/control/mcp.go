package control

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// mcpPath turns its connection into a stream of MCP messages: frames to the agent, and lines from it.
const mcpPath = "/control/mcp"

func (s *Server) serveMCP(w http.ResponseWriter, r *http.Request) (any, error) {
	conn, _, err := http.NewResponseController(w).Hijack() // the command sends nothing before our reply
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: mcp\r\n\r\n") // the first read fails too
	query := r.URL.Query()
	s.Agent.ServeMCP(r.Context(), conn, query["service"], query.Get("resumed") == "true")
	return nil, nil
}

// openMCP returns a stream of MCP messages with the agent, for the named services or all.
func (c *Client) openMCP(ctx context.Context, names []string, resumed bool) (io.ReadWriteCloser, error) {
	query := url.Values{"service": names, "resumed": {strconv.FormatBool(resumed)}}
	reply, err := c.Open(ctx, http.MethodGet, mcpPath+"?"+query.Encode(), nil, "Connection", "Upgrade", "Upgrade", "mcp") //nolint:bodyclose // it is the stream
	if err != nil {
		return nil, err
	}
	stream, ok := reply.Body.(io.ReadWriteCloser)
	if !ok {
		_ = reply.Body.Close()
		return nil, errors.New("the agent did not open a stream for MCP")
	}
	return stream, nil
}
