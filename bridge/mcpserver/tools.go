package mcpserver

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/mcpclient"
	"paperclip-discoverer/internal/router"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

const (
	maxToolName = 64
	separator   = "__"
)

// tool is an action under its name in MCP.
type tool struct {
	// service is empty for a prompt action that the default model answers.
	service, action string
	// onServer is set for a tool of an MCP server.
	onServer   bool
	definition mcp.Tool
}

// toolName returns the name of an action among those of all services, or of a prompt action when service is empty.
// It depends on nothing else, so it is stable. A name that had to be changed to fit ends in a hash, so that no two are equal.
func toolName(service, action string) string {
	whole, ambiguous := action, strings.Contains(action, separator)
	if service != "" {
		whole, ambiguous = service+separator+action, strings.Contains(service+"_", separator)
	}
	name := llm.PlainName(whole)
	if name == whole && len(name) <= maxToolName && !ambiguous {
		return name
	}
	sum := sha256.Sum256([]byte(service + "/" + action))
	suffix := "_" + hex.EncodeToString(sum[:4])
	return name[:min(len(name), maxToolName-len(suffix))] + suffix
}

func (a *audience) hasTool(name string) bool {
	a.sync()
	a.mu.Lock()
	defer a.mu.Unlock()
	_, ok := a.tools[name]
	return ok
}

// sync gives the SDK's server the tools of the latest snapshot, and returns its router. The SDK tells the clients of any change.
func (a *audience) sync() *router.Router {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := a.hub.Dispatcher.Router()
	if r == a.router {
		return r
	}
	tools := a.toolsOf(r)
	var gone []string
	for name := range a.tools {
		if _, ok := tools[name]; !ok {
			gone = append(gone, name)
			delete(a.listed, name)
		}
	}
	a.server.RemoveTools(gone...)
	for name, t := range tools {
		if !reflect.DeepEqual(a.tools[name], t) {
			a.register(name, t)
		}
	}
	a.router, a.tools = r, tools
	return r
}

func (a *audience) toolsOf(r *router.Router) map[string]tool {
	tools := map[string]tool{}
	for _, s := range r.Services {
		if !a.includes(s) {
			continue
		}
		for _, action := range s.Actions {
			name := toolName(s.Name, action.Name)
			if a.pinned() && s.Runtime.SpeaksMCP {
				name = action.Name
			} else if a.pinned() {
				name = toolName("", action.Name)
			}
			tools[name] = tool{s.Name, action.Name, s.Runtime.SpeaksMCP, definitionOf(s, action)}
		}
	}
	for _, action := range r.ActionNames() {
		if route, err := r.Action(action, ""); err == nil && route.Prompt && a.names == nil {
			schema, _ := json.Marshal(a.hub.Dispatcher.PromptSchema(action)) // it holds only strings and numbers
			tools[toolName("", action)] = tool{action: action, definition: mcp.Tool{
				Description: "The prompt action " + action + ", which a model on the user's machine answers.", InputSchema: json.RawMessage(schema),
			}}
		}
	}
	return tools
}

func definitionOf(s *registry.Service, action paperclip.Action) mcp.Tool {
	if s.Offer != nil {
		if own := s.Offer.Tool(action.Name); own != nil {
			return *own
		}
	}
	definition := mcp.Tool{Title: action.Name, Description: action.Description, InputSchema: action.Schema}
	if action.ReadOnly {
		definition.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
	}
	return definition
}

// register gives the SDK's server a tool. The SDK reads a tool's schema anew at each call, only for the arguments
// that are repeated in headers. So a tool with none of those gets an empty schema there, and listTools puts its own back.
func (a *audience) register(name string, t tool) {
	definition := t.definition
	definition.Name, definition.InputSchema = name, objectSchema(definition.InputSchema)
	handle := func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return a.callTool(ctx, request, t)
	}
	registered := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}
	defer func() {
		// The SDK panics at a schema that MCP forbids. The tool is still offered, and its service checks the arguments.
		if recover() != nil {
			definition.InputSchema, definition.OutputSchema = objectSchema(nil), nil
			a.server.AddTool(registered, handle)
		}
	}()
	a.listed[name] = &definition
	if mcpclient.HasHeaderArguments(&definition) {
		a.server.AddTool(&definition, handle)
	} else {
		a.server.AddTool(registered, handle)
	}
}

// listTools answers tools/list: the SDK's list, with each tool as clients see it.
func (a *audience) listTools(list func() (mcp.Result, error)) (mcp.Result, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	result, err := list()
	if err != nil {
		return nil, err
	}
	tools := result.(*mcp.ListToolsResult).Tools
	for i, registered := range tools {
		tools[i] = a.listed[registered.Name]
	}
	return result, nil
}

// objectSchema returns a schema with the type that MCP requires, which many leave out.
func objectSchema(schema any) json.RawMessage {
	text, _ := json.Marshal(schema) // what does not encode is no object
	if typed, err := sjson.SetBytes(text, "type", "object"); err == nil && gjson.ParseBytes(text).IsObject() {
		return typed
	}
	return json.RawMessage(`{"type":"object","properties":{},"additionalProperties":true}`)
}

// announceTools tells the clients that the tools have changed. The SDK does that only after a change of its own list.
func (a *audience) announceTools() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, t := range a.tools {
		a.register(name, t)
		return
	}
}
