package mcpclient

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"paperclip-discoverer/paperclip"
)

// ErrTooLarge means that the server ran a call, and its reply passed the limit.
var ErrTooLarge = fmt.Errorf("its reply is larger than %d MiB", paperclip.MaxBody>>20)

// The SDK takes any error with closingCode for the end of the connection, and drops its text. Servers use that code too.
// So the SDK is shown maskedClosingCode in its place.
const (
	closingCode       = -32004
	maskedClosingCode = closingCode << 32
)

// maskClosingCode returns what the SDK is to see of a server's message.
func maskClosingCode(message []byte) []byte {
	if bytes.Contains(message, []byte("-32004")) && gjson.GetBytes(message, "error.code").Int() == closingCode {
		message, _ = sjson.SetBytes(message, "error.code", int64(maskedClosingCode)) // the path exists
	}
	return message
}

// RefusalError means that the server answered, but not as an MCP server that takes our requests.
type RefusalError struct {
	// Status is its HTTP status, or 0.
	Status int
	// Reason completes a sentence whose subject is the server. It holds no secret.
	Reason string
}

func (e *RefusalError) Error() string { return "it " + e.Reason }

// transportError marks a failure of the connection, so that it can be told from the SDK's own errors around it.
type transportError struct{ cause error }

func (e *transportError) Error() string { return e.cause.Error() }

// serverError returns the JSON-RPC error with which the server answered, or nil.
// The SDK reports a failure of the connection as a JSON-RPC error too, with a code that a server may also use.
func serverError(err error) *jsonrpc.Error {
	if connectionFailed(err) {
		return nil
	}
	e, _ := errors.AsType[*jsonrpc.Error](err)
	return e
}

func connectionFailed(err error) bool {
	_, failed := errors.AsType[*transportError](err)
	return failed || errors.Is(err, mcp.ErrConnectionClosed)
}
