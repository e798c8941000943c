package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paperclip-discoverer/internal/testbed"
)

// mirror returns a server whose tools return their arguments as their result. One of them has an argument that is repeated in a header.
func mirror() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "mirror", Version: "1"}, nil)
	for name, schema := range map[string]string{
		"broken": `{"type":"object"}`, "routed": `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`,
	} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			result := new(mcp.CallToolResult)
			return result, json.Unmarshal(r.Params.Arguments, result)
		})
	}
	return server
}

func TestLargeArgumentsAndResultsPassUnchanged(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		server := mirror()
		for address, options := range map[string]*mcp.StreamableHTTPOptions{"127.0.0.1:7001": {}, "127.0.0.1:7002": {JSONResponse: true, Stateless: true}} {
			serveOn(m, address, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
		}
		m.Config("services: {events: {url: 'http://127.0.0.1:7001/mcp'}, json: {url: 'http://127.0.0.1:7002/mcp'}}\nmcpServers: {stdio: " + serverEntry(oddServer(m, "plain")) + "}")
		m.Serve()
		m.Await("events", "healthy")
		m.Await("json", "healthy")

		text, data := jsonText(strings.Repeat("naïve \"世界\" <b>\r\n", 3000)), strings.Repeat("QUJD", 10_000)
		arguments := fmt.Sprintf(`{"region":"north","content":[{"type":"text","text":%s,"annotations":{"priority":1}},{"type":"image","mimeType":"image/png","data":%q},
			{"type":"resource","resource":{"uri":"file:///a","blob":%q}},{"type":"resource","resource":{"uri":"file:///b","text":%s}}],`+"\r\n"+
			`"structuredContent":{"rows":[%s{}]}}`, text, data, data, text, strings.Repeat(`{"id":1,"tags":["a"]},`, 2000))
		var want mcp.CallToolResult
		m.Must(json.Unmarshal([]byte(arguments), &want))
		same := func(what string, got *mcp.CallToolResult) {
			m.Equal(what, reflect.DeepEqual(got.Content, want.Content) && reflect.DeepEqual(got.StructuredContent, want.StructuredContent), true)
		}

		asks := &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) { return nil, io.EOF }}
		for name, session := range map[string]mcpSession{
			"older over HTTP": connectMCP(m, olderMCP, overHTTP("/mcp", mcpToken(m)...), nil),
			"newer over HTTP": connectMCP(m, newerMCP, overHTTP("/mcp", mcpToken(m)...), asks),
			"newer on stdio":  connectMCP(m, newerMCP, overStdio(m), nil),
		} {
			session.toolNames()
			for _, tool := range []string{"stdio__broken", "events__broken", "json__broken", "json__routed"} {
				got, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
				m.Must(err)
				same(name+" gets the result of "+tool, got)
			}
		}
		var got mcp.CallToolResult
		m.Must(json.Unmarshal([]byte(m.Execute("stdio.broken", arguments, mcpToken(m)...).Get("data").Raw), &got))
		same("an action gets the result", &got)

		for _, block := range []string{`{"type":"video","text":` + text + `}`, `{"type":"image","data":"%` + data + `"}`, `{"type":"text","text":[` + text + `]}`} {
			m.Contains(m.Execute("stdio.broken", `{"content":[`+block+`]}`, mcpToken(m)...).Body, "not valid MCP")
		}
		m.Contains(m.Execute("stdio.broken", `{"isError":true,"content":[{"type":"text","text":`+text+`}]}`, mcpToken(m)...).Get("error").Str, "世界")

		for _, padding := range []string{"", data} {
			cut := m.Execute("stdio.broken", `{"content":[{"type":"text","text":"`+padding+`\ud83d"}]}`, mcpToken(m)...)
			m.Equal("half of a UTF-16 pair is passed on", strings.Contains(cut.Body, `\ud83d`), false)
			m.Equal("what replaces it", cut.Get("data.content.0.text").Str, padding+"\ufffd")
		}

		call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"` + newerMCP +
			`","io.modelcontextprotocol/clientCapabilities":{}},"name":"routed","arguments":` + arguments + "}}"
		headers := append(mcpToken(m), "Accept", "*/*", "Content-Type", "application/json", "Mcp-Protocol-Version", newerMCP, "Mcp-Method", "tools/call", "Mcp-Name", "routed")
		m.Contains(m.Post("/s/json/mcp", call, headers...).Body, "missing Mcp-Param-Region header")
	})
}

func TestAReplyIsAStreamOnlyWhenSomethingComesBeforeTheResult(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("mcpServers: {odd: " + serverEntry(oddServer(m, "plain")) + "}")
		m.Serve()
		post := func(body string) testbed.Reply {
			return m.Post("/s/odd/mcp", body, append(mcpToken(m), "Content-Type", "application/json", "Accept", "*/*")...)
		}
		const call = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"big","arguments":{"bytes":50000},"_meta":{%s}}}`
		plain := post(fmt.Sprintf(call, 1, ""))
		m.Equal("with no progress", plain.Header.Get("Content-Type"), "application/json")
		m.Equal("its text", len(plain.Get("result.content.0.text").Str), 50000)
		two := post(fmt.Sprintf(call, 1, "") + "\n" + fmt.Sprintf(call, 2, ""))
		m.Equal("the status of two messages in one body", two.Status, 400)
		m.Contains(two.Get("error.message").Str, "is not valid JSON")
		for body, results := range map[string]int{
			fmt.Sprintf(call, 1, `"progressToken":"p"`):                           1,
			"[" + fmt.Sprintf(call, 1, "") + "," + fmt.Sprintf(call, 2, "") + "]": 2,
		} {
			stream := post(body)
			m.Equal("the type", stream.Header.Get("Content-Type"), "text/event-stream")
			m.Equal("whole results", strings.Count(stream.Body, `"`+strings.Repeat("x", 50000)+`"`), results)
		}
	})
}

func TestRequestsOnStdioCountAgainstTheMemoryBudget(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("services: {odd: {concurrency: 1}}\nmcpServers: {odd: " + serverEntry(oddServer(m, "plain")) + "}")
		m.Serve()
		session := connectMCP(m, olderMCP, overStdio(m, "odd"), nil)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		arguments := json.RawMessage(`{"text":"` + strings.Repeat("x", 31<<20) + `"}`)
		failures := make(chan error, 7)
		for range cap(failures) { // six fit
			go func() {
				_, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "wait", Arguments: arguments})
				failures <- err
			}()
		}
		m.Contains((<-failures).Error(), "has no room")
		m.Must(session.Ping(t.Context(), nil))
		hasRoom := func() bool {
			return !strings.Contains(m.Execute("none", `{"text":"`+strings.Repeat("x", 8<<20)+`"}`).Body, "has no room")
		}
		m.Equal("there is room for a large request", hasRoom(), false)
		m.Equal("other failures", len(failures), 0)
		cancel()
		m.Until("the memory is given back", hasRoom)
		m.Equal("the next call", session.call("echo", "{}"), "echo {}")
	})
}
