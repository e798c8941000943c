package scanner

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// These inputs are our own. They have the shapes of output that Mac users have published, and of what the sources of xnu and lsof write.

func TestProcArgs(t *testing.T) {
	const studio = "/Applications/LM Studio.app/Contents/MacOS/LM Studio"
	// The C library wipes the first of the loader's values once it has read them.
	const loader = "ptr_munge=\x00main_stack=\x00executable_file=0x1a0100000e,0x5c2d1\x00dyld_file=0x1a0100000e,0xfffffff0009\x00arm64e_abi=os\x00th_port=\x00\x00\x00"
	wiped := strings.Repeat("\x00", 90)
	for name, c := range map[string]struct {
		count     uint32
		text      string
		args, env []string
	}{
		"spaces": {
			3, studio + "\x00\x00\x00\x00" + studio + "\x00-m\x00/Users/zoë/my models/a.gguf\x00PAPERCLIP_PORT=4000\x00PWD=/a b\x00" + wiped + loader,
			[]string{studio, "-m", "/Users/zoë/my models/a.gguf"}, []string{"PAPERCLIP_PORT=4000", "PWD=/a b"},
		},
		"no padding before the loader's values": {1, studio + "\x00node\x00A=1\x00pfz=0x7ffffff84000\x00" + loader, []string{"node"}, []string{"A=1"}},
		"an empty environment":                  {2, studio + "\x00ollama\x00serve\x00" + wiped + loader, []string{"ollama", "serve"}, nil},
		"an environment that the system hides":  {3, studio + "\x00python3\x00s.py\x00\x00", []string{"python3", "s.py", ""}, nil},
		"an empty argument":                     {3, studio + "\x00node\x00\x00x\x00A=1\x00", []string{"node", "", "x"}, []string{"A=1"}},
		"a title of its own":                    {2, studio + "\x00\x00openclaw-gateway\x00\x00\x00\x00\x00A=1\x00", []string{"openclaw-gateway", ""}, []string{"A=1"}},
		"a title over the first variable":       {1, studio + "\x00gunicorn: master\x00\x00bin\x00A=1\x00", []string{"gunicorn: master"}, []string{"A=1"}},
		"a variable that was wiped":             {1, studio + "\x00node\x00A=1\x00\x00\x00\x00\x00B=2\x00" + loader, []string{"node"}, []string{"A=1", "B=2"}},
		"cut short":                             {1 << 31, studio + "\x00ollama\x00ser", []string{"ollama", "ser"}, nil},
	} {
		exe, args, env := parseProcArgs(append(binary.LittleEndian.AppendUint32(nil, c.count), c.text...))
		if exe != studio || !slices.Equal(args, c.args) || !slices.Equal(env, c.env) {
			t.Errorf("%s: got %q, %q, %q", name, exe, args, env)
		}
	}
	if exe, args, env := parseProcArgs(nil); exe != "" || args != nil || env != nil {
		t.Errorf("another account's process: got %q, %q, %q", exe, args, env)
	}
}

func TestALongNameIsCompleted(t *testing.T) {
	for _, c := range [][3]string{
		{"com.docker.backe", "/Applications/Docker.app/Contents/MacOS/com.docker.backend", "com.docker.backend"},
		{"python3", "/opt/homebrew/bin/python3.13", "python3"},
		{"com.docker.vmnet", "", "com.docker.vmnet"},
	} {
		if got := wholeName(c[0], c[1]); got != c[2] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func TestSocketsAsLsofNamesThem(t *testing.T) {
	file := func(fd int, family, device, name string) string {
		return fmt.Sprintf("f%d\nt%s\nd0x%s\nn%s\n", fd, family, device, name)
	}
	for name, c := range map[string]struct{ text, want string }{
		"nothing":       {"", ""},
		"one":           {"p812\n" + file(3, "IPv4", "5e1f0c7a90b2d44d", "127.0.0.1:11434"), "812 127.0.0.1:11434"},
		"both families": {"p640\n" + file(9, "IPv4", "a1", "*:7000") + file(10, "IPv6", "a2", "*:7000"), "640 0.0.0.0:7000, 640 [::]:7000"},
		"IPv6":          {"p7\n" + file(24, "IPv6", "a1", "[::1]:5173") + file(25, "IPv6", "a2", "[fe80:1::1]:5173"), "7 [::1]:5173, 7 [fe80:1::1]:5173"},
		"IPv4 on an IPv6 socket, as Java has it": {
			"p7\n" + file(59, "IPv6", "a1", "127.0.0.1:8080") + file(60, "IPv6", "a2", "[::127.0.0.1]:8081") + file(61, "IPv6", "a3", "[::ffff:127.0.0.1]:8082"),
			"7 127.0.0.1:8080, 7 127.0.0.1:8081, 7 127.0.0.1:8082",
		},
		"a descriptor past 9999":  {"p7\n" + file(10240, "IPv4", "a1", "*:3001"), "7 0.0.0.0:3001"},
		"one socket, held twice":  {"p7\n" + file(3, "IPv4", "a1", "*:5000") + file(4, "IPv4", "a1", "*:5000"), "7 0.0.0.0:5000"},
		"workers of a later pid":  {"p90\n" + file(5, "IPv4", "a1", "*:8000") + "p91\n" + file(5, "IPv4", "a1", "*:8000"), "90 0.0.0.0:8000"},
		"workers of a lower pid":  {"p12\n" + file(7, "IPv4", "a1", "*:8000") + "p90\n" + file(5, "IPv4", "a1", "*:8000"), "90 0.0.0.0:8000"},
		"two sockets on one port": {"p90\n" + file(5, "IPv4", "a1", "*:8000") + "p91\n" + file(5, "IPv4", "a2", "*:8000"), "90 0.0.0.0:8000, 91 0.0.0.0:8000"},
		"fields that were not asked for": {
			"p7\ncLM Studio Helper\nLzoe\nf41\ntIPv4\nPTCP\nn127.0.0.1:1234\nTST=LISTEN\nTQR=0\nTQS=0\n", "7 127.0.0.1:1234",
		},
		"what is no listener": {"p7\n" + file(3, "IPv4", "a1", "*:*") + file(4, "IPv4", "a2", "127.0.0.1:1->127.0.0.1:2") + "f5\nnsocket: FD unavailable\n", ""},
	} {
		var got []string
		for _, s := range listenersIn(parseLsof(c.text), func(pid int) int { return map[int]int{91: 90, 12: 90}[pid] }) {
			got = append(got, fmt.Sprint(s.pid, " ", s.addr))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
