package scanner

import (
	"net/netip"
	"os"
	"os/exec"
	"testing"

	"paperclip-discoverer/internal/discovery"
)

// The last scan here has a socket that the system does not, so only an answer from that scan can confirm it.
func TestOnlyHarmlessRequestsGoByTheLastScan(t *testing.T) {
	ended := exec.Command(os.Args[0], "-test.run=^$")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	address := netip.MustParseAddrPort("127.0.0.1:1")
	for _, c := range []struct {
		pid                 int
		harmless, confirmed bool
	}{{os.Getpid(), true, true}, {os.Getpid(), false, false}, {ended.Process.Pid, true, false}} {
		system := &portable{lister: gopsutil{}}
		system.last.Store(&[]socket{{addr: address, id: 1, pid: c.pid}})
		known := []*discovery.Listener{{Addr: address, ID: 1, Owner: &discovery.Process{PID: c.pid}}}
		if err := (&Scanner{system: system}).Confirm(address, known, c.harmless); (err == nil) != c.confirmed {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
