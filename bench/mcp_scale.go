//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// newerMeta is what a client of MCP 2026-07-28 sends with each request.
const newerMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

// toolWay is one way to reach a server's tools. Its clients decode no reply, so that the time is the agent's.
type toolWay struct {
	name string
	// call makes that many calls at once.
	call func(arguments []byte, calls int)
	// list is nil for a way that is no MCP.
	list func()
}

func toolRequest(id int, method, params string, arguments []byte) []byte {
	return slices.Concat(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s%s`, id, method, newerMeta, params), arguments, []byte("}}\n"))
}

func callRequest(id int, tool string, arguments []byte) []byte {
	return toolRequest(id, "tools/call", fmt.Sprintf(`,"name":%q,"arguments":`, tool), arguments)
}

// expectResult fails unless a reply is a result that is at least as long as what was sent.
func expectResult(reply, sent []byte) {
	if len(reply) < len(sent) || !bytes.Contains(reply, []byte(`"content"`)) && !bytes.Contains(reply, []byte(`"tools"`)) {
		log.Panicf("no result: %.300s", reply)
	}
}

// atOnce makes a toolWay's call of a function that makes one.
func atOnce(call func(arguments []byte) (reply []byte)) func([]byte, int) {
	return func(arguments []byte, calls int) {
		var running sync.WaitGroup
		for range calls {
			running.Go(func() { expectResult(call(arguments), arguments) })
		}
		running.Wait()
	}
}

func (h *harness) wayOnStdio(name string, args ...string) toolWay {
	cmd := exec.Command(args[0], args[1:]...)
	in, out := must(cmd.StdinPipe()), bufio.NewReaderSize(must(cmd.StdoutPipe()), 64<<10)
	h.start(cmd)
	reply := func() []byte {
		for {
			if line := must(out.ReadBytes('\n')); gjson.GetBytes(line, "id").Exists() {
				return line
			}
		}
	}
	return toolWay{name, func(arguments []byte, calls int) {
		go func() {
			for id := range calls {
				must(in.Write(callRequest(id, "tool0", arguments)))
			}
		}()
		for range calls {
			expectResult(reply(), arguments)
		}
	}, func() {
		must(in.Write(toolRequest(0, "tools/list", "", nil)))
		expectResult(reply(), nil)
	}}
}

func wayOverHTTP(name, path, tool string, token []string) toolWay {
	post := func(body []byte, headers ...string) []byte {
		return fetch(agentURL+path, body, slices.Concat(token, headers, []string{"Accept", "*/*", "Mcp-Protocol-Version", "2026-07-28"})...)
	}
	return toolWay{name, atOnce(func(arguments []byte) []byte {
		return post(callRequest(1, tool, arguments), "Mcp-Method", "tools/call", "Mcp-Name", tool)
	}), func() { expectResult(post(toolRequest(1, "tools/list", "", nil), "Mcp-Method", "tools/list"), nil) }}
}

// toolWays starts the agent with a server that has that many tools.
func (h *harness) toolWays(tools int) (agent *exec.Cmd, _ []toolWay) {
	script := must(filepath.Abs("bench/tools.cjs"))
	h.write("config.yaml", "services: {s: {kind: mcp, command: [node, %q, '%d']}}", script, tools)
	agent = h.serve(1)
	token := []string{"Authorization", "Bearer " + strings.TrimSpace(string(must(os.ReadFile(filepath.Join(h.dir, "mcp-token")))))}
	return agent, []toolWay{
		h.wayOnStdio("straight to the server", "node", script, fmt.Sprint(tools)),
		wayOverHTTP("/mcp", "/mcp", "s__tool0", token),
		wayOverHTTP("/s/NAME/mcp", "/s/s/mcp", "tool0", token),
		h.wayOnStdio("discoverer mcp", h.agent, "mcp", "s"),
		{name: "execute", call: atOnce(func(arguments []byte) []byte {
			return fetch(agentURL+"/api/v1/execute", slices.Concat([]byte(`{"action":"s.tool0","payload":`), arguments, []byte("}")), token...)
		})},
		{name: "discoverer call", call: atOnce(func(arguments []byte) []byte {
			cmd := exec.Command(h.agent, "call", "s.tool0", "-")
			cmd.Stdin = bytes.NewReader(arguments)
			return must(cmd.Output())
		})},
	}
}

// toolScale times each way to a tool, at the usual size and at ten times that or more.
func toolScale(h *harness) {
	measure := func(title string, rounds int, ways []toolWay, work func(toolWay)) {
		for _, way := range ways {
			figure(title+", "+way.name, compare(rounds, timed(way.name, func() { work(way) }))[way.name], "ms")
		}
	}
	for _, tools := range []int{100, 1000} {
		agent, ways := h.toolWays(tools)
		measure(fmt.Sprint("A list of ", tools, " tools"), 21, ways[:4], func(way toolWay) { way.list() })
		for _, calls := range []int{1, 50} {
			measure(fmt.Sprint(calls, " at once, among ", tools), 11, ways, func(way toolWay) { way.call([]byte(`{"text":"hello"}`), calls) })
		}
		stop(agent)
	}
	for _, shape := range []struct{ name, start, piece, end string }{
		{"text", `{"text":"`, `A line of a \"file\", as a tool may read or write.\n`, `"}`},
		{"records", `{"rows":[`, `{"id":12345,"name":"a record","tags":["a","b"]},`, `{}]}`},
	} {
		agent, ways := h.toolWays(1)
		for _, mb := range []int{3, 30} {
			arguments := []byte(shape.start + strings.Repeat(shape.piece, mb*1e6/len(shape.piece)) + shape.end)
			measure(fmt.Sprint(mb, " MB of ", shape.name), 3, ways, func(way toolWay) { way.call(arguments, 1) })
			figure("The agent's peak memory so far", megabytes(agent, "VmHWM"), "MB")
		}
		stop(agent)
	}
}
