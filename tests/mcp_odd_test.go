package tests

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/testbed"
)

func TestOddServersHoldUpNoOther(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		config := "services: {plain: {timeout: 1h}, mute: {timeout: 300ms}}\nmcpServers:\n"
		for _, mode := range []string{"plain", "noisy", "hang", "many", "endless", "strict", "mute"} {
			config += "  " + mode + ": " + serverEntry(oddServer(m, mode)) + "\n"
		}
		m.Config(config)
		m.Serve()
		onChange, awaitChange := signalled[*mcp.ToolListChangedRequest](m, "the client hears of new tools")
		all := connectMCP(m, olderMCP, overHTTP("/mcp", mcpToken(m)...), &mcp.ClientOptions{ToolListChangedHandler: onChange})
		all.toolNames() // it answers though one server never does
		for _, name := range []string{"plain", "noisy", "many", "strict", "mute"} {
			m.Await(name, "healthy")
		}

		m.Equal("a server that logs on stdout", all.call("noisy__echo", `{"n":12345678901234567890}`), `echo {"n":12345678901234567000}`)
		m.Contains(m.CLI("logs", "noisy"), "Server started!", "a log in JSON", "working...", `"n":12345678901234567890`)
		m.Equal("a server that exits at server/discover", all.call("strict__echo", "{}"), "echo {}")

		m.Equal("a server that hangs", m.Service("hang").Get("status").Str, "starting")
		waited := m.Execute("hang.echo", "{}", append(mcpToken(m), "X-Paperclip-Wait", "200")...)
		m.Contains(waited.Body, "has not finished the MCP handshake", "was not delivered")

		many := slices.DeleteFunc(all.toolNames(), func(name string) bool { return !strings.HasPrefix(name, "many__") })
		m.Equal("tools in pages", len(many), 2000)
		m.Equal("the last of them", all.call("many__tool_1999", "{}"), "tool_1999 {}")
		m.Contains(m.CLI("list"), "1970 more")
		m.Until("pages with no end are refused", func() bool { return strings.Contains(m.CLI("list"), "more than 10000 tools") })

		m.Contains(all.fails("plain__broken", "{}"), "not valid JSON-RPC")
		for _, content := range []string{`{"type":"video"}`, `null`, `{"type":"image","data":"%"}`} {
			m.Contains(all.fails("plain__broken", `{"content":[`+content+`]}`), "not valid MCP")
		}
		m.Contains(all.fails("mute__wait", "{}"), "did not finish within its timeout")
		m.Until("the server is told", func() bool { return strings.Count(m.CLI("logs", "mute"), "was cancelled") == 2 }) // the first was server/discover

		all.call("plain__change", `{"add":"first"}`)
		for awaitChange(); !slices.Contains(all.toolNames(), "plain__first"); {
			awaitChange()
		}
		m.Equal("a tool that is gone is listed", slices.Contains(all.toolNames(), "plain__echo"), false)
		m.Contains(m.Execute("plain.echo", "{}", mcpToken(m)...).Body, "has no tool")
		all.call("plain__change", `{"add":"second"}`)
		m.Contains(m.Execute("plain.second", "{}", mcpToken(m)...).Body, "second {}")
	})
}

func TestALargeResultComesWholeOrIsRefused(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("mcpServers: {odd: " + serverEntry(oddServer(m, "plain")) + "}")
		m.Serve()
		const size = 30_000_000
		text := m.Execute("odd.big", `{"bytes":30000000}`, mcpToken(m)...).Get("data.content.0.text").Str
		m.Equal("as an action", len(text) == size && strings.Trim(text, "x") == "", true)
		session := connectMCP(m, newerMCP, overHTTP("/s/odd/mcp", mcpToken(m)...), nil)
		m.Equal("as a tool", len(session.call("big", `{"bytes":30000000}`)), size)
		m.Contains(session.fails("big", `{"bytes":40000000}`), "ran the call, but its reply is larger than 32 MiB")
		m.Equal("the next call", session.call("echo", "{}"), "echo {}")
		m.Equal("runs", strings.Count(m.CLI("logs", "odd"), "ran big"), 3)
	})
}

func TestUnreadResultsCountAgainstTheMemoryBudget(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("mcpServers: {odd: " + serverEntry(oddServer(m, "plain")) + "}")
		m.Serve()
		headers := append(mcpToken(m), "Content-Type", "application/json", "Accept", "*/*")
		const big = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"big","arguments":{"bytes":33000000}}}`
		var unread []io.Closer
		for range 6 {
			reply, err := http.DefaultClient.Do(m.Request(http.MethodPost, "/s/odd/mcp", big, headers...)) //nolint:bodyclose // it is closed below
			m.Must(err)
			unread = append(unread, reply.Body)
		}
		hasRoom := func() bool {
			return !strings.Contains(m.Execute("odd.none", `{"text":"`+strings.Repeat("x", 4<<20)+`"}`, headers...).Body, "has no room")
		}
		m.Equal("there is room for a large request", hasRoom(), false)
		m.Contains(m.Execute("odd.echo", "{}", headers...).Body, "echo {}")
		for _, body := range unread {
			m.Must(body.Close())
		}
		m.Until("the memory is given back", hasRoom)
	})
}

func TestTheRelayFailsWhenStdinEndsBeforeAReply(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("mcpServers: {odd: " + serverEntry(oddServer(m, "plain")) + "}")
		m.Serve()
		relay := m.Command("discoverer", "mcp", "odd")
		relay.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{}}}
			{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wait"}}`)
		m.Contains(m.Exec(relay).Stderr, "stdin ended while a request was running")
	})
}

func TestOneBadReplyOverHTTPFailsOnlyItsCall(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		server := mcp.NewServer(&mcp.Implementation{Name: "odd", Version: "1"}, nil)
		for name, text := range map[string]string{"small": "fine", "huge": strings.Repeat("x", 33<<20)} {
			server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, answering(text))
		}
		for address, asJSON := range map[string]bool{"127.0.0.1:7001": false, "127.0.0.1:7002": true} {
			serveOn(m, address, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
				&mcp.StreamableHTTPOptions{JSONResponse: asJSON, MaxRequestBodyBytes: 10_000}))
		}
		m.Config("services: {events: {url: 'http://127.0.0.1:7001/mcp'}, json: {url: 'http://127.0.0.1:7002/mcp'}}")
		m.Serve()
		sessions := func() (ids []string) {
			for session := range server.Sessions() {
				ids = append(ids, session.ID())
			}
			return ids
		}
		m.Await("events", "healthy")
		m.Await("json", "healthy")
		before := sessions()
		for _, name := range []string{"events", "json"} {
			m.Contains(m.Execute(name+".huge", "{}", mcpToken(m)...).Body, "its reply is larger than 32 MiB")
			m.Contains(m.Execute(name+".small", `{"text":"`+strings.Repeat("x", 12_000)+`"}`, mcpToken(m)...).Body, "HTTP 413")
			m.Contains(m.Execute(name+".small", "{}", mcpToken(m)...).Body, "fine")
		}
		m.Equal("the sessions are the same", slices.Equal(sessions(), before), true)

		// A server that has forgotten the session gets the call in a new one.
		for session := range server.Sessions() {
			m.Must(session.Close())
		}
		m.Contains(m.Execute("events.small", "{}", mcpToken(m)...).Body, "fine")
	})
}

func TestAToolsErrorIsNotTakenForALostSession(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		server := mcp.NewServer(&mcp.Implementation{Name: "odd", Version: "1"}, nil)
		server.AddTool(&mcp.Tool{Name: "run", InputSchema: map[string]any{"type": "object"}}, answering("unused"))
		handshakes := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
		var runs atomic.Int32
		serveOn(m, "127.0.0.1:7001", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			call := gjson.ParseBytes(body)
			if call.Get("method").Str != "tools/call" {
				r.Body = io.NopCloser(bytes.NewReader(body))
				handshakes.ServeHTTP(w, r)
				return
			}
			runs.Add(1)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(int(call.Get("params.arguments.status").Int()))
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%d,"error":{"code":-32005,"message":%q}}`, // the SDK has that code for itself
				call.Get("id").Int()+call.Get("params.arguments.offset").Int(),
				cmp.Or(call.Get("params.arguments.message").Str, "invalid session id for "+r.Header.Get("A-Key")+" and "+r.Header.Get("B-Key")))
		}))
		m.Config("mcpServers: {odd: {url: 'http://127.0.0.1:7001/mcp', headers: {A-Key: first-0123456789, B-Key: second-0123456789}}}")
		m.Serve()
		for _, c := range [][2]string{
			{`{"status":400}`, "invalid session id for [key] and [key]"},
			{`{"status":404}`, "invalid session id"},
			{`{"status":200,"offset":1000}`, "another call's id"},
			{`{"status":200}`, "invalid session id"},
			{`{"status":429,"offset":1000,"message":"slow down"}`, "slow down"},
			{`{"status":200,"message":"rejected by transport"}`, `"error":"rejected by transport"`},
		} {
			m.Contains(m.Execute("odd.run", c[0], mcpToken(m)...).Body, c[1])
			m.Equal("runs of "+c[0], int(runs.Swap(0)), 1)
		}
	})
}
