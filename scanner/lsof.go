package scanner

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v3/process"

	"paperclip-discoverer/internal/lazyregexp"
)

const lsofTimeout = 10 * time.Second

// lsof is the path of that program. It is the only way to list sockets on macOS without cgo, and shows only the user's own processes.
// gopsutil runs it too, but with no time limit, on every connection, and in a way that waits for each network volume.
type lsof string

func (l lsof) sockets(pid int) ([]socket, error) {
	args := []string{"-iTCP", "-sTCP:LISTEN", "-Fpftdn"}
	if pid != 0 {
		args = append(args, "-p", strconv.Itoa(pid))
	}
	files, err := l.run(args...)
	if err != nil {
		return nil, fmt.Errorf("list sockets: %w", err)
	}
	return listenersIn(files, func(pid int) int { return parentOf(&process.Process{Pid: int32(pid)}) }), nil
}

func (l lsof) folders(pids []int) map[int]string {
	list := make([]string, len(pids))
	for i, pid := range pids {
		list[i] = strconv.Itoa(pid)
	}
	files, _ := l.run("-d", "cwd", "-Fpfn", "-p", strings.Join(list, ",")) // a folder may stay unknown
	folders := map[int]string{}
	for _, f := range files {
		if strings.HasPrefix(f.name, "/") { // anything else says why it is unknown
			folders[f.pid] = unescapeName(f.name)
		}
	}
	return folders
}

func (l lsof) run(args ...string) ([]openFile, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lsofTimeout)
	defer cancel()
	// With -b it touches no mounted volume, and with -w it does not warn of that.
	cmd := exec.CommandContext(ctx, string(l), append([]string{"-b", "-w", "-n", "-P", "-a"}, args...)...)
	cmd.Env, cmd.WaitDelay = []string{"LC_ALL=C"}, time.Second
	out, err := cmd.Output()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return nil, fmt.Errorf("lsof did not finish in %v", lsofTimeout)
	case !exited || exit.ExitCode() != 1: // 1 is also its status when it finds nothing
		return nil, fmt.Errorf("lsof: %w", err)
	case len(out) == 0 && len(exit.Stderr) > 0:
		complaint, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return nil, errors.New(complaint)
	}
	return parseLsof(string(out)), nil
}

// openFile is one descriptor of one process. A socket's device is its address in the kernel.
type openFile struct {
	pid                  int
	family, device, name string
}

// parseLsof reads the output of lsof -F. Each line is one field, after a letter that says which. A name is a file's last field.
func parseLsof(text string) (files []openFile) {
	var f openFile
	for line := range strings.Lines(text) {
		switch value := strings.TrimSuffix(line[1:], "\n"); line[0] {
		case 'p':
			f.pid, _ = strconv.Atoi(value)
		case 't':
			f.family = value
		case 'd':
			f.device = value
		case 'n':
			f.name = value
			files, f = append(files, f), openFile{pid: f.pid}
		}
	}
	return files
}

// listenersIn returns each socket once. Of the processes that share one, its owner is the one that the others got it from: workers come and go.
func listenersIn(files []openFile, parentOf func(pid int) int) (sockets []socket) {
	holders, seen := map[openFile]bool{}, map[socket]bool{}
	for _, f := range files {
		holders[f] = true
	}
	for _, f := range files {
		addr, ok := f.address()
		inParent := f
		inParent.pid = parentOf(f.pid)
		if s := newSocket(addr, f.pid); ok && !holders[inParent] && !seen[s] {
			sockets, seen[s] = append(sockets, s), true
		}
	}
	return sockets
}

// address reads a listener's name. lsof writes a wildcard as *, and an IPv4 address on an IPv6 socket as it is, or as [::127.0.0.1].
func (f openFile) address() (netip.AddrPort, bool) {
	name := f.name
	if port, ok := strings.CutPrefix(name, "*:"); ok && f.family == "IPv6" {
		name = "[::]:" + port
	} else if ok {
		name = "0.0.0.0:" + port
	} else if strings.HasPrefix(name, "[::") && strings.Count(name, ":") == 3 && strings.Contains(name, ".") {
		name = strings.Replace(name[len("[::"):], "]", "", 1)
	}
	addr, err := netip.ParseAddrPort(name)
	return addr, err == nil
}

var lsofEscape = lazyregexp.New(`\\(x[0-9a-f]{2}|[\\bfnrt])`)

// unescapeName undoes what lsof does to each byte of a name that is not printable ASCII.
func unescapeName(name string) string {
	return lsofEscape().ReplaceAllStringFunc(name, func(escape string) string {
		text, _ := strconv.Unquote(`"` + escape + `"`) // they are all Go's escapes too
		return text
	})
}
