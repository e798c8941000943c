package runtimes

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
)

// llamaCppPython serves one request at a time, and by default ends a running stream when another request wants its model.
// GET /v1/models is such a request, so it is never sent: the models are read from the server's command line instead.
var llamaCppPython = &Kind{
	Name:             "llama-cpp-python",
	Dialect:          OpenAI.Dialect,
	IgnoresModelName: true,
	Concurrency:      1,
	specializes:      OpenAI,
	serves:           isLlamaCppPython,
	recognize: func(p *probe) bool {
		// Only a FastAPI server is asked for its document.
		return isLlamaCppPython(programOf(p.client.Process)) || p.get("/").json.Get("detail").Str == "Not Found" &&
			strings.Contains(p.get("/openapi.json").json.Get("info.title").Str, "llama.cpp Python API")
	},
	check: checkLlamaCppPython,
}

func isLlamaCppPython(p program) bool {
	return p.name == "llama_cpp.server"
}

func checkLlamaCppPython(p *probe, previous State) State {
	state := healthOf(p.get("/"))
	state.Version = p.version(previous, "/openapi.json", "info.version")
	if previous.Models != nil && !previous.NeedsKey {
		state.Models = previous.Models // the server read its config file once, at its start
		return state
	}
	settings := llamaCppPythonSettingsOf(p.client.Process)
	for _, m := range settings.Models {
		model := newModel(cmp.Or(m.Alias, m.Path))
		model.Loaded, model.Weights = len(settings.Models) == 1, p.client.weights(p.client.localPath(m.Path), p.client.Process.Args, nil)
		state.Models = append(state.Models, model)
	}
	state.Models = sorted(state.Models)
	state.ModelsUnknown = len(state.Models) == 0
	if state.ModelsUnknown {
		state.Models = nil
	}
	if settings.Key != "" && p.client.Key == "" {
		state.NeedsKey, state.Detail = true, p.wantsKey().Detail
	}
	return state
}

type llamaCppPythonSettings struct {
	Key    string                `yaml:"api_key"`
	Models []llamaCppPythonModel `yaml:"models"`
}

type llamaCppPythonModel struct {
	Path  string `yaml:"model"`
	Alias string `yaml:"model_alias"`
}

// llamaCppPythonSettingsOf reads a server's options, variables and config file. What is out of reach stays empty.
func llamaCppPythonSettingsOf(process Process) (s llamaCppPythonSettings) {
	if !slices.ContainsFunc(process.Args, func(arg string) bool { return strings.HasPrefix(arg, "llama_cpp.server") }) {
		return s // a program of the user's own, whose options may mean anything
	}
	path := cmp.Or(process.Env["CONFIG_FILE"], process.option("--config_file"))
	if path == "" {
		s.Key = process.option("--api_key")
		s.Models = []llamaCppPythonModel{{
			Path: cmp.Or(process.option("--model"), process.Env["MODEL"]), Alias: cmp.Or(process.option("--model_alias"), process.Env["MODEL_ALIAS"]),
		}}
		return s
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(process.Dir, path)
	}
	// Dir is empty for another account's process, which must not choose a file for us to read.
	if info, err := os.Stat(path); process.Dir == "" || err != nil || !info.Mode().IsRegular() {
		return s
	}
	file, err := os.Open(path)
	if err != nil {
		return s
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, 1<<20))
	if err != nil || yaml.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &s) != nil { // the file is YAML or JSON
		return llamaCppPythonSettings{}
	}
	return s
}

// option returns the last value that the command line gives an option.
func (p Process) option(name string) (value string) {
	for i, arg := range p.Args {
		if rest, ok := strings.CutPrefix(arg, name+"="); ok {
			value = rest
		} else if arg == name && i+1 < len(p.Args) {
			value = p.Args[i+1]
		}
	}
	return value
}
