package runtimes

import (
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect/openai"
)

// sgLang is never asked for /health, which makes it generate a token.
var sgLang = &Kind{
	Name:    "sglang",
	Dialect: openai.Service,

	IgnoresModelName: true,

	serves: func(p program) bool {
		return p.name == "sglang.launch_server" || p.name == "sglang" && p.command == "serve"
	},
	isWorker:  func(child program) bool { return strings.HasPrefix(child.name, "sglang::") },
	recognize: ownedBy("sglang"),
	check:     checkList(readSGLangModel),
}

// readSGLangModel names a LoRA adapter BASE:ADAPTER. SGLang lists it by its own name, but answers to that with the base model.
func readSGLangModel(item gjson.Result, model *Model) {
	model.Loaded = true
	if base := item.Get("parent").Str; base != "" {
		model.Name, model.Aliases = base+":"+model.Name, []string{model.Name}
	}
}
