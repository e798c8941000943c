package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"paperclip-discoverer/internal/testbed"
)

// serveModelIn starts a real llama-server on the model.gguf in a folder.
func serveModelIn(m *testbed.Machine, folder string) *testbed.Process {
	cmd := m.Command("HOME="+m.Dir, testbed.Need(m.T, "llama-server"), "-t", "1", "-c", "512", "--no-warmup",
		"--port", strconv.Itoa(m.FreePort()), "-m", "model.gguf")
	cmd.Dir = filepath.Join(m.Dir, folder)
	p := m.Start(cmd)
	awaitPID(m, p.Pid)
	return p
}

func TestEqualModelFilesAreOneModel(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		original := filepath.Join(m.Models("hello"), "hello.gguf")
		m.Write("copy/model.gguf", m.Read(original))
		m.Must(os.Mkdir(filepath.Join(m.Dir, "link"), 0o700))
		m.Must(os.Symlink(original, filepath.Join(m.Dir, "link/model.gguf")))
		m.Serve()
		serveModelIn(m, "copy")
		serveModelIn(m, "link")
		m.Equal("the list", m.Get("/v1/models").Get("data.#.id").Raw, `["model.gguf"]`)
		m.Equal("a chat", chatWith(m, "/v1/chat", chatOf("model.gguf")).text, helloText)
	})
}

func TestTwoOllamasShareANameOnlyForTheSameModel(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		dir := m.Models("hello", "think")
		m.Serve()
		for i, other := range []string{"hello", "think"} {
			ollama := func(args ...string) *exec.Cmd {
				return m.Command(append([]string{"HOME=" + m.Dir, "OLLAMA_NO_CLOUD=1", fmt.Sprint("OLLAMA_HOST=127.0.0.1:", 11434+i),
					"OLLAMA_MODELS=" + filepath.Join(m.Dir, "store-"+other), testbed.Need(t, "ollama")}, args...)...)
			}
			awaitPID(m, m.Start(ollama("serve")).Pid)
			for name, source := range map[string]string{"same": "hello", "other": other} {
				m.Equal("ollama create", m.Exec(ollama("create", name, "-f", filepath.Join(dir, source+".Modelfile"))).Code, 0)
			}
		}
		m.Until("all are listed", func() bool {
			return m.Get("/api/tags").Get("models.#.name").Raw == `["ollama-2/other:latest","ollama/other:latest","same:latest"]`
		})
		m.Equal("a chat with the same model", chatWith(m, "/v1/chat", chatOf("same")).text, helloText)
		m.Equal("a chat with one of the others", answeredBy(m.Post("/v1/chat", chatOf("ollama-2/other"))), "ollama-2 other:latest")
		m.Until("it shows as loaded", func() bool { return strings.Contains(m.Get("/api/ps").Body, `"ollama-2/other:latest"`) })

		const remedy = `aliases: {"other": "ollama/other:latest"}`
		refusal := m.Post("/v1/messages", `{"model":"other:latest","max_tokens":9,`+oneMessage+`}`)
		m.Equal("a refusal", refusal.Code()+" "+refusal.Header.Get("X-Should-Retry"), "AMBIGUOUS_SERVICE false")
		m.Contains(refusal.Get("error.message").Str, remedy)
		m.Contains(m.Exec(m.Command("discoverer", "doctor")).Stdout, "model other", remedy)
		tool := m.Exec(m.Command("discoverer", "env", "--model", "other", "--", "true"))
		m.Equal("the status of env", tool.Code, 1)
		m.Contains(tool.Stderr, remedy)
		m.Config(remedy)
		m.Until("the remedy works", func() bool { return answeredBy(m.Post("/v1/chat", chatOf("other"))) == "ollama other:latest" })
		m.Equal("doctor still names it", strings.Contains(m.Exec(m.Command("discoverer", "doctor")).Stdout, "model other"), false)
	})
}

func TestTwoModelFilesOfOneNameAreNotSwapped(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		hello := m.Read(filepath.Join(m.Models("hello"), "hello.gguf"))
		// Two fine-tunes of one model have the same size.
		m.Write("a/model.gguf", hello)
		m.Write("b/model.gguf", hello[:len(hello)-4]+"\x01"+hello[len(hello)-3:])
		chat := func(model string, headers ...string) testbed.Reply {
			return m.Post("/v1/chat/completions", `{"model":"`+model+`","max_tokens":1,`+oneMessage+`}`, headers...)
		}
		m.Serve()
		first := serveModelIn(m, "a")
		m.Equal("the default", answeredBy(chat("default")), "llama.cpp model.gguf")
		serveModelIn(m, "b")

		refusal := chat("model.gguf")
		m.Equal("a call by the plain name", refusal.Code(), "AMBIGUOUS_SERVICE")
		m.Contains(refusal.Body, "llama.cpp/model.gguf", "llama.cpp-2/model.gguf")
		m.Equal("the list", m.Get("/v1/models").Get("data.#.id").Raw, `["llama.cpp-2/model.gguf","llama.cpp/model.gguf"]`)
		m.Equal("a call by a listed name", answeredBy(chat("llama.cpp-2/model.gguf")), "llama.cpp-2 model.gguf")

		first.Stop()
		m.Await("llama.cpp", "stopped")
		m.Equal("the default while its server is down", chat("default", "X-Paperclip-Wait", "0").Code(), "UPSTREAM_UNAVAILABLE")
		m.Config("aliases: {model.gguf: [llama.cpp/model.gguf, llama.cpp-2/model.gguf]}")
		m.Until("an alias lets one stand in for the other", func() bool { return answeredBy(chat("model.gguf")) == "llama.cpp-2 model.gguf" })
	})
}
