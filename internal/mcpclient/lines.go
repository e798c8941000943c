package mcpclient

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"paperclip-discoverer/internal/lazyregexp"
	"paperclip-discoverer/internal/redact"
	"paperclip-discoverer/paperclip"
)

// edge is how much is kept of each end of a line that is too long. A response's id is at one of them.
const edge = 128

var edgeID = lazyregexp.New(`^\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?"id":\s*(\d+)|"id":\s*(\d+)\s*(?:,\s*"jsonrpc":\s*"2\.0"\s*)?\}\s*$`)

// lineReader splits a child's stdout into messages and log lines. Many servers print both there.
type lineReader struct {
	log     io.Writer
	deliver func(jsonrpc.Message)
	// secrets are taken out of every message.
	secrets *redact.Secrets
	// answered is the id of our last response to the child, which it may repeat in a log line.
	answered atomic.Pointer[jsonrpc.ID]

	line []byte
	// tooLong is set once line has only the two ends of the present one.
	tooLong bool
}

func (r *lineReader) read(output []byte) {
	for len(output) > 0 {
		part, rest, ended := bytes.Cut(output, []byte("\n"))
		if len(part) > cap(r.line)-len(r.line) {
			r.line = slices.Grow(r.line, max(len(part), min(len(r.line), paperclip.MaxBody-len(r.line)))) // append alone would copy a long line five times
		}
		r.line, output = append(r.line, part...), rest
		r.tooLong = r.tooLong || len(r.line) > paperclip.MaxBody
		if r.tooLong && len(r.line) > 2*edge {
			r.line = append(r.line[:edge:edge], r.line[len(r.line)-edge:]...)
		}
		if ended {
			r.endLine()
		}
	}
}

func (r *lineReader) endLine() {
	line, tooLong := r.line, r.tooLong
	r.line, r.tooLong = nil, false
	if tooLong {
		fmt.Fprintf(r.log, "discoverer: dropped a line of more than %d MiB\n", paperclip.MaxBody>>20)
		r.failCall(line, ErrTooLarge)
		return
	}
	line = r.secrets.Bytes(line)
	start := bytes.IndexByte(line, '{')
	message, err := decode(line[max(start, 0):])
	switch {
	case err == nil && len(bytes.Trim(line[:max(start, 0)], " \t\r\ufeff")) == 0:
		r.deliver(message)
	case err == nil && r.isNewResult(message): // a log line with no end of its own stands before it
		_, _ = fmt.Fprintf(r.log, "%s\n", line[:start])
		r.deliver(message)
	case len(line) > 0:
		_, _ = fmt.Fprintf(r.log, "%s\n", line)
		if start == 0 && bytes.Contains(line, []byte(`"jsonrpc"`)) {
			r.failCall(line, &RefusalError{Reason: "sent a reply that is not valid JSON-RPC"})
		}
	}
}

// decode decodes a message. The bulk of a large result is in its response's Extra.
func decode(text []byte) (jsonrpc.Message, error) {
	text, large := splitResult(text)
	message, err := jsonrpc.DecodeMessage(maskClosingCode(text))
	if response, ok := message.(*jsonrpc.Response); ok && large != nil {
		response.Extra = large
	}
	return message, err
}

func (r *lineReader) isNewResult(message jsonrpc.Message) bool {
	response, ok := message.(*jsonrpc.Response)
	ours := r.answered.Load()
	return ok && (ours == nil || *ours != response.ID)
}

// failCall ends the call that an unreadable line answers, if its id can be found.
func (r *lineReader) failCall(line []byte, err error) {
	if found := edgeID().FindSubmatch(line); found != nil {
		number, _ := strconv.ParseFloat(string(found[1])+string(found[2]), 64) // they are digits
		id, _ := jsonrpc.MakeID(number)
		r.deliver(&jsonrpc.Response{ID: id, Error: err})
	}
}
