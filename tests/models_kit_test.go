package tests

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/testbed"
)

const (
	helloText   = "Hello, 世界! 🙂"
	weatherTool = `[{"type":"function","function":{"name":"get_weather","parameters":{"type":"object","properties":{"city":{"type":"string"}}}}}]`
	oneMessage  = `"messages":[{"role":"user","content":"hi"}]`
)

// chatted is a whole reply of /v1/chat.
type chatted struct {
	testbed.Reply
	text, reasoning string
	calls, last     gjson.Result
}

// chatWith posts to a chat route, and checks that the last line, and no other, has a finish_reason.
func chatWith(m *testbed.Machine, path, body string, headers ...string) chatted {
	m.T.Helper()
	c := chatted{Reply: m.Post(path, body, headers...)}
	if c.Status != http.StatusOK {
		m.T.Fatalf("%s answered %d: %s", path, c.Status, c.Body)
	}
	for line := range strings.Lines(c.Body) {
		m.Equal("the finish_reason of a line before the last", c.last.Get("finish_reason").Type, gjson.Null)
		c.last = gjson.Parse(line)
		c.text, c.reasoning = c.text+c.last.Get("delta").Str, c.reasoning+c.last.Get("reasoning").Str
		if calls := c.last.Get("tool_calls"); calls.Exists() {
			c.calls = calls
		}
	}
	m.Equal("the type of the last finish_reason", c.last.Get("finish_reason").Type, gjson.String)
	return c
}

func (c chatted) reason() string { return c.last.Get("finish_reason").Str }

func answeredBy(r testbed.Reply) string {
	return r.Header.Get("X-Paperclip-Service") + " " + r.Header.Get("X-Paperclip-Model")
}

// modelStream is a streamed reply that a test reads at its own pace.
type modelStream struct {
	*bufio.Reader
	io.Closer
}

func openModelStream(m *testbed.Machine, path, body string) modelStream {
	m.T.Helper()
	reply, err := m.Client().Do(m.Request(http.MethodPost, path, body, "Content-Type", "application/json")) //nolint:bodyclose // the test's end closes it
	m.Must(err)
	m.Equal("the status of "+path, reply.StatusCode, http.StatusOK)
	return modelStream{bufio.NewReader(reply.Body), reply.Body}
}

// until reads up to the first line that holds text.
func (s modelStream) until(m *testbed.Machine, text string) {
	m.T.Helper()
	for {
		line, err := s.ReadString('\n')
		m.Must(err)
		if strings.Contains(line, text) {
			return
		}
	}
}

// lastLine reads to the end, which must be an orderly one.
func (s modelStream) lastLine(m *testbed.Machine) string {
	m.T.Helper()
	rest, err := io.ReadAll(s)
	m.Must(err)
	text := strings.TrimSpace(string(rest))
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// modelServer is an OpenAI-compatible server in the test's own process.
type modelServer struct {
	*http.Server
	url string

	mu    sync.Mutex
	heard []heardCall
}

type heardCall struct {
	uri, body string
	header    http.Header
}

// serveModels listens on port, or a free one for 0. It lists models, and gives every POST to handle, or to sayHi.
func serveModels(m *testbed.Machine, port int, handle http.HandlerFunc, models ...string) *modelServer {
	listener := m.Listen("127.0.0.1:" + strconv.Itoa(port))
	var items []string
	for _, model := range models {
		items = append(items, fmt.Sprintf(`{"id":%q,"object":"model"}`, model))
	}
	if handle == nil {
		handle = sayHi
	}
	s := &modelServer{url: "http://" + listener.Addr().String()}
	s.Server = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path == "/v1/models":
			fmt.Fprintf(w, `{"object":"list","data":[%s]}`, strings.Join(items, ","))
		case r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/v1/"):
			s.mu.Lock()
			s.heard = append(s.heard, heardCall{r.RequestURI, string(body), r.Header})
			s.mu.Unlock()
			handle(w, r)
		default:
			http.NotFound(w, r)
		}
	})}
	go func() { _ = s.Serve(listener) }()
	m.T.Cleanup(func() { _ = s.Close() })
	return s
}

func (s *modelServer) calls() []heardCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heard
}

// forget frees the bodies of the calls so far.
func (s *modelServer) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = []heardCall{{}}
}

func (s *modelServer) lastCall() heardCall { return s.calls()[len(s.calls())-1] }

const hiReply = `{"choices":[{"finish_reason":"stop","message":{"content":"hi"}}]}`

func sayHi(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, hiReply)
}

func tokenEvent(text string) string {
	return `data: {"choices":[{"delta":{"content":"` + text + `"},"finish_reason":null}]}` + "\n\n"
}

const finishEvents = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"

// pushEvents gets part of a stream to the agent at once.
func pushEvents(w http.ResponseWriter, part string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, part)
	_ = http.NewResponseController(w).Flush()
}

// runWithSDKs runs a script that uses the official clients, with the variables of `discoverer env`.
func runWithSDKs(m *testbed.Machine, script string) string {
	m.T.Helper()
	return m.CLI("env", "--", testbed.Need(m.T, "node"), sdkScript(m, script))
}

// sdkScript returns the path of a script, or skips the test if the official clients are missing.
func sdkScript(m *testbed.Machine, name string) string {
	m.T.Helper()
	if _, err := os.Stat(filepath.Join(testbed.Root(), "node_modules", "ollama")); err != nil {
		testbed.Skip(m.T, "the SDKs are not installed: run npm ci")
	}
	return filepath.Join(testbed.Root(), "tests", "testdata", name)
}
