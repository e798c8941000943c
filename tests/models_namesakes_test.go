package tests

import (
	"path/filepath"
	"strconv"
	"testing"

	"paperclip-discoverer/internal/testbed"
)

func TestTwoModelFilesOfOneNameAreNotSwapped(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		hello := m.Read(filepath.Join(m.Models("hello"), "hello.gguf"))
		start := func(folder string) *testbed.Process {
			cmd := m.Command("HOME="+m.Dir, testbed.Need(m.T, "llama-server"), "-t", "1", "-c", "512", "--no-warmup",
				"--port", strconv.Itoa(m.FreePort()), "-m", "model.gguf")
			cmd.Dir = filepath.Join(m.Dir, folder)
			p := m.Start(cmd)
			awaitPID(m, p.Pid)
			return p
		}
		// Two fine-tunes of one model have the same size.
		m.Write("a/model.gguf", hello)
		m.Write("b/model.gguf", hello)
		chat := func(model string, headers ...string) testbed.Reply {
			return m.Post("/v1/chat/completions", `{"model":"`+model+`","max_tokens":1,`+oneMessage+`}`, headers...)
		}
		m.Serve()
		first := start("a")
		m.Equal("the default", answeredBy(chat("default")), "llama.cpp model.gguf")
		start("b")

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
