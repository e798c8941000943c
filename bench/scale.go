//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os/exec"
	"strings"

	"paperclip-discoverer/bridge"
	"paperclip-discoverer/bridge/tunnel"
)

// scale times each interface at two sizes, ten times apart, to show that cost grows no faster than the work.
func scale(h *harness) {
	time := func(title string, work func()) { figure(title, compare(7, timed("", work))[""], "ms") }
	call := func(url, body string) func() { return func() { fetch(url, []byte(body)) } }

	h.start(h.service(3001))
	agent := h.serve(1)
	socket := must(tunnel.Dial(context.Background(), agentURL+bridge.TunnelPath))
	for _, size := range []int{3, 30} {
		payload := `{"rows":[` + strings.Repeat(`{"id":12345,"text":"naïve \"世界\" lorem ipsum"},`, size*1e6/52) + `{}]}`
		body := `{"id":"` + callID + `","action":"echo","payload":` + payload + "}"
		time(fmt.Sprintf("%d MB there and back: direct", size), call("http://127.0.0.1:3001/api/v1/execute", body))
		time(fmt.Sprintf("%d MB there and back: HTTP", size), call(agentURL+"/api/v1/execute", body))
		time(fmt.Sprintf("%d MB there and back: tunnel", size), func() {
			reply, err := (&http.Client{Transport: socket}).Post(agentURL+"/api/v1/execute", "application/json", strings.NewReader(body))
			check(err)
			defer reply.Body.Close()
			if n := must(io.Copy(io.Discard, reply.Body)); n < int64(len(payload)) {
				log.Panicf("the tunnel gave %s and %d bytes", reply.Status, n)
			}
		})
		time(fmt.Sprintf("%d MB there and back: discoverer call", size), func() {
			cmd := exec.Command(h.agent, "call", "echo")
			cmd.Stdin = bytes.NewReader([]byte(payload))
			check(cmd.Run())
		})
	}
	socket.Close()
	figure("  the agent's peak memory", megabytes(agent, "VmHWM"), "MB")

	services := 1
	for _, size := range []int{20, 200} {
		stop(agent) // first, since an agent that is killed during a describe call never sends it to that program again
		for ; services < size; services++ {
			h.start(h.service(5000+services, "-name", fmt.Sprint("echo", services)))
		}
		agent = h.serve(size)
		time(fmt.Sprintf("%d services: the registry", size), func() { fetch(agentURL+"/_paperclip-discovery", nil) })
		time(fmt.Sprintf("%d services: discoverer list", size), command("echo19", h.agent, "list"))
		time(fmt.Sprintf("%d services: discoverer rescan", size), command("echo19", h.agent, "rescan"))
		time(fmt.Sprintf("%d services: a call", size), call(agentURL+"/api/v1/execute", `{"action":"echo19","payload":{}}`))
	}
	for _, cmd := range h.running {
		stop(cmd)
	}

	for _, size := range []int{200, 2000} {
		service := h.start(h.service(3002, "-models", fmt.Sprint(size)))
		agent = h.serve(1)
		time(fmt.Sprintf("%d models: /v1/models", size), func() { fetch(agentURL+"/v1/models", nil) })
		time(fmt.Sprintf("%d models: discoverer list", size), command("model-199", h.agent, "list"))
		time(fmt.Sprintf("%d models: a chat", size), call(agentURL+"/v1/chat", `{"query":"1","model":"model-199"}`))
		time(fmt.Sprintf("%d tokens: /v1/chat", 100*size), burst(agentURL, 100*size))
		time(fmt.Sprintf("%d tokens: discoverer chat", 100*size), command("token", h.agent, "chat", fmt.Sprint(100*size)))
		stop(agent)
		stop(service)
	}
}
