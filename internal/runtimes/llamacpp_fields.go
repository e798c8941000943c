package runtimes

import (
	"strings"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/rawjson"
)

// llamaCppQuirks are what llama-server takes and ignores, of all that translation would send.
var llamaCppQuirks = dialect.Quirks{"json_object", "suffix"}

// mendForLlamaCpp puts what llama-server would ignore in a form that it honours, or refuses it.
func mendForLlamaCpp(body rawjson.Object) (changes rawjson.Object, err error) {
	for _, field := range body {
		ignored := false
		switch value := field.Value; field.Name {
		case "response_format":
			// With a schema, llama-server lets the model call no tool.
			mayCallTools := !body.Get("tools").IsEmpty() && openai.ToolMode(body.Get("tool_choice")) != `"none"`
			if value.Get("type") == `"json_object"` && value.Get("schema").IsEmpty() && !mayCallTools {
				changes = append(changes, rawjson.Field{Name: "response_format.schema", Value: `{"type":"object"}`})
			}
		case "reasoning_effort":
			if value == `"none"` && body.Get("chat_template_kwargs").Get("enable_thinking") == "" {
				changes = append(changes, rawjson.Field{Name: "chat_template_kwargs.enable_thinking", Value: "false"})
			}
		case "tool_choice":
			if value.IsObject() && !value.IsEmpty() {
				if changes, err = appendToolChoice(changes, value, body.Get("tools")); err != nil {
					return nil, err
				}
			}
		case "best_of":
			candidates, _ := value.Int()
			choices, _ := body.Get("n").Int()
			ignored = candidates > max(choices, 1)
		case "functions":
			ignored = !value.IsEmpty() && body.Get("function_call") != `"none"`
		case "suffix", "echo":
			ignored = !value.IsEmpty() && value != "false" && value != "0"
		}
		if ignored {
			return nil, apierror.Invalid(strings.Clone(field.Name), "llama-server would ignore %q", field.Name).WithRemedy("leave it out, or choose another model")
		}
	}
	return changes, nil
}

// appendToolChoice takes a choice that is an object, which llama-server reads as "auto". It becomes a word, and the tools that it allows.
func appendToolChoice(changes rawjson.Object, choice, tools rawjson.Value) (rawjson.Object, error) {
	if mode := openai.ToolMode(choice); mode.IsString() {
		return append(changes, rawjson.Field{Name: "tool_choice", Value: mode}), nil
	}
	mode, named := rawjson.Value(`"required"`), "["+choice+"]"
	if allowed := choice.Get("allowed_tools"); allowed.IsObject() {
		named = allowed.Get("tools")
		if allowed.Get("mode") != mode {
			mode = `"auto"`
		}
	}
	names := map[string]bool{}
	_ = named.Each(func(_ int, tool rawjson.Value) error {
		names[openai.ToolName(tool).String()] = true
		return nil
	})
	delete(names, "")
	kept := new(rawjson.Writer).Raw("[")
	_ = tools.Each(func(_ int, tool rawjson.Value) error {
		if names[openai.ToolName(tool).String()] {
			kept.Comma().JSON(tool)
		}
		return nil
	})
	kept.Raw("]")
	if kept.Value().IsEmpty() {
		return nil, apierror.Invalid("tool_choice", `"tool_choice" must name one of the function "tools"`)
	}
	return append(changes, rawjson.Field{Name: "tools", Value: kept.Value()}, rawjson.Field{Name: "tool_choice", Value: mode}), nil
}
