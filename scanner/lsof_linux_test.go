package scanner

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"paperclip-discoverer/internal/testbed"
)

// Linux's lsof stands in for that of macOS, which is built from the same source.
func TestARealLsofShowsTheOwnerAndItsFolder(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		scanner := &Scanner{system: &portable{lister: lsof(testbed.Need(m.T, "lsof"))}}
		listeners, err := scanner.Scan()
		m.Equal("an idle machine", fmt.Sprint(listeners, err), "[] <nil>")

		cmd := m.Command("PWD=/elsewhere", testbed.Need(m.T, "python3"), "-c", `import os, socket, time
s = socket.create_server(("127.0.0.1", 4000))
os.fork() and print("listening", flush=True)
time.sleep(600)`)
		cmd.Dir = filepath.Dir(m.Write("zoë's\tapp 世界/README", ""))
		server := m.Start(cmd)
		server.Await("listening")
		client, err := net.Dial("tcp", "127.0.0.1:4000")
		m.Must(err)
		defer client.Close()

		listeners, err = scanner.Scan()
		m.Must(err)
		m.Equal("listeners", len(listeners), 1)
		l := listeners[0]
		m.Equal("the owner", fmt.Sprint(l.Addr, l.Owner.PID, l.UID), fmt.Sprint("127.0.0.1:4000 ", server.Pid, os.Geteuid()))
		m.Equal("its folder", lsof("lsof").folders([]int{server.Pid})[server.Pid], cmd.Dir)
		m.Must(scanner.Confirm(l.Addr, listeners, false))
		server.Stop()
		m.Equal("a call after its end", scanner.Confirm(l.Addr, listeners, false), errReplaced)
	})
}

func TestAFailedLsofIsNoEmptyList(t *testing.T) {
	const row = `printf 'p7\nf3\ntIPv4\nn*:80\n';`
	const warning = `printf "lsof: WARNING: can't stat() smbfs file system /Volumes/My Disk\n      Output information may be incomplete.\n" >&2;`
	for script, want := range map[string]string{
		"exit 1":                 "0 <nil>",
		warning + row + "exit 1": "1 <nil>",
		row + "kill -9 $$":       "0 list sockets: lsof: signal: killed",
		"echo 'lsof: PID listing failed' >&2; exit 1": "0 list sockets: lsof: PID listing failed",
	} {
		path := filepath.Join(t.TempDir(), "lsof")
		if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		if sockets, err := lsof(path).sockets(0); fmt.Sprint(len(sockets), err) != want {
			t.Errorf("%s: got %v, %v", script, sockets, err)
		}
	}
}
