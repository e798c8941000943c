package tests

import (
	"strings"
	"syscall"
	"testing"

	"paperclip-discoverer/internal/testbed"
)

func TestACorrectedCommandTakesTheNameOfOneThatFailed(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Serve()
		start := func(project string, args ...string) testbed.Result {
			return m.Exec(inProject(m, project, append([]string{"discoverer", "start"}, args...)...))
		}
		good := append([]string{"--"}, append(fixture(m, "twin.cjs"), "--actions=work")...)
		m.Equal("a command that exits", start("app", "--", "sh", "-c", "sleep 1; exit 3").Code, 1)
		m.Contains(start("app", good...).Stdout, "app is healthy")

		const wrongPort = `require("net").createServer().listen(4000); console.log('{"protocol":"paperclip","version":"0.3","port":4001}')`
		m.Contains(start("other", "--name", "named", "--", testbed.Need(m.T, "node"), "-e", wrongPort).Stderr, "keeps running")
		m.Contains(start("other", append([]string{"--name", "named"}, good...)...).Stdout, "named is healthy")

		m.Contains(start("app", append(good, "--style=describe")...).Stdout, "app-2 is healthy")
		m.Equal("the services", serviceNames(m), `["app","app-2","named"]`)
	})
}

func TestOtherVariablesReplaceAFailedStartAndNoHealthyOne(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Serve()
		start := func(variable string) testbed.Result {
			const script = `[ "$VOICE" ] && exec "$@"; echo '{"protocol":"paperclip","version":"0.3","port":4001}'; ` +
				`exec "$1" -e 'require("net").createServer().listen(4000)'`
			return m.Exec(m.Command(append([]string{variable, "discoverer", "start", "--name", "app", "--", "sh", "-c", script, "sh"},
				append(fixture(m, "twin.cjs"), "--actions=work")...)...))
		}
		m.Contains(start("VOICE=").Stderr, "keeps running")
		corrected := start("VOICE=low")
		m.Contains(corrected.Stdout, "app is healthy")
		m.Equal("it is said to run already", strings.Contains(corrected.Stderr, "already"), false)
		m.Contains(start("VOICE=high").Stderr, "keeps the variables that it was started with")
	})
}

func TestDoctorSaysEachThingOnce(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("services:\n  broken: {command: [\"false\"]}\n  idle: {command: " + twinCommand(m, "--actions=work") + "}\n")
		m.Serve()
		m.Await("idle", "healthy")
		m.CLI("stop", "idle")
		m.Await("broken", "stopped")
		out := strings.Join(strings.Fields(m.Exec(m.Command("discoverer", "doctor")).Stdout), " ")
		m.Equal("how often it names the log, in "+out, strings.Count(out, "discoverer logs"), 1)
		m.Equal("how often it says stopped, in "+out, strings.Count(out, "stopped"), 1)
		m.Contains(out, "discoverer restart broken", "discoverer start idle")
	})
}

func TestCommandsShowADrain(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("drain: 1h")
		m.Must(m.Serve().Signal(syscall.SIGTERM))
		m.Until("it drains", func() bool { return m.Get("/health").Status == 503 })
		for _, command := range []string{"status", "doctor", "up"} {
			m.Contains(strings.Join(strings.Fields(m.CLI(command)), " "), "is draining", "stops in ")
		}
	})
}
