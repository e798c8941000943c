package tests

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/testbed"
)

func TestBareServiceIsFoundEveryWay(t *testing.T) {
	for _, file := range []string{"summarizer.cjs", "summarizer.py"} {
		for _, way := range []string{"port", "variable", "flag", "launched", "portable", "lsof"} {
			t.Run(file+"/"+way, func(t *testing.T) {
				testbed.Run(t, func(m *testbed.Machine) {
					command, port, source := fixture(m, file), 41234, "process"
					switch way {
					case "port":
						port, source = 3001, "port"
					case "portable", "lsof":
						m.T.Setenv("DISCOVERER_SCANNER", way)
						fallthrough
					case "variable":
						command = append([]string{"PAPERCLIP_PORT=41234"}, command...)
					case "flag":
						command = append(append([]string{"OWN_PORT=41234"}, command...), "--protocol=paperclip")
					case "launched":
						command, source = append([]string{"OWN_PORT=41234", "discoverer", "run", "--"}, command...), "stdout"
					}
					m.Serve()
					p := m.Start(inProject(m, "digest", command...))
					service := m.Await("digest", "healthy")
					m.Equal("port", int(service.Get("port").Int()), port)
					m.Equal("kind", service.Get("kind").Str, "paperclip")
					m.Equal("sources", service.Get("sources").Raw, `["`+source+`"]`)
					reply := wantSuccess(m, m.Execute("summarize", `{"text":"One. Two."}`))
					m.Equal("summary", reply.Get("data.summary").Str, "One")
					m.Equal("who answered", reply.Header.Get("X-Paperclip-Service"), "digest")
					p.Await("ran summarize")
					m.Equal("descriptions asked", timesRun(p, "paperclip.describe"), 1)
				})
			})
		}
	}
}

func TestServiceOnOneAddressIsCallable(t *testing.T) {
	for _, host := range []string{"::1", "::", "0.0.0.0", "127.0.0.7"} {
		t.Run(host, func(t *testing.T) {
			testbed.Run(t, func(m *testbed.Machine) {
				m.Serve()
				puppet(m, "one", 3004, "HOST="+host)
				wantSuccess(m, m.Execute("work", "{}")) // at once: a call that finds no service looks afresh
				want := map[string]string{"::1": "[::1]", "::": "[::1]", "0.0.0.0": "127.0.0.1", "127.0.0.7": "127.0.0.7"}[host]
				m.Equal("url", m.Service("one").Get("url").Str, "http://"+want+":3004")
			})
		})
	}
}

// bystander listens like a database, and counts the connections that it gets.
func bystander(m *testbed.Machine, port int) *atomic.Int32 {
	l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	m.Must(err)
	m.T.Cleanup(func() { l.Close() })
	var connections atomic.Int32
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			connections.Add(1)
			conn.Close()
		}
	}()
	return &connections
}

func TestOnlyCandidatesAreContacted(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Config("scan: {ignore: [3002, 8080]}")
		untouched := []*atomic.Int32{bystander(m, 5432), bystander(m, 3000), bystander(m, 3011), bystander(m, 3002), bystander(m, 8080)}
		command := fixture(m, "puppet.cjs")
		m.Start(inProject(m, "debugged", "PORT=40001", command[0], "--inspect=3003", command[1], "--protocol=paperclip"))
		m.Serve()
		m.Await("debugged", "healthy")
		m.CLI("rescan")
		for i, connections := range untouched {
			m.Equal(fmt.Sprint("connections to bystander ", i), connections.Load(), int32(0))
		}
		why := func(port int) string {
			return gjson.Get(m.CLI("list", "--all", "--json"), fmt.Sprintf(`passed_over.#(address=="127.0.0.1:%d").reason`, port)).Str
		}
		m.Contains(why(3003), "debugger")
		m.Contains(why(3002), "scan.ignore")
		m.Contains(why(5432), "not contacted")
		m.Contains(why(22547), "agent itself")
	})
}

func TestDevServerGetsAHandfulOfRequests(t *testing.T) {
	for name, body := range map[string]string{"html": "<!doctype html><title>App</title>", "json": `{"status":"success","data":[]}`} {
		t.Run(name, func(t *testing.T) {
			testbed.Run(t, func(m *testbed.Machine) {
				var requests atomic.Int32
				l, err := net.Listen("tcp", "127.0.0.1:3001")
				m.Must(err)
				go func() {
					_ = http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
						requests.Add(1)
						fmt.Fprint(w, body)
					}))
				}()
				m.Serve()
				m.Until("it is passed over", func() bool { return strings.Contains(m.CLI("list", "--all"), "neither as a known runtime") })
				asked := requests.Load()
				for range 5 {
					wantEnvelopeError(m, m.Execute("work", "{}"), 503, "UPSTREAM_UNAVAILABLE", `"work"`)
				}
				m.Equal("services", m.Get("/_paperclip-discovery").Get("services").Raw, "[]")
				m.Equal("requests after the verdict", requests.Load(), asked)
				if asked > 6 {
					m.T.Errorf("it got %d requests", asked)
				}
			})
		})
	}
}

func TestPortThatResetsAtFirstIsListedOnceItAnswers(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		l, err := net.Listen("tcp", "127.0.0.1:3005")
		m.Must(err)
		var resets atomic.Int32
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				go func() {
					defer conn.Close()
					inner, err := net.Dial("tcp", "127.0.0.1:40002")
					if err != nil {
						resets.Add(1)
						_ = conn.(*net.TCPConn).SetLinger(0)
						return
					}
					defer inner.Close()
					go func() { _, _ = io.Copy(inner, conn) }()
					_, _ = io.Copy(conn, inner)
				}()
			}
		}()
		m.Serve()
		m.Until("the port has been tried again", func() bool { return resets.Load() > 8 })
		puppet(m, "inner", 1, "PORT=40002", "NAME=boxed")
		m.Equal("port", m.Await("boxed", "healthy").Get("port").Int(), int64(3005))
	})
}

func TestServiceIsAProgramNotAPort(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Serve()
		first := puppet(m, "alpha", 3001)
		m.Equal("sources", m.Await("alpha", "healthy").Get("sources").Raw, `["port","process"]`)

		copied := puppet(m, "alpha", 3002)
		m.Await("alpha-2", "healthy")
		wantSuccess(m, m.Execute("work", "{}")) // two copies of one program are no tie
		copied.Stop()
		first.Stop()
		m.Await("alpha", "stopped")

		stranger := puppet(m, "beta", 3001)
		m.Await("beta", "healthy")
		pinned := m.Post("/s/alpha/api/v1/execute", `{"action":"secret"}`, "X-Paperclip-Wait", "200")
		wantEnvelopeError(m, pinned, 503, "UPSTREAM_UNAVAILABLE", "alpha is stopped", "safe to send again")
		wantEnvelopeError(m, m.Execute("secret", "{}"), 409, "AMBIGUOUS_SERVICE", "alpha", "beta")
		m.Equal("calls that reached the stranger", timesRun(stranger, "secret"), 0)

		puppet(m, "alpha", 40003)
		m.Equal("port after a restart", m.Await("alpha", "healthy").Get("port").Int(), int64(40003))
	})
}

func TestStrangerOnThePortGetsNoCallBeforeTheNextScan(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		agent := m.Serve()
		first := puppet(m, "alpha", 3001)
		m.Await("alpha", "healthy")
		agent.Freeze()
		first.Stop()
		stranger := puppet(m, "beta", 3001)
		conn, err := net.Dial("tcp", "127.0.0.1:22547")
		m.Must(err)
		defer conn.Close()
		m.Must(m.Request("POST", "/s/alpha/api/v1/execute", `{"action":"secret"}`, "X-Paperclip-Wait", "300").Write(conn))
		agent.Thaw()
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		m.Must(err)
		defer reply.Body.Close()
		m.Equal("status", reply.StatusCode, 503)
		m.Equal("calls that reached the stranger", timesRun(stranger, "secret"), 0)
	})
}

func TestProgramThatGaveNoDescriptionIsNotAskedAgain(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Serve()
		start := func(port int) *testbed.Process {
			p := m.Start(inProject(m, "digest", append([]string{fmt.Sprint("PAPERCLIP_PORT=", port)}, fixture(m, "summarizer.py")...)...))
			m.Await("digest", "healthy")
			return p
		}
		start(40001).Stop()
		m.Await("digest", "stopped")
		again := start(40002)
		m.Equal("asked after a restart", timesRun(again, "paperclip.describe"), 0)
		m.CLI("rescan")
		m.Equal("asked after rescan", timesRun(again, "paperclip.describe"), 1)
	})
}

func TestDescriptionIsRenewedBeforeAnActionIsRefused(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Serve()
		puppet(m, "tools", 3001, "ACTIONS=cut")
		m.Await("tools", "healthy")
		wantEnvelopeError(m, m.Execute("paste", "{}"), 503, "UPSTREAM_UNAVAILABLE", `"paste"`, "cut")
		m.Write("tools/actions", "cut,paste")
		wantSuccess(m, m.Execute("paste", "{}"))
	})
}

func TestOrdinaryUserFindsServicesWhoseOwnersAreOutOfReach(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		const user, neighbour = 1500, 1501
		script := m.Write("puppet.cjs", m.Read(fixture(m, "puppet.cjs")[1]))
		for uid, env := range map[int][]string{
			user:      {"PAPERCLIP_PORT=40001", "NAME=mine", "ACTIONS=a"},
			0:         {"PORT=3002", "NAME=system", "ACTIONS=b"},
			neighbour: {"PORT=3003", "NAME=theirs", "ACTIONS=c"},
		} {
			m.Start(m.As(uid, m.Command(append(env, testbed.Need(m.T, "node"), script)...)))
		}
		m.Give(m.Home, user)
		m.Start(m.As(user, m.Command("discoverer", "serve")))
		for _, name := range []string{"mine", "system", "theirs"} {
			m.Await(name, "healthy")
		}
		wantSuccess(m, m.Execute("a", "{}"))
		wantSuccess(m, m.Execute("b", "{}"))
		wantEnvelopeError(m, m.Execute("c", "{}"), 503, "UPSTREAM_UNAVAILABLE")
		wantSuccess(m, m.Post("/s/theirs/api/v1/execute", `{"action":"c"}`))
	})
}

func TestWatcherSeesEachChange(t *testing.T) {
	testbed.Run(t, func(m *testbed.Machine) {
		m.Serve()
		reply, err := http.DefaultClient.Do(m.Request("GET", "/_paperclip-discovery", "", "Accept", "text/event-stream"))
		m.Must(err)
		defer reply.Body.Close()
		defer time.AfterFunc(2*testbed.WaitTimeout, func() { reply.Body.Close() }).Stop()
		lines, revision := bufio.NewScanner(reply.Body), int64(0)
		await := func(statuses string) {
			m.T.Helper()
			for lines.Scan() {
				if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
					revision++
					m.Equal("revision", gjson.Get(data, "revision").Int(), revision)
					if gjson.Get(data, "services.#.status").Raw == statuses {
						return
					}
				}
			}
			m.T.Fatalf("the stream ended before %s", statuses)
		}
		await("[]")
		p := puppet(m, "one", 3001)
		await(`["healthy"]`)
		tag := m.Get("/_paperclip-discovery").Header.Get("ETag")
		m.Equal("unchanged", m.Get("/_paperclip-discovery", "If-None-Match", tag).Status, 304)
		ill := m.Write("one/ill", "")
		await(`["unhealthy"]`)
		m.Equal("changed", m.Get("/_paperclip-discovery", "If-None-Match", tag).Status, 200)
		m.Equal("pinned health", m.Get("/s/one/health").Status, 503)
		m.Must(os.Remove(ill))
		await(`["healthy"]`)
		p.Freeze()
		await(`["unhealthy"]`)
		p.Thaw()
		await(`["healthy"]`)
		p.Stop()
		await(`["stopped"]`)
	})
}
