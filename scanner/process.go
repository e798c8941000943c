package scanner

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/process"

	"paperclip-discoverer/internal/discovery"
)

// processTable holds the processes read during one scan, since listeners share their ancestors.
// Any detail may be out of reach, or the process gone; the rest is still of use, so errors leave a field empty.
type processTable struct {
	processes map[int]*discovery.Process
	// environments are those of the owners. They may hold secrets, and so go with the table.
	environments map[int][]string
}

func newProcessTable() processTable {
	return processTable{map[int]*discovery.Process{}, map[int][]string{}}
}

// listener returns a socket with what is known of its process.
func (t processTable) listener(s *socket) *discovery.Listener {
	owner := t.owner(s.pid, s.folder)
	return &discovery.Listener{
		Addr: s.addr, ID: s.id, UID: s.uid, Snap: s.snap, Owner: owner,
		Fingerprint: discovery.NewFingerprint(t.environments[s.pid], int(s.addr.Port())),
	}
}

// owner returns a listening process in full, or nil for pid 0. folder is its working folder, if that is known already.
func (t processTable) owner(pid int, folder string) *discovery.Process {
	p := t.ancestor(pid)
	if p == nil || p.Env != nil {
		return p
	}
	source := &process.Process{Pid: int32(pid)}
	own, _ := source.Cwd()
	if dir := cmp.Or(folder, own); dir != "" {
		p.Dir = filepath.Clean(dir) // Windows ends it with a backslash
	}
	p.Exe, t.environments[pid] = exeAndEnv(source)
	if p.Exe != "" && !filepath.IsAbs(p.Exe) {
		p.Exe = filepath.Join(p.Dir, p.Exe) // macOS gives the path as it was typed
	}
	p.Env = map[string]string{}
	variables := discovery.Variables()
	for _, variable := range t.environments[pid] {
		name, value, _ := strings.Cut(variable, "=")
		if i := slices.Index(variables, name); i >= 0 {
			p.Env[variables[i]] = strings.Clone(value) // the rest may hold secrets: keep none of it
		}
	}
	return p
}

func (t processTable) ancestor(pid int) *discovery.Process {
	if p, ok := t.processes[pid]; ok || pid <= 0 {
		return p
	}
	t.processes[pid] = nil // Windows reuses the pids of dead parents, which can make a loop
	source := &process.Process{Pid: int32(pid)}
	p := &discovery.Process{PID: pid, Name: nameOf(source), Args: argsOf(source)}
	p.Parent = t.ancestor(parentOf(source))
	t.processes[pid] = p
	return p
}
