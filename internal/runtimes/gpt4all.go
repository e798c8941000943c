package runtimes

import (
	"paperclip-discoverer/internal/dialect/openai"
)

var gpt4All = &Kind{
	Name:      "gpt4all",
	Port:      4891,
	Dialect:   openai.Service,
	serves:    named("gpt4all"),
	recognize: ownedBy("humanity"),
	check:     checkList(nil),

	IgnoresModelName: true, // it falls back on its default model
}
