package tests

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"paperclip-discoverer/internal/testbed"
)

func TestCopiesThatDifferInOneVariableKeepTheirNames(t *testing.T) {
	for _, variable := range []string{"CUDA_VISIBLE_DEVICES", "TARGET_LANGUAGE"} {
		t.Run(variable, func(t *testing.T) {
			testbed.Run(t, func(m *testbed.Machine) {
				// The terminal goes with the port, and so is swapped with it.
				start := func(value string, port int) *testbed.Process {
					return puppet(m, "app", port, variable+"="+value, fmt.Sprint("TMUX_PANE=%", port), fmt.Sprint("WINDOWID=", port))
				}
				agent, first := m.Serve(), start("first-value", 3001)
				name := awaitPID(m, first.Pid)
				second := start("second-value", 3002)
				awaitPID(m, second.Pid)
				for round, restartAgent := range []bool{false, true} {
					first.Stop()
					second.Stop()
					if restartAgent {
						agent.Stop()
					}
					second, first = start("second-value", 3001+round), start("first-value", 3002-round)
					if restartAgent {
						agent = m.Serve()
					}
					m.Equal("names", awaitPID(m, first.Pid)+" "+awaitPID(m, second.Pid), name+" "+name+"-2")
				}
				shown := m.Get("/_paperclip-discovery").Body + m.CLI("list", "--all", "--json")
				agent.Stop()
				stored := m.Read(filepath.Join(m.Home, "state.json"))
				m.Contains(stored, name+"-2")
				m.Equal("a value is shown or stored", strings.Contains(shown+stored+agent.Output(), "-value"), false)
			})
		})
	}
}
