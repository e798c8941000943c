package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/testbed"
)

// serveEchoes starts the servers stdio, events and json. Their tool echo reports as many steps as it is told to, or fails with the given error.
func serveEchoes(m *testbed.Machine) (call func(service, arguments string) testbed.Reply) {
	server := mcp.NewServer(&mcp.Implementation{Name: "odd", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: map[string]any{"type": "object"}}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var arguments struct {
			Steps int
			Error *jsonrpc.Error
		}
		m.Must(json.Unmarshal(r.Params.Arguments, &arguments))
		for step := range arguments.Steps {
			m.Must(r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: float64(step + 1)}))
		}
		if arguments.Error != nil {
			return nil, arguments.Error
		}
		return answering("done")(ctx, r)
	})
	for address, asJSON := range map[string]bool{"127.0.0.1:7001": false, "127.0.0.1:7002": true} {
		serveOn(m, address, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{JSONResponse: asJSON}))
	}
	m.Config("services: {events: {url: 'http://127.0.0.1:7001/mcp'}, json: {url: 'http://127.0.0.1:7002/mcp'}}\nmcpServers: {stdio: " + serverEntry(oddServer(m, "plain")) + "}")
	m.Serve()
	return func(service, arguments string) testbed.Reply {
		body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","_meta":{"progressToken":"p"},"arguments":` + arguments + "}}"
		return m.Post("/s/"+service+"/mcp", body, append(mcpToken(m), "Content-Type", "application/json", "Accept", "*/*")...)
	}
}

func TestProgressJustBeforeTheResultArrives(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		call := serveEchoes(m)
		steps := func(service string, count int) (got []string) {
			for line := range strings.Lines(call(service, fmt.Sprintf(`{"steps":%d}`, count)).Body) {
				if data, ok := strings.CutPrefix(line, "data: "); ok {
					got = append(got, gjson.Get(data, "params.progress").Raw)
				}
			}
			return got
		}
		for _, service := range []string{"stdio", "events"} {
			for range 30 {
				m.Equal("the steps of "+service+", and then its result", strings.Join(steps(service, 3), ","), "1,2,3,")
			}
			burst := steps(service, 2000)
			m.Equal("the last step of a burst from "+service, burst[len(burst)-2], "2000")
		}
	})
}

func TestACallOverHTTPIsAnsweredWhenTheAgentStops(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("services: {odd: {concurrency: 10}}\nmcpServers: {odd: " + serverEntry(oddServer(m, "plain")) + "}")
		m.Serve()
		const call = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"%s","_meta":{%s}}}`
		headers := append(mcpToken(m), "Content-Type", "application/json", "Accept", "*/*")
		m.Contains(m.Post("/s/odd/mcp", fmt.Sprintf(call, 1, "echo", ""), headers...).Body, "echo {}")
		newer, batch := make(chan testbed.Reply, 1), make(chan testbed.Reply, 1)
		go func() {
			meta := `"io.modelcontextprotocol/protocolVersion":"` + newerMCP + `","io.modelcontextprotocol/clientCapabilities":{}`
			newer <- m.Post("/s/odd/mcp", fmt.Sprintf(call, 7, "wait", meta),
				slices.Concat(headers, []string{"Mcp-Protocol-Version", newerMCP, "Mcp-Method", "tools/call", "Mcp-Name", "wait"})...)
		}()
		go func() {
			batch <- m.Post("/s/odd/mcp", "["+fmt.Sprintf(call, 1, "echo", "")+","+fmt.Sprintf(call, 2, "wait", "")+"]", headers...)
		}()
		m.Until("the calls run", func() bool { return strings.Count(m.CLI("logs", "odd"), "ran wait") == 2 })
		m.CLI("down")

		reply := <-newer
		m.Equal("the id", reply.Get("id").Raw, "7")
		m.Equal("the code", reply.Get("error.data.code").Str, "UPSTREAM_INTERRUPTED")
		events := (<-batch).Body
		m.Contains(events, "echo {}", `"id":2`, "UPSTREAM_INTERRUPTED")
		m.Equal("the responses to the batch", strings.Count(events, "data: "), 2)
	})
}

func TestAServersErrorComesWholeWhateverItsCode(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		call := serveEchoes(m)
		for _, service := range []string{"stdio", "events", "json"} {
			for _, code := range []int{-32001, -32003, -32004, -32005} {
				want := fmt.Sprintf(`{"code":%d,"message":"no such ticket","data":{"id":-32004}}`, code)
				m.Equal("the error of "+service, call(service, `{"error":`+want+"}").Get("error").Raw, want)
			}
		}
		want := `{"code":-32601,"message":"this tool is switched off"}`
		m.Equal("a method not found", call("stdio", `{"error":`+want+"}").Get("error").Raw, want)
	})
}
