package tests

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/testbed"
)

func TestPeakMemoryOfStalledReadersLeavesRoomForOtherLargeCalls(t *testing.T) {
	skipUnderRace(t)
	const stalled = 8
	large := strings.Repeat("a", 30*mib)
	for name, c := range map[string]struct {
		path, text, more string
		replyMiB         int
	}{
		"whole steps":           {"/v1/agent", "hi", "", 30},
		"a response":            {"/v1/responses", large, `,"stream":true`, 8},
		"a response not stored": {"/v1/responses", large, `,"stream":true,"store":false`, 8},
		"a whole response":      {"/v1/responses", large, "", 8},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Run(t, func(m *testbed.Machine) {
				var calls atomic.Int32
				var server *modelServer
				server = serveChatOnly(m, 0, func(w http.ResponseWriter, _ gjson.Result) {
					server.forget()
					if calls.Add(1) <= stalled {
						for range c.replyMiB * 16 {
							pushEvents(w, tokenEvent(large[:64<<10]))
						}
					}
					streamHi(w, gjson.Result{})
				}, "m")
				m.Config("services: {chat: {kind: gpt4all, url: '" + server.url + "'}}")
				m.Serve()
				m.Await("chat", "healthy")
				body := `{"model":"m","input":"` + c.text + `"` + c.more + "}"
				for i := range stalled {
					m.Until("a call is taken, beside those that stall", func() bool {
						conn := dialAgent(m)
						_ = m.Request("POST", c.path, body).Write(conn) // a refusal closes the connection
						status, _ := conn.replies.ReadString('\n')
						return strings.Contains(status, " 200 ")
					})
					awaitOpenCalls(m, i+1)
				}
				m.Until("another large call is answered", func() bool { return m.Post("/v1/chat", `{"query":"`+large+`"}`).Status == 200 })
				awaitOpenCalls(m, stalled)
			})
		})
	}
}
