package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"paperclip-discoverer/internal/bufpool"
	"paperclip-discoverer/internal/dialect/sse"
	"paperclip-discoverer/internal/dispatch"
	"paperclip-discoverer/paperclip"
)

// The headers of the HTTP API, beside the protocol's own.
const (
	WaitHeader    = "X-Paperclip-Wait"
	ServiceHeader = "X-Paperclip-Service"
	ModelHeader   = "X-Paperclip-Model"
	retryHeader   = "X-Should-Retry"
)

const (
	// A reader that takes nothing for writeTimeout is dropped, so that it cannot hold memory for ever.
	writeTimeout = time.Minute
	// A write of up to smallWrite fits a socket's buffer. A larger one goes out in pieces of writePiece, each with its own deadline.
	smallWrite, writePiece = 16 << 10, 64 << 10
)

// exchange is one HTTP request and its reply.
type exchange struct {
	dispatch.Call
	bridge *Bridge
	w      http.ResponseWriter
	r      *http.Request
	route  *route
	// wildcard is what the * of the route's path matched.
	wildcard string
	// chatModel is the MODEL of a path under /m/MODEL.
	chatModel string

	// id is the envelope's id, as JSON text, and action its action.
	id, action string
	// serviceError is a service's own error reply, when that already has the shape of the route's errors.
	serviceError []byte
	// status is 0 until the reply's head is written. code is empty unless the call failed.
	status int
	code   paperclip.Code
}

func (x *exchange) ctx() context.Context { return x.r.Context() }

// writeHead writes the reply's head, with the headers that name who answered.
func (x *exchange) writeHead(status int, contentType string) {
	x.status = status
	h := x.w.Header()
	h["Content-Type"] = []string{contentType}
	if x.r.Method == http.MethodPost {
		h["Date"] = nil // only caches need it, and formatting it costs as much as the gate
	} else {
		h["X-Content-Type-Options"] = []string{"nosniff"} // only a GET can be loaded as a script by another site
	}
	if x.Service != "" {
		h[ServiceHeader] = []string{headerText(x.Service)}
	}
	if x.Model != "" {
		h[ModelHeader] = []string{headerText(x.Model)}
	}
	if len(x.Dropped) > 0 {
		h[paperclip.DroppedHeader] = []string{headerText(strings.Join(x.Dropped, ", "))}
	}
	// The official SDKs take 409 for a lock that will be released, and ours is a choice that the user must make.
	if x.Delivered && status >= http.StatusBadRequest || status == http.StatusConflict {
		h[retryHeader] = []string{"false"}
	}
	x.w.WriteHeader(status)
}

// send writes a whole JSON reply.
func (x *exchange) send(status int, body []byte) {
	x.w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	x.writeHead(status, "application/json")
	_ = x.write(body) // it fails only when the caller has left
}

// sendJSON answers 200 with a value.
func (x *exchange) sendJSON(value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		x.send(http.StatusOK, body)
	}
	return err
}

// beginStream writes the head of a reply that comes in parts. It goes out with the first push.
func (x *exchange) beginStream(contentType string) {
	x.w.Header().Set("Cache-Control", "no-store")
	x.writeHead(http.StatusOK, contentType)
}

// push gets part of a stream to the caller at once.
func (x *exchange) push(part []byte) error {
	control := http.NewResponseController(x.w)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	if err := x.writePieces(control, part); err != nil {
		return err
	}
	return control.Flush()
}

// write sends a whole body. The caller must keep no reference to it, so that a slow reader need not hold its memory.
func (x *exchange) write(body []byte) error {
	if len(body) <= smallWrite {
		_, err := x.w.Write(body)
		return err
	}
	return x.writeSpool(x.bridge.Dispatcher.Spool(&x.Call, body, x.bridge.SpoolDir))
}

// pushEvents is push for a model's stream. The caller must keep no reference to a large part, as with write.
func (x *exchange) pushEvents(part []byte) error {
	if len(part) <= sse.LargeEvent {
		return x.push(part)
	}
	last := []byte{part[len(part)-1]} // push sets the deadline for the flush
	if err := x.writeSpool(x.bridge.Dispatcher.SpoolPart(&x.Call, part[:len(part)-1], x.bridge.SpoolDir)); err != nil {
		return err
	}
	return x.push(last)
}

// writeSpool sends all of a spool, and closes it.
func (x *exchange) writeSpool(spool io.ReadCloser) error {
	control := http.NewResponseController(x.w)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	piece := bufpool.Get()
	defer bufpool.Put(piece)
	defer spool.Close()
	for {
		n, err := spool.Read(piece[:])
		if errors.Is(err, io.EOF) {
			return nil
		}
		writeErr := x.writePieces(control, piece[:n])
		if err = cmp.Or(err, writeErr); err != nil {
			return err
		}
	}
}

// writePieces renews the write deadline for each piece, and leaves the last one set.
func (x *exchange) writePieces(control *http.ResponseController, part []byte) error {
	for piece := range slices.Chunk(part, writePiece) {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := x.w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// headerText percent-encodes what a header cannot carry: browsers read its bytes as Latin-1.
func headerText(text string) string {
	needsEscape := func(r rune) bool { return r < ' ' || r > '~' || r == '%' }
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var b strings.Builder
	for _, char := range []byte(text) {
		if needsEscape(rune(char)) {
			fmt.Fprintf(&b, "%%%02X", char)
		} else {
			b.WriteByte(char)
		}
	}
	return b.String()
}
