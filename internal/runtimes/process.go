package runtimes

import (
	"slices"
	"strings"
)

// Process is a running program, as far as we can see it.
type Process struct {
	Name string
	Args []string
	// Dir and Env are known only of our own account. Env holds a few variables.
	Dir string
	Env map[string]string
}

// ByProcess returns the kind that a listening process gives away, or nil, and whether
// the process is only a runtime's worker. parent is the zero Process when unknown.
func ByProcess(process, parent Process) (kind *Kind, worker bool) {
	own := programOf(process)
	// This one is known without its parent, which it may outlive.
	if isOllamaWorker(own) {
		return Ollama, true
	}
	if server := serverOf(programOf(parent)); server != nil {
		if llamaCpp.serves(own) || server.isWorker != nil && server.isWorker(own) {
			return server, true
		}
	}
	return serverOf(own), false
}

func serverOf(p program) *Kind {
	return find(func(k *Kind) bool { return k.serves != nil && k.serves(p) })
}

// program is what a process runs, with any interpreter left out.
type program struct {
	// name is the file or Python module, in lower case, with no folder or suffix.
	name string
	// path is the file or module as it was written.
	path string
	// args are its arguments, and command the first of them.
	args    []string
	command string
}

func programOf(process Process) program {
	args := process.Args
	if len(args) == 0 {
		args = []string{process.Name}
	}
	if name := baseName(args[0]); name == "node" || strings.HasPrefix(name, "python") {
		if i := slices.IndexFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") }); i >= 0 {
			args = args[1+i:]
		}
	}
	p := program{name: baseName(args[0]), path: args[0], args: args[1:]}
	if len(args) > 1 {
		p.command = args[1]
	}
	return p
}

func baseName(path string) string {
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	for _, suffix := range []string{".exe", ".py", ".mjs", ".js"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}

func named(names ...string) func(program) bool {
	return func(p program) bool { return slices.Contains(names, p.name) }
}

func namedLike(prefixes ...string) func(program) bool {
	return func(p program) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(p.name, prefix) })
	}
}
