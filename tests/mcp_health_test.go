package tests

import (
	"strconv"
	"strings"
	"testing"

	"paperclip-discoverer/internal/testbed"
)

// awaitPings waits for a child's second ping, which shows that the agent has its answer to the first.
func awaitPings(m *testbed.Machine, name string) {
	m.Until(name+" is pinged twice", func() bool {
		m.CLI("rescan")
		return strings.Count(m.CLI("logs", name), "got ping") >= 2
	})
}

func TestAFrozenStdioServerIsUnhealthyUntilItAnswers(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("services: {odd: {kind: mcp, timeout: 200ms, command: " + jsonText(oddServer(m, "plain")) + "}}")
		m.Serve()
		m.Await("odd", "healthy")
		awaitPings(m, "odd")
		pid := strconv.Itoa(processesWith(m, "odd-mcp.cjs")[0])
		signal := func(name string) { m.Must(m.Command("sh", "-c", "kill -"+name+" "+pid).Run()) }

		signal("STOP")
		m.Contains(m.Execute("odd.echo", "{}", mcpToken(m)...).Body, "did not finish within its timeout")
		m.Await("odd", "unhealthy")
		m.Contains(m.CLI("list"), "It does not answer.")
		m.Contains(m.Execute("odd.echo", "{}", append(mcpToken(m), "X-Paperclip-Wait", "100")...).Body, "was not delivered")
		signal("CONT")
		m.Await("odd", "healthy")
		m.Equal("it is the same process", strconv.Itoa(processesWith(m, "odd-mcp.cjs")[0]), pid)
	})
}

func TestHealthChecksDoAStdioServerNoHarm(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		config := "services: {idle: {idle_stop: 2s}}\nmcpServers:\n"
		for name, mode := range map[string]string{"busy": "plain", "mute": "mute", "rude": "rude", "idle": "plain"} {
			config += "  " + name + ": " + serverEntry(oddServer(m, mode)) + "\n"
		}
		m.Config(config)
		m.Serve()
		for _, name := range []string{"busy", "mute", "rude", "idle"} {
			m.Contains(m.Execute(name+".echo", "{}", mcpToken(m)...).Body, "echo {}")
		}
		awaitPings(m, "busy")

		blocked := make(chan testbed.Reply, 1)
		go func() { blocked <- m.Execute("busy.echo", `{"block":5000}`, mcpToken(m)...) }()
		m.Until("the long call ends", func() bool {
			for _, name := range []string{"busy", "mute", "rude"} { // each reading has them checked
				m.Equal("the status of "+name, m.Service(name).Get("status").Str, "healthy")
			}
			return len(blocked) > 0
		})
		m.Contains((<-blocked).Body, "block")
		m.Equal("pings of a server that ignores them", strings.Count(m.CLI("logs", "mute"), "got ping"), 1)
		m.Await("idle", "stopped")
		m.Contains(m.CLI("logs", "idle"), "got ping")
	})
}

func TestAStdioServerCanFailItsHealthCheck(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("services: {odd: {kind: mcp, command: " + jsonText(oddServer(m, "ailing")) + "}}")
		m.Serve()
		m.Await("odd", "healthy")
		awaitPings(m, "odd")
		m.Execute("odd.echo", `{"ill":true}`, mcpToken(m)...)
		m.Await("odd", "unhealthy")
		m.Contains(m.CLI("list"), "It fails its health check: my database is down.")
	})
}

func TestAStdioServerThatExitsAtAPingLosesNoCall(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("mcpServers: {odd: " + serverEntry(oddServer(m, "brittle")) + "}")
		m.Serve()
		for range 3 {
			m.Contains(m.Execute("odd.echo", "{}", mcpToken(m)...).Body, "echo {}")
			m.CLI("rescan")
		}
		m.Equal("pings", strings.Count(m.CLI("logs", "odd"), "got ping"), 1)
	})
}

func TestALostPingIsSentAgain(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("services: {odd: {kind: mcp, command: " + jsonText(oddServer(m, "plain")) + "}}")
		m.Serve()
		m.Await("odd", "healthy")
		awaitPings(m, "odd")
		m.Execute("odd.echo", `{"losePings":1}`, mcpToken(m)...)
		m.Until("the lost ping is followed by another", func() bool {
			m.Service("odd") // each reading has it checked
			_, after, _ := strings.Cut(m.CLI("logs", "odd"), "ran echo")
			return strings.Count(after, "got ping") >= 2
		})
		m.Await("odd", "healthy")
	})
}

func TestAStdioServerIsNotPingedDuringACall(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("services: {odd: {kind: mcp, command: " + jsonText(oddServer(m, "plain")) + "}}")
		m.Serve()
		m.Await("odd", "healthy")
		session := connectMCP(m, olderMCP, overStdio(m, "odd"), nil)
		go func() { _, _ = session.try("wait", "{}") }()
		m.Until("the call runs", func() bool { return strings.Contains(m.CLI("logs", "odd"), "ran wait") })
		session.call("big", `{"bytes":1}`) // a ping from before the call has now arrived
		m.CLI("rescan")
		session.call("echo", "{}")
		m.Until("the last call is logged", func() bool { return strings.Contains(m.CLI("logs", "odd"), "ran echo") })
		m.Contains(m.CLI("logs", "odd"), "ran big\nran echo")
	})
}
