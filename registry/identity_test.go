package registry

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"paperclip-discoverer/internal/discovery"
)

// llamaServer has one model, which it takes a while to load.
func llamaServer(model string, loadTime time.Duration) http.HandlerFunc {
	ready := time.Now().Add(loadTime)
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Server", "llama.cpp")
		if time.Now().Before(ready) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, `{"object":"list","data":[{"id":%q}]}`, model)
	}
}

// slow answers as next does, after a delay.
func slow(delay time.Duration, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		next.ServeHTTP(w, r)
	}
}

func TestTheOnlyCopyKeepsItsNameWithAnotherModel(t *testing.T) {
	onMachine(t, func(m *machine) {
		for i, model := range []string{"a", "b", "c"} {
			s := m.start(8080+i, "/", "llama-server -m "+model+".gguf", llamaServer(model, 0))
			m.expect(fmt.Sprintf("llama.cpp:%d=healthy", 8080+i))
			m.exit(s)
			time.Sleep(time.Duration(i) * time.Hour)
		}
	})
}

func TestTheOnlyCopyKeepsItsNameWithOtherVariables(t *testing.T) {
	onMachine(t, func(m *machine) {
		for i, env := range []string{"MODEL=a", "MODEL=b MODE=fast", "CUDA_VISIBLE_DEVICES=1"} {
			s := m.start(3001+i, "/notes", env+" node server.js", describing("", "work"))
			m.expect(fmt.Sprintf("notes:%d=healthy", 3001+i))
			m.exit(s)
		}
	})
}

func TestACopyWithAThirdModelGetsNeitherName(t *testing.T) {
	onMachine(t, func(m *machine) {
		a := m.start(3001, "/notes", "MODEL=a node server.js", describing("", "work"))
		m.expect("notes:3001=healthy")
		m.start(3002, "/notes", "MODEL=b node server.js", describing("", "work"))
		m.expect("notes:3001=healthy notes-2:3002=healthy")
		m.exit(a)
		m.start(3001, "/notes", "MODEL=c node server.js", describing("", "work"))
		m.expect("notes:3001=stopped notes-2:3002=healthy notes-3:3001=healthy")
	})
}

func TestTwinsThatDifferOnlyInHowTheyWereStartedGoByTheirPorts(t *testing.T) {
	const shell = "A=1 B=1 C=1 D=1 E=1 F=1 G=1 "
	onMachine(t, func(m *machine) {
		for _, env := range [][2]string{{"", shell}, {shell, ""}, {"NEW=1 ", ""}} {
			a := m.start(3001, "/notes", env[0]+"node server.js", describing("", "work"))
			m.RefreshIfStale(m.t.Context())
			synctest.Wait()
			b := m.start(3002, "/notes", env[1]+"node server.js", describing("", "work"))
			m.expect("notes:3001=healthy notes-2:3002=healthy")
			m.exit(a)
			m.exit(b)
		}
	})
}

func TestTwinsKeepTheirNamesWhenRestartedFromOtherShells(t *testing.T) {
	const venv, npm = "VIRTUAL_ENV=/v VIRTUAL_ENV_PROMPT=v PS1=v", "INIT_CWD=/notes NODE=/bin/node COLOR=1 EDITOR=vi"
	// Each case has the variables of the two copies, at first and then. A copy with "-" goes on running.
	for why, env := range map[string][4]string{
		"one, in the other's shell":     {"", "EXPORTED=1", "EXPORTED=1", "-"},
		"both, in one shell":            {"LANG=C", "LANG=en_GB.UTF-8 " + venv, "LANG=en_GB.UTF-8 " + venv, "LANG=en_GB.UTF-8 " + venv},
		"the other one by npm":          {"", npm, npm, ""},
		"a variable against a shell's":  {"VOICE=low", "VOICE=high " + venv, "VOICE=low " + venv, "VOICE=high"},
		"outside the shell of our env":  {"MODEL=a", "MODEL=b OPENAI_MODEL=x ANTHROPIC_MODEL=x", "-", "MODEL=b"},
		"its model on another device":   {"MODEL=a CUDA_VISIBLE_DEVICES=0", "MODEL=b CUDA_VISIBLE_DEVICES=1", "MODEL=a CUDA_VISIBLE_DEVICES=1", "-"},
		"a variable for a further port": {"", "DEBUG_PORT=9229", "DEBUG_PORT=9229", ""},
	} {
		t.Run(why, func(t *testing.T) {
			onMachine(t, func(m *machine) {
				start := func(i int) *server {
					return m.start(3001+i%2, "/notes", strings.TrimSpace("HOME=/me "+env[i])+" node server.js", describing("", "work"))
				}
				first := start(0)
				m.expect("notes:3001=healthy")
				copies := []*server{first, start(1)}
				m.expect("notes:3001=healthy notes-2:3002=healthy")
				for i, s := range copies {
					if env[2+i] != "-" {
						m.exit(s)
					}
				}
				for i := range copies {
					if env[2+i] != "-" {
						start(2 + i)
					}
				}
				time.Sleep(5 * time.Second)
				m.expect("notes:3001=healthy notes-2:3002=healthy")
			})
		})
	}
}

func TestRescanFreesTheNamesOfServicesThatAreGone(t *testing.T) {
	onMachine(t, func(m *machine) {
		old := m.start(3001, "/old/notes", "node server.js", describing("", "work"))
		m.expect("notes:3001=healthy")
		m.exit(old)
		time.Sleep(time.Hour)
		m.Rescan(m.t.Context())
		m.start(3001, "/new/notes", "node server.js", describing("", "work"))
		m.expect("notes:3001=healthy")
	})
}

// program is one of the services of the property test.
type program struct {
	dir, line string
	// offer is its action, or else its model.
	offer string
	// env holds the variables that it always has.
	env    string
	server *server
	port   int
}

func TestANameNeverPassesToAnotherProgram(t *testing.T) {
	for seed := range uint64(15) {
		onMachine(t, func(m *machine) {
			random := rand.New(rand.NewPCG(seed, 7))
			programs := []*program{
				{dir: "/a/app", line: "node s.js --actions=cut", offer: "cut"},
				{dir: "/a/app", line: "node s.js --actions=paste", offer: "paste"},
				{dir: "/a/app", line: "node s.js --actions=paste --fast", offer: "paste"},
				{dir: "/b/app", line: "node s.js", offer: "cut"},
				// These two differ only in a variable that we cannot see.
				{dir: "/c/app", line: "node s.js", offer: "one"},
				{dir: "/c/app", line: "node s.js", offer: "two"},
				{dir: "/", line: "llama-server -m a.gguf --port PORT", offer: "a"},
				{dir: "/", line: "llama-server -m b.gguf --port PORT", offer: "b"},
				{dir: "/", line: "llama-server -m b.gguf -c 4096 --port PORT", offer: "b"},
				{dir: "/", line: "llama-server --port PORT", offer: "c"},
				{dir: "/", line: "llama-server --port PORT", offer: "d"},
				// These differ only in their variables.
				{dir: "/", line: "llama-server --port PORT", offer: "e", env: "CUDA_VISIBLE_DEVICES=0"},
				{dir: "/", line: "llama-server --port PORT", offer: "e", env: "CUDA_VISIBLE_DEVICES=1"},
				{dir: "/d/app", line: "node s.js", offer: "say"},
				{dir: "/d/app", line: "node s.js", offer: "say", env: "VOICE=low"},
				{dir: "/d/app", line: "node s.js", offer: "say", env: "VOICE=high"},
			}
			var history []string
			stop := func(p *program) {
				if p.server != nil {
					m.exit(p.server)
					p.server = nil
				}
			}
			start := func(p *program, move bool) {
				stop(p)
				for move || p.port == 0 || slices.ContainsFunc(programs, func(o *program) bool { return o.server != nil && o.port == p.port }) {
					p.port, move = 3001+random.IntN(20), false
				}
				handler := describing("", p.offer)
				if strings.HasPrefix(p.line, "llama") {
					handler = llamaServer(p.offer, time.Duration(random.IntN(3))*time.Second)
				}
				env := fmt.Sprintf("%s PAPERCLIP_PORT=%d WINDOWID=%d RUN_ID=%d ", p.env, p.port, random.IntN(2), random.Int())
				p.server = m.start(p.port, p.dir, env+strings.ReplaceAll(p.line, "PORT", fmt.Sprint(p.port)), slow(time.Duration(random.IntN(50))*time.Millisecond, handler))
			}
			settings := Settings{Scan: discovery.Rules{Ports: append([]int{3011, 3012, 3013, 3014, 3015, 3016, 3017, 3018, 3019, 3020}, scanRules.Ports...)}}
			m.Configure(settings)
			owners := map[string]*program{}
			check := func() {
				for range 1 + random.IntN(8) {
					time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
					m.RefreshIfStale(m.t.Context())
					synctest.Wait()
					for _, s := range m.Snapshot().Services {
						i := slices.IndexFunc(programs, func(p *program) bool { return p.server != nil && p.server.listener.Owner.PID == s.PID })
						if s.Status != StatusHealthy || i < 0 || s.Target != nil {
							continue
						}
						p := programs[i]
						if got := fmt.Sprint(s.Actions, s.Models); !strings.Contains(got, "{"+p.offer+" ") {
							t.Fatalf("seed %d: %s is listed with %s after %v", seed, p.line, got, history)
						}
						for name, owner := range owners {
							if (name == s.Name) != (owner == p) {
								t.Fatalf("seed %d: %v is named %s, but %v was named %s, after %v", seed, *p, s.Name, *owner, name, history)
							}
						}
						owners[s.Name] = p
					}
				}
			}
			for _, p := range programs {
				start(p, false)
			}
			for len(owners) < len(programs) {
				check()
			}
			for range 25 {
				i, step := random.IntN(len(programs)), []string{"exit", "restart", "move", "move all", "config edit", "agent restart", "pause"}[random.IntN(7)]
				history = append(history, fmt.Sprint(step, " ", i))
				switch step {
				case "exit":
					stop(programs[i])
				case "restart", "move":
					start(programs[i], step == "move")
				case "move all":
					for _, i := range random.Perm(len(programs)) {
						start(programs[i], true)
					}
				case "config edit":
					settings.Targets = nil
					if i%2 == 0 {
						address := &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", programs[i].port)}
						settings.Targets = []discovery.Target{{Name: "mine", Origin: discovery.OriginConfig, URL: address}}
					}
					m.Configure(settings)
				case "agent restart":
					m.stop()
					start(programs[i], true)
					m.startAgent()
					m.Configure(settings)
				case "pause":
					time.Sleep(linger + 5*time.Second)
				}
				check()
			}
			m.stop()
			time.Sleep(time.Second) // the last replies
		})
	}
}
