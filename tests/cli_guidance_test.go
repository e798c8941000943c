package tests

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"paperclip-discoverer/internal/testbed"
)

func TestInterruptEndsAWaitForInput(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		for _, command := range []string{"call", "chat"} {
			cmd := m.Command("discoverer", command, "work")
			input, err := cmd.StdinPipe()
			m.Must(err)
			p := m.Start(cmd)
			_, err = input.Write(make([]byte, 1<<20)) // more than a pipe holds, so the command is reading
			m.Must(err)
			m.Must(p.Signal(syscall.SIGINT))
			m.Equal(command+"'s exit status", p.Exit(), 130)
		}
	})
}

func TestSuspendedAgentIsNamed(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Serve().Freeze()
		var commands []*testbed.Process
		for _, command := range []string{"list", "status", "up", "down", "doctor"} {
			commands = append(commands, m.Start(m.Command("discoverer", command)))
		}
		for _, p := range commands {
			m.Equal("exit status", p.Exit(), 1)
			m.Contains(p.Output(), "does not answer", "Ctrl-Z")
		}
	})
}

func TestCallUnderAKilledAgentSaysSo(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		agent := m.Serve()
		m.Start(m.Command("discoverer", "wrap", "--action", "hang", "--", "sh", "-c", "echo yes >began; exec sleep 1000")).Await("port")
		call := m.Start(m.Command("discoverer", "call", "hang"))
		m.Until("the call runs", func() bool { return m.Read("began") != "" })
		agent.Stop()
		m.Equal("exit status", call.Exit(), 1)
		m.Contains(call.Output(), "the agent stopped before it answered")
	})
}

func TestWaitingCallSaysWhy(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Serve()
		ollama, worker := m.Ollama("hello"), puppet(m, "worker", 3001, "ACTIONS=work")
		m.CLI("chat", "hi")
		m.CLI("call", "work")
		ollama.Stop()
		worker.Stop()
		m.Await("ollama", "stopped")
		m.Await("worker", "stopped")
		chat, call := m.Start(m.Command("discoverer", "chat", "hi")), m.Start(m.Command("discoverer", "call", "work"))
		chat.Await("Waiting for ollama, which is stopped.")
		chat.Await("The call is sent if it is back within 30s.")
		m.Start(m.Command("discoverer", "warm", "hello")).Await("Waiting for ollama")
		call.Await("Waiting for worker, which is stopped.")
		puppet(m, "worker", 3001, "ACTIONS=work")
		m.Equal("exit status", call.Exit(), 0)
	})
}

func TestWhatStartPrintsCanBePastedTwice(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.T.Setenv("DISCOVERER_HOME", "")
		m.T.Setenv("XDG_CONFIG_HOME", filepath.Join(m.Dir, "config"))
		m.T.Setenv("XDG_STATE_HOME", filepath.Join(m.Dir, "state"))
		pasted := ""
		for _, name := range []string{"one", "two"} {
			_, lines, _ := strings.Cut(m.CLI("start", "--", testbed.Binary(), "wrap", "--action", name, "--", "cat"), "env:\n\n")
			pasted += lines
			m.Must(os.WriteFile(filepath.Join(m.Dir, "config", "discoverer", "config.yaml"), []byte(pasted), 0o600))
		}
		m.CLI("down")
		m.Contains(m.CLI("start", "one")+m.CLI("start", "two"), "one is healthy", "two is healthy")
		m.CLI("down")
	})
}
