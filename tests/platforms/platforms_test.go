//go:build linux

// Package platforms runs the builds for other systems through their main job: Windows under Wine, and Linux on arm64 under qemu-user.
package platforms

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/testbed"
)

// platform is a machine on which programs of another system run.
type platform struct {
	*testbed.Machine
	// env selects the build of discoverer, and serviceEnv that of the services. runner stands before a program to run it.
	env, serviceEnv, runner []string
	// suffix ends a program's name, and native turns a path into the system's own form.
	suffix string
	native func(path string) string
}

// build runs a go command that writes a program, in a folder with a space as "Program Files" has. It returns the program's native path.
func (p *platform) build(env []string, name string, args ...string) string {
	path := filepath.Join(p.Dir, "my programs", name+p.suffix)
	cmd := exec.Command("go", slices.Concat(args[:len(args)-1], []string{"-o", path}, args[len(args)-1:])...)
	cmd.Dir, cmd.Env = testbed.Root(), slices.Concat(os.Environ(), env, []string{"CGO_ENABLED=0"})
	if out, err := cmd.CombinedOutput(); err != nil {
		p.T.Fatalf("%v: %s", err, out)
	}
	return p.native(path)
}

func (p *platform) start(env string, args ...string) *testbed.Process {
	return p.Start(p.Command(slices.Concat(strings.Fields(env), p.runner, args)...))
}

// run returns the output of a program, which must succeed. That goes to a file, since a pipe would stay open in an agent that it starts.
func (p *platform) run(args ...string) string {
	p.T.Helper()
	process := p.start("", args...)
	if process.Exit() != 0 {
		p.T.Fatalf("%v: %s\nthe agent's log:\n%s", args, process.Output(), p.Read("home/agent.log"))
	}
	return process.Output()
}

// mainJob is a first day's use.
func (p *platform) mainJob() {
	discoverer := p.build(p.env, "discoverer", "build", "./cmd/discoverer")
	service := p.build(p.serviceEnv, "service", "build", "./tests/platforms/testdata/service")
	runtime := p.build(p.serviceEnv, "llama-server", "build", "./tests/platforms/testdata/service")
	cli := func(args ...string) string { p.T.Helper(); return p.run(append([]string{discoverer}, args...)...) }

	p.start("PORT=3001", service, "by-port")
	p.Until("list finds a service with no agent", func() bool { return strings.Contains(cli("list"), "by-port") })
	p.Contains(cli("up"), "The agent is running")
	p.Contains(cli("up"), "already running")
	p.Await("by-port", "healthy")
	p.Equal("a call", gjson.Get(cli("call", "by-port", "{}"), "args").Raw, "[]")

	// Only its process gives this one away, since nothing scans its port.
	model := p.start("", runtime, "--port", "40123")
	p.Equal("the port of a runtime", p.Await("llama.cpp", "healthy").Get("port").Int(), int64(40123))
	p.Contains(cli("chat", "hi"), "Hello")
	model.Stop()
	p.Await("llama.cpp", "stopped")

	p.Contains(cli("start", "--name", "child", "--", service, "child", "a b", `c"d`), "child is healthy")
	p.Equal("a child's arguments", p.Execute("child", "{}").Get("data.args").Raw, `["a b","c\"d"]`)
	p.Contains(cli("start", "--", discoverer, "wrap", "--action", "upper", "--", service, "upper"), "upper is healthy")
	p.Equal("a wrapped program's result", p.Execute("upper", `{"text":"hi"}`).Get("data").Raw, `{"TEXT":"HI"}`)
	p.Contains(cli("start", "--mcp", "--name", "tools", "--", service, "mcp"), "tools is healthy")
	p.Equal("an MCP tool's result", gjson.Get(cli("call", "tools.shout", `{"text":"hi"}`), "structuredContent.text").Str, "HI")

	p.Config(fmt.Sprintf(`services:
  shell:
    command: |
      echo "starting" && "%s" shell
        "a b"
  absent: {url: "http://127.0.0.1:9"}
`, service))
	shell := p.Await("shell", "healthy").Get("url").Str
	p.Equal("arguments through the shell", p.Execute("shell", "{}").Get("data.args").Raw, `["a b"]`)
	p.Until("a refused connection is named", func() bool { return strings.Contains(p.Service("absent").Get("detail").Str, "refuses connections") })
	p.Contains(cli("status"), "child", "running")

	child := p.Service("child").Get("url").Str
	cli("stop", "child")
	p.Equal("a stopped child's answer", p.Get(child+"/health").Status, 0)
	p.Contains(cli("down"), "has stopped")
	p.Equal("answers after down", p.Get("/health").Status+p.Get(shell+"/health").Status, 0)
	p.Contains(cli("down"), "not running")
}

// batchFiles starts a program through a file like those that npm installs: npx, and most coding tools, are such files.
func (p *platform) batchFiles() {
	discoverer := p.native(filepath.Join(p.Dir, "my programs", "discoverer.exe"))
	shim := p.native(p.Write("my programs/shim.cmd", "@\"%~dp0service.exe\" %*\r\n"))
	p.Config("")
	p.run(discoverer, "start", "--name", "shim", "--", shim, "shim", "a b", "db?x=1&y=2", "", `C:\my notes\`, `c"d`)
	p.Equal("arguments through a batch file", p.Execute("shim", "{}").Get(`data.args|@pretty:{"width":1000}`).Raw,
		`["a b", "db?x=1\u0026y=2", "", "C:\\my notes\\", "c\"d"]`+"\n")
	p.run(discoverer, "down")
}

func TestWindows(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		p := &platform{
			Machine: m, env: []string{"GOOS=windows", "GOARCH=amd64"}, runner: []string{testbed.Need(m.T, "/usr/lib/wine/wine64")}, suffix: ".exe",
			native: func(path string) string { return "Z:" + strings.ReplaceAll(path, "/", `\`) },
		}
		p.serviceEnv = p.env
		// Wine searches every process for each socket, so closed ones must not pile up. The setting is this network namespace's.
		m.Must(os.WriteFile("/proc/sys/net/ipv4/tcp_max_tw_buckets", []byte("0"), 0))
		prefix := filepath.Join(m.Dir, "wine")
		m.Equal("the exit status of wine-prefix", m.Start(m.Command("HOME="+m.Dir, filepath.Join(testbed.Root(), "scripts", "wine-prefix"), prefix)).Exit(), 0)
		m.T.Setenv("WINEPREFIX", prefix)
		m.T.Setenv("WINEDEBUG", "-all")
		m.T.Setenv("DISCOVERER_HOME", p.native(m.Home))
		p.mainJob()
		p.batchFiles()
		for _, name := range []string{"atomicfile", "syserr", "winuser"} {
			p.Contains(p.run(p.build(p.env, name, "test", "-c", "./internal/"+name)), "PASS")
		}
	})
}

// No Mac is at hand, so the Linux build lists sockets as the macOS build does.
func TestWithLsofAsOnMacOS(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		testbed.Need(m.T, "lsof")
		m.T.Setenv("DISCOVERER_SCANNER", "lsof")
		(&platform{Machine: m, native: func(path string) string { return path }}).mainJob()
	})
}

func TestLinuxOnARM(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		// The agent starts itself again, so the kernel must know to hand arm64 programs to qemu.
		// From Linux 6.7 a user namespace has a table of its own for that. An older kernel refuses the mount.
		const arm64Header = `\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00`
		rule := ":arm64:M::" + arm64Header + "::" + testbed.Need(m.T, "qemu-aarch64") + ":P"
		table := filepath.Dir(m.Write("binfmt/README", ""))
		holder := m.Start(m.Command("unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
			`mount -t binfmt_misc none "$1" && printf %s "$2" >"$1/register" && echo registered && exec sleep infinity; echo refused`, "sh", table, rule))
		m.Until("the rule is tried", func() bool {
			return strings.Contains(holder.Output(), "registered\n") || strings.Contains(holder.Output(), "refused\n")
		})
		if !strings.Contains(holder.Output(), "registered\n") {
			testbed.Skip(m.T, "this kernel gives a namespace no binfmt_misc: %s", holder.Output())
		}
		// The services are this machine's own builds, since the command line of an emulated one names qemu.
		p := &platform{
			Machine: m, env: []string{"GOOS=linux", "GOARCH=arm64"}, native: func(path string) string { return path },
			runner: []string{"nsenter", "--preserve-credentials", "--user", "--target", fmt.Sprint(holder.Pid)},
		}
		p.mainJob()
	})
}
