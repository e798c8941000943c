package runtimes

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"paperclip-discoverer/internal/upstream"
)

// routes holds a server's replies by path, "*" for any other. A reply may open with its status.
type routes map[string]string

type server struct {
	client *Client
	mu     sync.Mutex
	routes routes
	heard  []string
	header http.Header
}

func serve(t *testing.T, r routes) *server {
	s := &server{routes: r}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.heard, s.header = append(s.heard, request.Method+" "+request.URL.Path), request.Header
		reply, ok := s.routes[request.URL.RequestURI()]
		if !ok {
			reply, ok = s.routes[request.URL.Path]
		}
		if !ok {
			reply, ok = s.routes["*"]
			if !ok {
				reply = "404 nothing here"
			}
		}
		w.Header().Set("Server", s.routes["Server"])
		first, rest, _ := strings.Cut(reply, " ")
		if status, err := strconv.Atoi(first); err == nil {
			w.WriteHeader(status)
			reply = rest
		}
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(listener.Close)
	base, _ := url.Parse(listener.URL)
	s.client = &Client{Pool: upstream.New(base, nil)}
	return s
}

// requests returns what the server has heard since it was last asked.
func (s *server) requests() (heard []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	heard, s.heard = s.heard, nil
	return heard
}

func (s *server) set(path, reply string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes[path] = reply
}

func (s *server) check(t *testing.T, kind *Kind, previous State) State {
	t.Helper()
	state, err := kind.Check(t.Context(), s.client, previous)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func list(items string) string { return `{"object":"list","data":[` + items + `]}` }

func TestEachKindIsRecognisedAndChecked(t *testing.T) {
	const greeting, claw = `{"lmstudio":true}`, "<html><title>OpenClaw Control</title>"
	one := list(`{"id":"m","object":"model"}`)
	cold, warm := []Model{{Name: "m", Type: ChatModel}}, []Model{{Name: "m", Type: ChatModel, Loaded: true}}
	for name, c := range map[string]struct {
		routes routes
		key    string
		want   State
		// steady is how many requests a check costs after the first.
		steady int
	}{
		"ollama": {routes: routes{
			"/": "Ollama is running", modelsPath: one, "/api/version": `{"version":"0.24.0"}`, "/api/ps": `{"models":[{"name":"m:latest"}]}`,
			"/api/tags": `{"models":[{"name":"m:latest","size":7,"digest":"a"},{"name":"big:cloud","digest":"b","remote_host":"https://example.com"}]}`,
			"/api/show": `{"capabilities":["embedding"],"parameters":"top_k  1\nnum_ctx   256","model_info":{"general.architecture":"x","x.context_length":512}}`,
		}, steady: 2, want: State{Version: "0.24.0", Models: []Model{
			{Name: "big:cloud", Type: ChatModel, Cloud: true, Details: &Details{Digest: "b"}},
			{
				Name: "m:latest", Type: EmbeddingModel, Loaded: true, Size: 7, Context: 512, ownContext: 256,
				Details: &Details{Digest: "a", Capabilities: []string{"embedding"}},
			},
		}}},
		"ollama empty": {routes: routes{"/": "Ollama is running", modelsPath: `{"object":"list","data":null}`, "/api/tags": `{"models":[]}`},
			steady: 2, want: State{Detail: "ollama pull"}},
		"llama.cpp": {routes: routes{"Server": "llama.cpp", "/props": `{"build_info":"b9"}`, modelsPath: list(`{"id":"m","meta":{"size":3,"n_ctx":64}}`)},
			steady: 1, want: State{Version: "b9", Models: []Model{{Name: "m", Type: ChatModel, Loaded: true, Size: 3, Context: 64}}}},
		"llama.cpp loading": {routes: routes{"Server": "llama.cpp", "*": "503 {}"}, steady: 1, want: State{Health: Starting, Detail: "loading"}},
		"llama.cpp locked": {routes: routes{"Server": "llama.cpp", "/props": "401 {}", modelsPath: one},
			steady: 1, want: State{NeedsKey: true, Detail: "wants a key", Models: warm}},
		"llama.cpp router": {routes: routes{"Server": "llama.cpp", modelsPath: list(`{"id":"m","status":{"value":"unloaded","args":["x","--embeddings"]}}`)},
			steady: 1, want: State{Models: []Model{{Name: "m", Type: EmbeddingModel, worker: "unloaded"}}}},
		"llama.cpp embedding": {routes: routes{"Server": "llama.cpp", modelsPath: list(`{"id":"m","aliases":["m","n"]}`), "/v1/embeddings": "400 {}", "/v1/rerank": "501 {}"},
			steady: 1, want: State{Models: []Model{{Name: "m", Type: EmbeddingModel, Loaded: true, Aliases: []string{"n"}}}}},
		"docker-model-runner": {routes: routes{"/": "Docker Model Runner is running", modelsPath: list(`{"id":"m","object":"model","owned_by":"docker"}`)},
			steady: 1, want: State{Models: cold}},
		"lemonade": {routes: routes{"/v1/health": `{"version":"11.7.0","all_models_loaded":[{"model_name":"m","type":"llm"}]}`, modelsPath: list(
			`{"id":"m","owned_by":"lemonade","size":0.5,"context_length":8192,"labels":["reasoning"]},{"id":"SD-Turbo","owned_by":"lemonade","labels":["image"]}`)},
			steady: 2, want: State{Version: "11.7.0", Models: []Model{{Name: "SD-Turbo", Type: ImageModel}, {Name: "m", Type: ChatModel, Loaded: true, Size: 5e8, Context: 8192}}}},
		"sglang": {routes: routes{modelsPath: list(`{"id":"m","object":"model","owned_by":"sglang","max_model_len":99}`)},
			steady: 1, want: State{Models: []Model{{Name: "m", Type: ChatModel, Loaded: true, Context: 99}}}},
		"sglang with an adapter": {routes: routes{modelsPath: list(`{"id":"m","owned_by":"sglang"},{"id":"sql","owned_by":"sglang","parent":"m"}`)},
			steady: 1, want: State{Models: append(warm, Model{Name: "m:sql", Type: ChatModel, Loaded: true, Aliases: []string{"sql"}})}},
		"litellm": {routes: routes{modelsPath: list(`{"id":"m","object":"model","owned_by":"openai"}`), "/health/liveliness": `"I'm alive!"`},
			steady: 1, want: State{Models: []Model{{Name: "m", Type: ChatModel, Cloud: true}}}},
		"litellm locked": {routes: routes{"*": `401 {"error":{"type":"auth_error","code":"401"}}`, "/health/liveliness": `"I'm alive!"`},
			steady: 1, want: State{NeedsKey: true, Detail: "wants a key"}},
		"mlx-lm": {routes: routes{"Server": "BaseHTTP/0.6 Python/3.12.8", modelsPath: list(`{"id":"mlx-community/m","object":"model","created":1}`)},
			steady: 1, want: State{Models: []Model{{Name: "mlx-community/m", Type: ChatModel}}}},
		"exo": {routes: routes{"/node_id": `"12D3KooW"`, modelsPath: list(`{"id":"far","owned_by":"exo"},{"id":"m","owned_by":"exo"}`),
			modelsPath + "?status=downloaded": list(`{"id":"m","owned_by":"exo","storage_size_megabytes":2,"context_length":9,"tasks":["TextGeneration"]}`)},
			steady: 1, want: State{Models: []Model{{Name: "m", Type: ChatModel, Size: 2 << 20, Context: 9}}}},
		"gpt4all": {routes: routes{modelsPath: list(`{"id":"m","object":"model","owned_by":"humanity"}`)}, steady: 1, want: State{Models: cold}},
		"tgi": {routes: routes{modelsPath: one, "/info": `{"model_id":"m","router":"text-generation-router","version":"3.3.6","max_total_tokens":2048}`},
			steady: 2, want: State{Version: "3.3.6", Models: []Model{{Name: "m", Type: ChatModel, Loaded: true, Context: 2048}}}},
		"speaches": {routes: routes{"/openapi.json": `{"info":{"title":"Speaches"}}`, modelsPath: list(
			`{"id":"a","task":"automatic-speech-recognition"},{"id":"b","task":"text-to-speech"},{"id":"c","task":"voice-activity-detection"}`)},
			steady: 1, want: State{Models: []Model{{Name: "a", Type: TranscriptionModel}, {Name: "b", Type: SpeechModel}}}},
		"kokoro": {routes: routes{modelsPath: list(`{"id":"m","object":"model","owned_by":"kokoro"}`)},
			steady: 1, want: State{Models: []Model{{Name: "m", Type: SpeechModel, Loaded: true}}}},
		"openai as a bare array": {routes: routes{modelsPath: `[{"id":"m","object":"model","type":"chat"},{"id":"p","object":"model","type":"image"}]`},
			steady: 1, want: State{Models: append(cold, Model{Name: "p", Type: ImageModel})}},
		"openai as OpenRouter": {routes: routes{modelsPath: `{"data":[{"id":"m","context_length":7,"architecture":{"output_modalities":["image","text"]}}]}`},
			steady: 1, want: State{IgnoresModelName: true, Models: []Model{{Name: "m", Type: ChatModel, Context: 7}}}},
		"localai 4": {routes: routes{modelsPath: one, localAIPath: `{"version":"v4","endpoints":{}}`,
			modelsPath + "/capabilities": list(`{"id":"m","capabilities":["chat","vision"]},{"id":"voice","capabilities":["tts"]}`)},
			steady: 2, want: State{Version: "v4", Models: append(cold, Model{Name: "voice", Type: SpeechModel})}},
		"koboldcpp empty": {routes: routes{modelsPath: list(`{"id":"inactive"}`), koboldVersionPath: `{"result":"KoboldCpp"}`},
			steady: 2, want: State{Models: []Model{}}},
		"lmstudio that loads nothing for a call": {routes: routes{modelsPath: one, "/lmstudio-greeting": greeting,
			"/api/v1/models": `{"models":[{"type":"llm","key":"m","loaded_instances":[{"id":"m"}]},{"type":"llm","key":"other","loaded_instances":[]}]}`,
		}, steady: 2, want: State{Models: warm}},
		"lmstudio": {routes: routes{"*": `{"error":"Unexpected endpoint"}`, modelsPath: list(`{"id":"m"},{"id":"e"}`), "/lmstudio-greeting": greeting,
			"/api/v1/models": `{"models":[{"type":"llm","key":"m","size_bytes":5,"max_context_length":9,"loaded_instances":[{"id":"m","config":{"context_length":4}},{"id":"m:2"}]},{"type":"embedding","key":"e","loaded_instances":[]}]}`,
		}, steady: 2, want: State{Models: []Model{{Name: "e", Type: EmbeddingModel},
			{Name: "m", Type: ChatModel, Loaded: true, Size: 5, Context: 4}, {Name: "m:2", Type: ChatModel, Loaded: true, Size: 5}}}},
		"lmstudio 0.3": {routes: routes{"*": `{"error":"Unexpected endpoint"}`, modelsPath: one, "/lmstudio-greeting": greeting,
			"/api/v0/models": list(`{"id":"m","type":"vlm","state":"not-loaded"}`)}, steady: 2, want: State{Models: cold}},
		"lmstudio locked": {routes: routes{"*": "401 {}", "/lmstudio-greeting": greeting}, steady: 1, want: State{NeedsKey: true, Detail: "wants a key"}},
		"vllm": {routes: routes{modelsPath: list(`{"id":"m","owned_by":"vllm"}`), "/health": "", "/version": `{"version":"0.9"}`},
			steady: 2, want: State{Version: "0.9", Models: warm}},
		"vllm dead": {routes: routes{modelsPath: list(`{"id":"m","owned_by":"vllm"}`), "/health": "503 "},
			steady: 2, want: State{Health: Unhealthy, Detail: "503"}},
		"vllm locked": {key: "wrong", routes: routes{modelsPath: `401 {"error":"Unauthorized"}`,
			"/openapi.json": `{"paths":{"/v1/chat/completions":{},"/detokenize":{},"/version":{}}}`}, steady: 2, want: State{NeedsKey: true, Detail: "refuses the key"}},
		"localai": {routes: routes{"/": "Ollama is running", modelsPath: one, localAIPath: `{"version":"v4","endpoints":{}}`, "/system": `{"loaded_models":[{"id":"m"}]}`},
			steady: 3, want: State{Version: "v4", Models: warm}},
		"jan": {routes: routes{modelsPath: list(`{"id":"m"},{"id":"far","owned_by":"remote"}`), "/openapi.json": `{"info":{"title":"Jan API Server Endpoints"}}`},
			steady: 1, want: State{Models: append([]Model{{Name: "far", Type: ChatModel, Cloud: true}}, cold...)}},
		"koboldcpp": {routes: routes{"/": "Ollama is running", modelsPath: one, koboldVersionPath: `{"result":"KoboldCpp","version":"1.1"}`},
			steady: 2, want: State{Version: "1.1", Models: warm}},
		"koboldcpp locked": {routes: routes{modelsPath: one, koboldVersionPath: `{"result":"KoboldCpp","protected":true}`},
			steady: 1, want: State{NeedsKey: true, Detail: "wants a key"}},
		"openclaw open to all": {routes: routes{modelsPath: list(`{"id":"m","owned_by":"openclaw"}`), "/healthz": `{"ok":true,"status":"live"}`},
			steady: 1, want: State{NeedsKey: true, Detail: "wants a key"}},
		"openclaw keyed": {key: "k", routes: routes{"*": claw, modelsPath: one, "/healthz": `{"status":"live"}`, "/startupz": `{"version":"2026.9.6"}`},
			steady: 2, want: State{Version: "2026.9.6", Models: warm}},
		"openclaw off": {key: "k", routes: routes{"*": claw, modelsPath: "404 Not Found", "/healthz": `{"status":"live"}`},
			steady: 2, want: State{Detail: "chat API is off"}},
		"openclaw starting": {key: "k", routes: routes{"*": claw, "/healthz": `{"status":"live"}`, "/readyz": `503 {"failing":["startup-sidecars"]}`},
			steady: 2, want: State{Health: Starting}},
		"openai": {routes: routes{modelsPath: list(`{"id":"m"},{"id":"m"},{},{"id":"text-embedding-3"}`)},
			steady: 1, want: State{Models: append(cold, Model{Name: "text-embedding-3", Type: EmbeddingModel})}},
		"openai locked": {routes: routes{"*": `401 {"error":{"code":"invalid_api_key"}}`}, steady: 1, want: State{NeedsKey: true}},
		"anthropic": {key: "k", routes: routes{modelsPath: `{"data":[{"type":"model","id":"m"}],"has_more":false}`},
			steady: 1, want: State{Models: []Model{{Name: "m", Type: ChatModel, Cloud: true}}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, c.routes)
			s.client.Key = c.key
			kind, err := Identify(t.Context(), s.client)
			if err != nil || kind == nil || kind.Name != strings.Fields(name)[0] {
				t.Fatalf("identified %+v, %v", kind, err)
			}
			if heard := s.requests(); slices.ContainsFunc(heard, func(r string) bool { return !strings.HasPrefix(r, "GET ") }) {
				t.Errorf("identifying sent %v", heard)
			}
			first := s.check(t, kind, State{})
			s.requests()
			second := s.check(t, kind, first)
			if heard := s.requests(); len(heard) != c.steady {
				t.Errorf("a steady check sent %v, want %d requests", heard, c.steady)
			}
			for _, got := range []State{first, second} {
				got.memo = (memo{})
				if strings.Contains(got.Detail, c.want.Detail) {
					got.Detail = c.want.Detail
				}
				if !reflect.DeepEqual(got, c.want) {
					t.Errorf("got  %+v\nwant %+v", got, c.want)
				}
			}
		})
	}
}

func TestKindsThatWouldAnswerWithAnotherModelSaySo(t *testing.T) {
	got := slices.DeleteFunc(Names(), func(name string) bool { return !ByName(name).IgnoresModelName })
	if want := []string{"gpt4all", "koboldcpp", "llama-cpp-python", "llama.cpp", "lmstudio", "sglang", "tgi"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOtherServersAreNoRuntimes(t *testing.T) {
	for reply, most := range map[string]int{
		"<!doctype html><title>App</title>": 2, `{"data":[{"id":"1"}]}`: 2, `{"ok":true,"status":"live"}`: 2, "[]": 2, "404 no": 2,
		`401 {"error":"Unauthorized"}`: 6, "403 no": 6,
	} {
		s := serve(t, routes{"*": reply})
		kind, err := Identify(t.Context(), s.client)
		if heard := s.requests(); kind != nil || err != nil || len(heard) > most {
			t.Errorf("%s: identified %+v, %v, by %v", reply, kind, err, heard)
		}
	}
	if _, err := Identify(t.Context(), serve(t, routes{"*": "502 soon"}).client); !errors.Is(err, ErrServerFault) {
		t.Errorf("a server error gave %v, and must be no verdict", err)
	}
}

func TestOllamaIsAskedAboutEachModelOnce(t *testing.T) {
	tags := func(n int) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(`{"name":"m%d:latest","digest":"%[1]d"}`, i)
		}
		return `{"models":[` + strings.Join(items, ",") + `]}`
	}
	s := serve(t, routes{"/api/tags": tags(2000), "/api/ps": `{"models":[]}`, "/api/show": `{"capabilities":["embedding"]}`})
	shows := func() int {
		return len(slices.DeleteFunc(s.requests(), func(r string) bool { return r != "POST /api/show" }))
	}
	var state State
	for state.memo.ollama == nil || !state.memo.ollama.complete {
		state = s.check(t, Ollama, state)
		if len(state.Models) != 2000 {
			t.Fatalf("listed %d models", len(state.Models))
		}
	}
	if n := shows(); n != 2000 || slices.ContainsFunc(state.Models, func(m Model) bool { return m.Type != EmbeddingModel }) {
		t.Errorf("asked %d times, or did not take every answer", n)
	}
	s.set("/api/tags", tags(2001))
	s.set("/api/ps", `{"models":[{"name":"m0:latest"}]}`)
	next := s.check(t, Ollama, state)
	if n := shows(); n != 1 || len(next.Models) != 2001 || !next.Models[0].Loaded || state.Models[0].Loaded {
		t.Errorf("after a pull: asked %d times, listed %d, first is %+v and was %+v", n, len(next.Models), next.Models[0], state.Models[0])
	}
}

func TestAFailedShowIsAskedAgainAndHoldsUpNoOther(t *testing.T) {
	s := serve(t, routes{"/api/tags": `{"models":[{"name":"a","digest":"a"},{"name":"b","digest":"b"}]}`, "/api/ps": `{"models":[]}`, "/api/show": "500 {}"})
	state := s.check(t, Ollama, State{})
	s.set("/api/show", `{"capabilities":["embedding"]}`)
	for range 3 {
		state = s.check(t, Ollama, state)
	}
	if state.Models[0].Type != EmbeddingModel || state.Models[1].Type != EmbeddingModel {
		t.Errorf("the failure was kept: %+v", state.Models)
	}
}

func TestATypeIsGuessedFromAName(t *testing.T) {
	for name, want := range map[string]string{
		"qwen3:8b": ChatModel, "watts-7b": ChatModel, "nomic-embed-text": EmbeddingModel, "BAAI/bge-reranker-v2-m3": RerankModel,
		"whisper-1": TranscriptionModel, "gpt-4o-mini-tts": SpeechModel, "dall-e-3": ImageModel, "FLUX.1-dev": ImageModel,
	} {
		if got := newModel(name).Type; got != want {
			t.Errorf("%s is of the type %s, want %s", name, got, want)
		}
	}
}

func TestAnthropicGetsItsKeyInItsOwnHeader(t *testing.T) {
	s := serve(t, routes{modelsPath: `{"data":[]}`})
	s.client.Key = "secret"
	s.check(t, Anthropic, State{})
	s.requests()
	if s.header.Get("X-Api-Key") != "secret" || s.header.Get("Authorization") != "" || s.header.Get("Anthropic-Version") == "" {
		t.Errorf("sent %v", s.header)
	}
}

func TestProcessesGiveRuntimesAndWorkersAway(t *testing.T) {
	process := func(line string) Process {
		return Process{Args: strings.FieldsFunc(line, func(r rune) bool { return r == '|' })}
	}
	for _, c := range []struct{ process, parent, want string }{
		{"/usr/local/bin/ollama|serve", "systemd", "ollama"},
		{`C:\Ollama\ollama.exe|serve`, `C:\Ollama\ollama app.exe`, "ollama"},
		{"/Applications/Ollama.app/Contents/Resources/ollama|serve", "/Applications/Ollama.app/Contents/MacOS/Ollama", "ollama"},
		{"/usr/bin/ollama|runner|--port|4", "", "worker"},
		{"/usr/lib/ollama/llama-server|--port|4", "ollama|serve", "worker"},
		{"llama-server|-m|x.gguf", "bash", "llama.cpp"},
		{"/opt/llama-server|-m|x.gguf", "/bin/sh|/usr/bin/llama-server", "llama.cpp"},
		{"llama-server|--port|4", "llama-server|--models-dir|m", "worker"},
		{"llama-server", "llama-swap", "worker"},
		{"llama-server", "/usr/bin/Jan", "worker"},
		{"/venv/bin/python3.12|/venv/bin/vllm|serve|m", "bash", "vllm"},
		{"python|-u|-m|vllm.entrypoints.openai.api_server", "", "vllm"},
		{"VLLM::EngineCore", "python|/bin/vllm|serve", "worker"},
		{"./local-ai-Linux-x86_64|run", "", "localai"},
		{"/backends/llama-cpp-grpc|--addr|x", "local-ai", "worker"},
		{"./koboldcpp-linux-x64", "./koboldcpp-linux-x64", "koboldcpp"},
		{"python3|koboldcpp.py", "", "koboldcpp"},
		{"/Applications/LM Studio.app/Contents/MacOS/LM Studio", "", "lmstudio"},
		{"openclaw-gateway", "", "openclaw"},
		{"node|/lib/openclaw.mjs|gateway", "", "openclaw"},
		{"llama|serve|-hf|m", "bash", "llama.cpp"},
		{"llama|cli", "bash", ""},
		{"dmr|serve", "", "docker-model-runner"},
		{"/opt/bin/lemond", "", "lemonade"},
		{"llama-server", "lemond", "worker"},
		{"python3|-m|sglang.launch_server|--port|30000", "", "sglang"},
		{"sglang::scheduler", "python3|-m|sglang.launch_server", "worker"},
		{"/venv/bin/python|/venv/bin/litellm|--port|4000", "", "litellm"},
		{"python|-m|mlx_lm|server", "", "mlx-lm"},
		{"python|/bin/mlx_lm.server", "", "mlx-lm"},
		{"python|/bin/exo", "", "exo"},
		{"/opt/gpt4all", "", "gpt4all"},
		{"text-generation-router|--port|3000", "", "tgi"},
		{"python|/bin/uvicorn|--factory|speaches.main:create_app", "", "speaches"},
		{"python|/bin/uvicorn|app:app", "", ""},
		{"node|server.js", "openclaw-gateway", ""},
		{"node|server.js", "ollama|launch|claude", ""},
		{"vim|ollama", "", ""},
		{"python3", "", ""},
		{"", "", ""},
	} {
		got := ""
		if kind, worker := ByProcess(process(c.process), process(c.parent)); worker {
			got = "worker"
		} else if kind != nil {
			got = kind.Name
		}
		if got != c.want {
			t.Errorf("%q under %q is %q, want %q", c.process, c.parent, got, c.want)
		}
	}
}
