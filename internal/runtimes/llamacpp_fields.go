package runtimes

import (
	"slices"
	"strings"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/rawjson"
)

var (
	// llamaCppQuirks are the fields that llama-server takes and ignores, of those that translation would send.
	llamaCppQuirks = dialect.Quirks{"response_format", "suffix"}
	// llamaCppMessages is its Messages route. It is a copy, so that no call is passed through: llama-server
	// skips blocks that it does not know, and gives the reason end_turn for a stop sequence.
	llamaCppMessages = new(*anthropic.Service)
)

// suitsLlamaCppMessages reports whether a Messages call is better served by that route than by chat completions.
// Only there does llama-server tell which stop sequence matched, but it ignores all or part of the other fields below.
func suitsLlamaCppMessages(body rawjson.Object) bool {
	return !body.Get("stop_sequences").IsEmpty() && !slices.ContainsFunc([]string{"tools", "thinking", "output_config", "output_format"},
		func(name string) bool { return !body.Get(name).IsEmpty() })
}

// mendForLlamaCpp puts what llama-server would ignore in a form that it honours, or refuses it.
func mendForLlamaCpp(body rawjson.Object) (changes rawjson.Object, err error) {
	for _, field := range body {
		switch value := field.Value; field.Name {
		case "response_format":
			if value.Get("type") == `"json_object"` && value.Get("schema").IsEmpty() {
				changes = append(changes, rawjson.Field{Name: "response_format.schema", Value: `{"type":"object"}`})
			}
		case "reasoning_effort":
			if value == `"none"` && body.Get("chat_template_kwargs").Get("enable_thinking") == "" {
				changes = append(changes, rawjson.Field{Name: "chat_template_kwargs.enable_thinking", Value: "false"})
			}
		case "tool_choice":
			if value.IsObject() {
				tool := namedTool(body.Get("tools"), value.Get("function").Get("name"))
				if tool == "" {
					return nil, apierror.Invalid("tool_choice", `"tool_choice" must name one of the function "tools"`)
				}
				changes = append(changes, rawjson.Field{Name: "tools", Value: "[" + tool + "]"}, rawjson.Field{Name: "tool_choice", Value: `"required"`})
			}
		case "functions", "suffix", "echo", "best_of":
			if !value.IsEmpty() && value != "false" && value != "1" {
				return nil, apierror.Invalid(strings.Clone(field.Name), "llama-server would ignore %q", field.Name).WithRemedy("leave it out, or choose another model")
			}
		}
	}
	return changes, nil
}

// namedTool returns the tool of that name in a list of chat completions, or nothing.
func namedTool(tools, name rawjson.Value) (found rawjson.Value) {
	_ = tools.Each(func(_ int, tool rawjson.Value) error {
		if name != "" && tool.Get("function").Get("name") == name {
			found = tool
		}
		return nil
	})
	return found
}
