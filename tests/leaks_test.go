package tests

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/bridge/tunnel"
	"paperclip-discoverer/internal/testbed"
)

func TestAKeyThatAServiceRepeatsReachesNobody(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		const key = "sk-4f9a/very+secret"
		listenOn(m, 4100, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			got := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			escaped := strings.NewReplacer("/", `\/`, "+", `\u002B`).Replace(got)
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("X-Request-Id", got)
			switch {
			case r.Method == http.MethodGet:
				fmt.Fprintf(w, `{"object":"list","data":[{"object":"model","id":"m"},{"object":"model","id":"for %s"}]}`, got)
			case strings.Contains(string(body), "refuse"):
				w.WriteHeader(http.StatusBadRequest)
				fmt.Fprintf(w, `{"error":{"message":"bad key %s"}}`, escaped)
			case !gjson.GetBytes(body, "stream").Bool():
				fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":{"content":"I got %s"}}]}`, escaped)
			case strings.Contains(string(body), "spell"):
				pushEvents(w, tokenEvent("I got "+got[:5])+tokenEvent(got[5:9])+": ping\n\n"+tokenEvent(got[9:]+".")+finishEvents)
			default:
				start, rest, _ := strings.Cut(tokenEvent("I got "+got), "very")
				pushEvents(w, start)
				pushEvents(w, "very"+rest+finishEvents)
			}
		})
		m.Config(fmt.Sprintf(`services: {paid: {url: "http://127.0.0.1:4100", kind: openai, api_key_file: %q}}`, m.Write("key", key)))
		agent := m.Serve()
		m.Await("paid", "healthy")
		token := strings.TrimSpace(m.Read("home/token"))
		replies := []testbed.Reply{m.Get("/_paperclip-discovery"), m.Get("/v1/models")}
		for _, text := range []string{"hi", "refuse", "spell"} {
			messages := `"model":"m","max_tokens":9,"messages":[{"role":"user","content":"` + text + `"}]`
			for _, call := range [][2]string{
				{"/v1/chat", `{` + messages + `}`},
				{"/v1/chat/completions", `{` + messages + `}`},
				{"/v1/chat/completions", `{"stream":true,` + messages + `}`},
				{"/api/v1/execute", `{"action":"chat","payload":{"model":"m","query":"` + text + `"}}`},
			} {
				replies = append(replies, m.Post("/s/paid"+call[0], call[1], "X-Api-Key", token))
			}
		}
		for _, reply := range replies {
			m.Contains(reply.Body, "[key]")
			if all := fmt.Sprint(reply, agent.Output()); strings.Contains(all, "4f9a") || strings.Contains(all, "secret") {
				t.Errorf("the key shows in %s", all)
			}
		}
	})
}

func TestAKeyInInterleavedChoicesOrInLogprobsReachesNobody(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		const start, end = "sk-4f9a", "-secret"
		piece := func(index int, text string) string {
			return fmt.Sprintf(`data: {"choices":[{"index":%d,"delta":{"content":%q}}]}`+"\n\n", index, text)
		}
		var paid *modelServer
		paid = serveModels(m, 0, func(w http.ResponseWriter, r *http.Request) {
			switch body := paid.lastCall().body; {
			case r.URL.Path == "/v1/audio/transcriptions":
				pushEvents(w, `data: {"delta":"`+start+`"}`+"\n\n"+`data: {"delta":"`+end+`"}`+"\n\n")
			case strings.Contains(body, "logprobs"):
				fmt.Fprintf(w, `{"choices":[{"message":{"content":"%s%s"},"logprobs":{"content":[{"token":%[1]q},{"token":%q}]}}]}`, start, end)
			default:
				pushEvents(w, piece(0, start)+piece(1, "other")+piece(0, end)+"data: [DONE]\n\n")
			}
		}, "m")
		m.Config(fmt.Sprintf(`services: {paid: {url: %q, kind: openai, api_key_file: %q}}`, paid.url, m.Write("key", start+end)))
		m.Serve()
		m.Await("paid", "healthy")
		for _, c := range [][3]string{
			{"/v1/chat/completions", `"n":2,"stream":true`, "[key]"},
			{"/v1/chat/completions", `"logprobs":true`, "in the logprobs"},
			{"/api/chat", `"logprobs":true`, "in the logprobs"},
			{"/v1/audio/transcriptions", `"stream":true`, "[key]"},
		} {
			reply := m.Post("/s/paid"+c[0], `{"model":"m",`+oneMessage+","+c[1]+"}", "X-Api-Key", strings.TrimSpace(m.Read("home/token")))
			m.Contains(reply.Body, c[2])
			if strings.Contains(reply.Body, start) || strings.Contains(reply.Body, end) {
				t.Errorf("the key shows in %s", reply.Body)
			}
		}
	})
}

func TestABadHeaderFailsOnlyItsOwnCall(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		var calls atomic.Int32
		// A service behind TLS is reached through net/http's client, as one on another machine is.
		remote := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				calls.Add(1)
				sayHi(w, r)
				return
			}
			fmt.Fprint(w, `{"object":"list","data":[{"object":"model","id":"m"}]}`)
		}))
		defer remote.Close()
		t.Setenv("SSL_CERT_FILE", m.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: remote.Certificate().Raw}))))
		m.Config(fmt.Sprintf(`services: {far: {url: %q, kind: openai}}`, remote.URL))
		m.Serve()
		m.Await("far", "healthy")
		through, err := tunnel.Dial(t.Context(), testbed.URL+"/_paperclip-tunnel")
		m.Must(err)
		defer through.Close()
		for value, want := range map[string]int{"a\x7fb": 400, "fine": 200} {
			reply, err := through.RoundTrip(m.Request(http.MethodPost, "/v1/chat/completions", `{"model":"m",`+oneMessage+`}`, "Anthropic-Beta", value))
			m.Must(err)
			body, _ := io.ReadAll(reply.Body)
			reply.Body.Close()
			m.Equal(fmt.Sprintf("the status for %q (%s)", value, body), reply.StatusCode, want)
			m.Equal("the service", m.Service("far").Get("status").Str, "healthy")
		}
		m.Equal("the calls that arrived", int(calls.Load()), 1)
	})
}
