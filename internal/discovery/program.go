package discovery

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"paperclip-discoverer/internal/lazyregexp"
)

// Program identifies the program that holds a socket. It stays the same when the program restarts on another port.
func (l *Listener) Program() string {
	p := l.Owner
	if !p.RevealsProgram() {
		return fmt.Sprintf("%d port %d", l.UID, l.Addr.Port())
	}
	exe := strings.TrimSuffix(p.Exe, " (deleted)")
	if exe == "" || strings.Contains(exe, "go-build") {
		exe = p.Name // `go run` builds in a new folder each time
	}
	if family := interpreter().FindString(filepath.Base(exe)); family != "" && len(p.operands()) > 0 {
		exe = family // an interpreter's path changes with each upgrade
	}
	return fmt.Sprintf("%d %q %q %q", l.UID, p.Dir, exe, p.operands())
}

// Options returns the command line of a socket's owner without the socket's port, which may change at each start.
func (l *Listener) Options() (options []string) {
	if !l.Owner.RevealsProgram() {
		return nil
	}
	port := strconv.Itoa(l.Port())
	for _, arg := range l.Owner.Args[min(1, len(l.Owner.Args)):] {
		options = append(options, withoutPort(arg, port))
	}
	return options
}

// withoutPort takes a port off the end of a text.
func withoutPort(text, port string) string {
	if rest := strings.TrimRight(text, "0123456789"); text[len(rest):] == port {
		return rest
	}
	return text
}

// RevealsProgram is false for a process that is out of reach, or that only forwards to the real program.
func (p *Process) RevealsProgram() bool {
	return p != nil && !slices.Contains([]string{
		"docker-proxy", "rootlesskit", "rootlessport", "pasta", "pasta.avx2", "slirp4netns", "conmon", "gvproxy",
		"com.docker.backend", "com.docker.vpnkit", "OrbStack Helper", "limactl", "wslrelay", "ssh", "kubectl", "socat", "systemd",
	}, strings.TrimSuffix(p.Name, ".exe"))
}

// operands returns the arguments that say what an interpreter or a runner runs. It leaves out
// options and their values, which change between runs of one program.
func (p *Process) operands() (words []string) {
	afterOption := false
	for _, arg := range p.Args[min(1, len(p.Args)):] {
		_, notNumber := strconv.Atoi(arg)
		option := strings.HasPrefix(arg, "-")
		switch {
		case option || notNumber == nil:
		case isScript(arg) && !filepath.IsAbs(arg):
			words = append(words, filepath.Join(p.Dir, arg))
		case isScript(arg) || !afterOption || len(words) == 0 && isInterpreter(p.Name):
			words = append(words, arg)
		}
		afterOption = option && arg != "--" && !strings.Contains(arg, "=")
	}
	return words
}

func isScript(arg string) bool {
	return slices.Contains([]string{".js", ".mjs", ".cjs", ".ts", ".mts", ".py", ".rb", ".php", ".jar", ".dll", ".sh", ".gguf"}, filepath.Ext(arg))
}

var interpreter = lazyregexp.New(`(?i)^(node|python|pypy|bun|deno|ruby|java|php|perl|MainThread)`)

func isInterpreter(name string) bool { return interpreter().MatchString(name) }

// DefaultName names a service that has no name of its own.
func (l *Listener) DefaultName() string {
	p := l.Owner
	if !p.RevealsProgram() {
		return "port-" + strconv.Itoa(l.Port())
	}
	return p.ProjectName()
}

// ProjectName returns the name of the process's project folder, or of its program where the folder says nothing.
func (p *Process) ProjectName() string {
	home, _ := os.UserHomeDir()
	if p.Dir != "" && p.Dir != home && p.Dir != os.TempDir() && p.Dir != filepath.Dir(p.Dir) {
		return filepath.Base(p.Dir)
	}
	name := p.Name
	if words := p.operands(); len(words) > 0 && isScript(words[0]) {
		name = filepath.Base(words[0])
	}
	return strings.TrimSuffix(name, filepath.Ext(name))
}
