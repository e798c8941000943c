// Package grpctools turns the methods of a gRPC server into the tools of an MCP server.
// Only cmd/discoverer-grpc may import it: the agent links no gRPC.
package grpctools

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"paperclip-discoverer/internal/version"
)

// Options say where the gRPC server is, and how to learn its methods.
type Options struct {
	// Address is HOST:PORT, https://HOST[:PORT] or unix:PATH.
	Address string
	// DescriptorSet names a file that describes the methods. Without it the server is asked, for at most Wait.
	DescriptorSet string
	Wait          time.Duration
	// Timeout is each call's deadline. Some servers refuse a long poll that has none. Zero means none.
	Timeout time.Duration
	// Headers are "NAME: VALUE".
	Headers []string
	// CA, Cert and Key name PEM files. Any of them turns TLS on.
	CA, Cert, Key string
	// Notes gets a line for each method or service that is left out.
	Notes io.Writer
}

// NewServer returns a server with one tool for each method. It works until ctx ends or closeConn is called.
func NewServer(ctx context.Context, o Options) (_ *mcp.Server, closeConn func(), err error) {
	headers, err := o.metadata()
	if err != nil {
		return nil, nil, err
	}
	conn, err := o.connect()
	if err != nil {
		return nil, nil, err
	}
	closeConn = func() { _ = conn.Close() }
	var offered catalog
	if o.DescriptorSet != "" {
		offered, err = readDescriptorSet(o.DescriptorSet)
	} else {
		offered, err = o.reflect(metadata.NewOutgoingContext(ctx, headers), conn)
	}
	methods := offered.methods(o.Notes)
	if err == nil && len(methods) == 0 {
		err = fmt.Errorf("%s has no method that can be a tool", o.Address)
	}
	if err != nil {
		closeConn()
		return nil, nil, err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "discoverer-grpc", Version: version.Version}, nil)
	server.AddReceivingMiddleware(failChecksWhileDown(o.Address, conn, headers))
	for name, method := range methods {
		c := caller{conn: conn, headers: headers, timeout: o.Timeout, types: withLinkedTypes{offered.types}, method: method}
		server.AddTool(toolOf(name, method), c.handle)
	}
	return server, closeConn, nil
}

// methods returns the methods by their tools' names: Service_Method, with the package before it where two services have one name.
func (c catalog) methods(notes io.Writer) map[string]protoreflect.MethodDescriptor {
	namesakes := map[protoreflect.Name]int{}
	for _, service := range c.services {
		namesakes[service.Name()]++
	}
	methods := map[string]protoreflect.MethodDescriptor{}
	for _, service := range c.services {
		if strings.HasPrefix(string(service.FullName()), "grpc.reflection.") {
			continue
		}
		prefix := string(service.Name())
		if namesakes[service.Name()] > 1 {
			prefix = strings.ReplaceAll(string(service.FullName()), ".", "_")
		}
		for i := range service.Methods().Len() {
			method := service.Methods().Get(i)
			switch name := prefix + "_" + string(method.Name()); {
			case method.IsStreamingClient():
				fmt.Fprintf(notes, "%s is left out, since it takes a stream.\n", method.FullName())
			case method.Input().IsPlaceholder() || method.Output().IsPlaceholder():
				fmt.Fprintf(notes, "%s is left out, since the server does not describe its messages.\n", method.FullName())
			case methods[name] != nil:
				fmt.Fprintf(notes, "%s is left out, since %s has the name %s.\n", method.FullName(), methods[name].FullName(), name)
			default:
				methods[name] = method
			}
		}
	}
	return methods
}

func toolOf(name string, method protoreflect.MethodDescriptor) *mcp.Tool {
	comment := method.ParentFile().SourceLocations().ByDescriptor(method).LeadingComments
	description := strings.TrimSpace(comment + " Calls the gRPC method " + string(method.FullName()) + ".")
	if method.IsStreamingServer() {
		description += ` The result comes when its stream ends, as the list "messages".`
	}
	tool := &mcp.Tool{Name: name, Description: strings.Join(strings.Fields(description), " "), InputSchema: inputSchema(method.Input())}
	if options, _ := method.Options().(*descriptorpb.MethodOptions); options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS {
		tool.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
	}
	return tool
}
