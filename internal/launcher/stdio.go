package launcher

import (
	"os"
	"slices"
	"strconv"

	"paperclip-discoverer/internal/launcher/keeper"
	"paperclip-discoverer/internal/mcpclient"
	"paperclip-discoverer/internal/upstream"
)

// MCPChildVariable has the child's name in the environment of an MCP server on stdio. By it `discoverer mcp` knows that it would loop.
const MCPChildVariable = "DISCOVERER_MCP_CHILD"

// pipes is the discovery.Link to one run of an MCP server on stdio.
type pipes struct {
	*mcpclient.Stdio
	stdin *os.File
	id    string
}

func (p *pipes) ID() string           { return p.id }
func (p *pipes) Open() *upstream.Pool { return upstream.Over(p.Stdio) }

// startOnPipes starts a run that speaks MCP on its stdin and stdout. Its stderr, and what else it prints, is its log.
func (c *child) startOnPipes(r *run) error {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = theirs.Close() }()
	stdio := mcpclient.NewStdio(ours, mcpclient.StdioOptions{Log: c.output.stream(false), Secrets: c.spec.Secrets, Quirks: c.quirks})
	command := keeper.Spec{Command: c.spec.Command, Dir: c.spec.Dir}
	command.Env = slices.Concat([]string{"PYTHONUNBUFFERED=1"}, c.spec.Env, []string{MCPChildVariable + "=" + c.spec.Name, "PWD=" + c.spec.Dir})
	c.output.begin()
	if r.keeper, err = keeper.StartWithInput(command, theirs, stdio, c.spec.Secrets.Filter(c.output.stream(true))); err != nil {
		_ = ours.Close()
		return err
	}
	r.pipes = &pipes{stdio, ours, strconv.Itoa(r.keeper.PID()) + " " + r.started.String()}
	return nil
}

// closeStdin is how MCP asks a server to end. It does nothing for a run with no pipes.
func (p *pipes) closeStdin() {
	if p != nil {
		go func() { _ = p.stdin.Close() }() // on Windows that waits for a blocked write
	}
}

// end fails the calls of a run that is over.
func (p *pipes) end() {
	if p != nil {
		p.closeStdin()
		p.End()
	}
}
