package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/pretty"

	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/usertext"
)

// maxClientFile is large because Claude Code keeps its history beside its servers.
const maxClientFile = 64 << 20

// mcpClient is a program whose list of MCP servers can be imported.
type mcpClient struct {
	name, path string
	// key holds the servers in the file.
	key string
	// hasVariables is set where the client replaces ${NAME}.
	hasVariables bool
}

func mcpClients() []mcpClient {
	home, _ := os.UserHomeDir() // with neither, no file is found
	settings, _ := os.UserConfigDir()
	return []mcpClient{
		{"claude-desktop", filepath.Join(settings, "Claude", "claude_desktop_config.json"), "mcpServers", false},
		{"claude-code", filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json"), "mcpServers", true},
		{"cursor", filepath.Join(home, ".cursor", "mcp.json"), "mcpServers", true},
		{"vscode", filepath.Join(settings, "Code", "User", "mcp.json"), "servers", true},
		{"codex", filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml"), "mcp_servers", false},
	}
}

func parseMCPClient(name string) (string, error) {
	var names []string
	for _, client := range mcpClients() {
		names = append(names, client.name)
	}
	return oneOf(names...)(name)
}

// ClientFile is what a client's file held when it was read.
type ClientFile struct {
	client string
	// servers has the entries by name.
	servers map[string]any
	// blank is set for a file that is empty or missing.
	blank bool
	// err repeats nothing of the file, which may hold keys.
	err error
}

func (c mcpClient) read() ClientFile {
	file := ClientFile{client: c.name}
	if !filepath.IsAbs(c.path) {
		return file
	}
	text, err := usertext.ReadFile(c.path, maxClientFile)
	switch {
	case errors.Is(err, usertext.ErrTooLarge):
		file.err = fmt.Errorf("%s is larger than %d MiB", c.path, maxClientFile>>20)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		file.err = err
	case len(bytes.TrimSpace(text)) == 0:
		file.blank = true
	default:
		file.servers, file.err = c.servers(text)
	}
	return file
}

func (c mcpClient) isTOML() bool { return filepath.Ext(c.path) == ".toml" }

func (c mcpClient) servers(text []byte) (map[string]any, error) {
	decode := serversInJSON
	if c.isTOML() {
		decode = serversInTOML
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = []byte(normalizeNewlines(string(text)))
	}
	found, err := decode(text, c.key)
	servers, ok := found.(map[string]any)
	if err == nil && !ok && found != nil {
		err = fmt.Errorf(" needs names and entries under %s", c.key)
	}
	if err != nil {
		return nil, fmt.Errorf("%s%w", c.path, err)
	}
	return servers, nil
}

func serversInJSON(text []byte, key string) (servers any, _ error) {
	// VS Code allows comments and final commas. Spec blanks them, and keeps every offset.
	if text = pretty.Spec(text); len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	var top map[string]json.RawMessage
	if err := json.Unmarshal(text, &top); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, errSyntax(text, 1+bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n")), "JSON")
		}
		return nil, errors.New(" does not hold a JSON object")
	}
	if top[key] == nil {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(top[key]))
	decoder.UseNumber()
	err := decoder.Decode(&servers)
	return servers, err
}

func serversInTOML(text []byte, key string) (any, error) {
	var top map[string]any
	err := toml.Unmarshal(text, &top)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return nil, errSyntax(text, line, "TOML")
	} else if err != nil {
		return nil, errors.New(" is not valid TOML: a table or a key may be there twice")
	}
	return top[key], nil
}

// errSyntax follows a file's name. It names the usual causes, and leaves out the line's text.
func errSyntax(text []byte, line int, format string) error {
	lines := strings.Split(string(text), "\n")
	cause := "check its quotes, commas and brackets"
	switch source := lines[max(0, min(line, len(lines))-1)]; {
	case strings.HasPrefix(source, "```"):
		cause = "remove the ``` lines that were copied with the example"
	case strings.Contains(source, noBreakSpace):
		cause = "it " + noBreakSpaceMessage
	case strings.ContainsAny(source, "“”"):
		cause = "use straight quotes, not curly ones"
	case strings.Contains(source, `:\`):
		cause = `write each \ in a path as \\`
	}
	return fmt.Errorf(":%d is not valid %s: %s", line, format, cause)
}

// ImportNote says why a client's file, or one of its servers, was not imported.
type ImportNote struct {
	Client string `json:"client"`
	// Server is empty when the whole file could not be read.
	Server  string `json:"server,omitempty"`
	Message string `json:"message"`
}

// Importer adds other clients' MCP servers to a config. Its zero value is ready, and it is not safe for concurrent use.
type Importer struct {
	// files holds each client's file as it was last read. One that could not be read keeps its earlier servers.
	files map[string]ClientFile
}

// Update takes a newer reading of a client's file, and reports whether Services could now answer differently.
func (im *Importer) Update(file ClientFile) (changed bool) {
	before := im.files[file.client]
	if file.err != nil {
		file.servers = before.servers
	}
	if im.files == nil {
		im.files = map[string]ClientFile{}
	}
	im.files[file.client] = file
	return !reflect.DeepEqual(file.servers, before.servers) || fmt.Sprint(file.err) != fmt.Sprint(before.err)
}

// Reread reads again the files that have been read before.
func (im *Importer) Reread() {
	for _, client := range mcpClients() {
		if _, known := im.files[client.name]; known {
			im.Update(client.read())
		}
	}
}

// Services returns the config's services, with the servers of the clients in mcp_import. listen is the agent's address.
// It reads a file only the first time, since at any later one it could be halfway through a save.
func (im *Importer) Services(cfg Config, listen string) (services map[string]Service, notes []ImportNote) {
	merged := serviceSet{configured: cfg.Services, services: map[string]Service{}, byServer: map[string][]string{}}
	for name, s := range cfg.Services {
		merged.put(name, s)
	}
	for _, client := range mcpClients() {
		if !slices.Contains(cfg.MCPImport, client.name) {
			delete(im.files, client.name)
			continue
		}
		if _, known := im.files[client.name]; !known {
			im.Update(client.read())
		}
		entries := im.files[client.name].servers
		if err := im.files[client.name].err; err != nil {
			notes = append(notes, ImportNote{Client: client.name, Message: err.Error()})
		}
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			fields, _ := entries[name].(map[string]any)
			s, err := serverEntry{fields, client.hasVariables}.service(expandHome("~"), listen)
			if err == nil {
				err = merged.addImported(discovery.CleanName(name), client.name, s)
			}
			if err != nil && !errors.Is(err, errSwitchedOff) {
				notes = append(notes, ImportNote{client.name, discovery.CleanName(name), err.Error()})
			}
		}
	}
	return merged.services, notes
}

// serviceSet is the config's services, and those imported so far.
type serviceSet struct {
	configured, services map[string]Service
	// byServer has the names that were put with each serverKey, so that a server is not compared with all others.
	byServer map[string][]string
}

func (set serviceSet) put(name string, s Service) {
	key := s.serverKey()
	set.services[name], set.byServer[key] = s, append(set.byServer[key], name)
}

// addImported gives a server its own name, or that and its client's if another has it. Identical servers are added once,
// under a name that the config has if there is one, so that its limits hold.
func (set serviceSet) addImported(name, client string, s Service) error {
	twin := ""
	for _, other := range set.byServer[s.serverKey()] {
		if s.sameServer(set.services[other]) {
			if _, named := set.configured[other]; named {
				return nil
			}
			twin = max(twin, other)
		}
	}
	for _, name := range []string{name, discovery.CleanName(fmt.Sprintf("%.48s-%s", name, client))} {
		// Settings with a kind or a stored key are meant for a discovered service.
		if settings := set.services[name]; !settings.runs() && settings.Kind+settings.APIKeyEnv+settings.APIKeyFile == "" {
			if _, named := set.configured[name]; named || twin == "" {
				delete(set.services, twin)
				set.put(name, s.withSettings(settings))
			}
			return nil
		}
	}
	if twin != "" {
		return nil
	}
	return errors.New("has a name that other services have")
}

// serverKey is equal for two services if sameServer could be true of them.
func (s Service) serverKey() string {
	return fmt.Sprint(s.Command, s.Env, s.URL.Redacted(), s.Endpoint.Path)
}

// sameServer reports whether an imported server is the same as other. Its folder counts only if its entry names one.
func (s Service) sameServer(other Service) bool {
	sameEnv := maps.Equal(other.Env, s.Env) && (other.Dir == s.Dir || s.Dir == expandHome("~"))
	return other.IsMCP() && slices.Equal(other.Command, s.Command) && sameEnv && reflect.DeepEqual([]any{other.URL, other.Endpoint}, []any{s.URL, s.Endpoint})
}

// Importable returns how many servers each client could add that cfg does not import. It runs nothing.
func Importable(cfg Config) map[string]int {
	counts := map[string]int{}
	count := func(cfg Config) (n int) {
		services, _ := new(Importer).Services(cfg, cfg.Listen)
		for _, s := range services {
			if s.runs() {
				n++
			}
		}
		return n
	}
	now := count(cfg)
	for _, client := range mcpClients() {
		with := cfg
		with.MCPImport = append(slices.Clip(cfg.MCPImport), client.name)
		if more := count(with) - now; more > 0 {
			counts[client.name] = more
		}
	}
	return counts
}
