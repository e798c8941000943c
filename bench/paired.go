//go:build linux

package main

import (
	"bytes"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const otherAgentPort, peerServicePort = 4050, 4051

// joinPeer has the agent join a second one, which alone has found a chat service on peerServicePort.
func (h *harness) joinPeer() {
	service := h.service(peerServicePort, "-models", "1", "-tokens", "10", "-port", strconv.Itoa(peerServicePort))
	service.Env = nil // or both agents would find it by its PAPERCLIP_PORT
	h.start(service)
	home := filepath.Join(h.dir, "other")
	check(os.Mkdir(home, 0o700))
	h.write("other/config.yaml", "scan: {ports: [%d], ignore: [3001-3010]}\n", peerServicePort)
	h.server(otherAgentPort, "env", "DISCOVERER_HOME="+home, h.agent, "serve", "--listen", strconv.Itoa(otherAgentPort))
	awaitServices(urlOf(otherAgentPort), 1)
	line := strings.Fields(string(must(exec.Command("env", "DISCOVERER_HOME="+home, h.agent, "invite", "--address", "127.0.0.1").Output())))
	command("Joined", append([]string{h.agent}, line[1:]...)...)()
}

// paired measures what a second agent and the link to it add to a chat.
func paired(h *harness) {
	const calls = 2001
	h.serve(0)
	h.joinPeer()
	awaitServices(agentURL, 1)
	body := []byte(`{"model":"model-0","stream":true,"messages":[{"role":"user","content":"Hello"}]}`)
	chat := func(name string, port int) contender {
		return timed(name, func() {
			if reply := fetch(urlOf(port)+"/v1/chat/completions", body); !bytes.Contains(reply, []byte("[DONE]")) {
				log.Panicf("%s answered %s", name, reply)
			}
		})
	}
	reportAdded("A streamed chat of 10 tokens, through two agents and their link", "ms",
		compare(calls, chat("direct", peerServicePort), chat("one agent", otherAgentPort), chat("discoverer", agentPort)))

	afterPause := func(c contender) contender {
		return contender{c.name, func() float64 {
			time.Sleep(time.Second)
			return c.measure()
		}}
	}
	reportAdded("The same, each after a second's pause", "ms",
		compare(21, afterPause(chat("direct", peerServicePort)), afterPause(chat("one agent", otherAgentPort)), afterPause(chat("discoverer", agentPort))))
}
