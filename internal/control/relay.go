package control

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"paperclip-discoverer/bridge/mcpserver"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

const (
	// redialInterval is how often a relay looks for an agent that has stopped. Only a request of the client's starts one.
	redialInterval = 2 * time.Second
	// lastReplies is how long the running requests get once the client has closed our stdin.
	lastReplies = 5 * time.Second
	// replayID is the id of the requests that are repeated for a new run of the agent. Their replies are not passed on.
	replayID = "discoverer-replay-"
)

// Relay joins an MCP client on stdio to the agent. The client outlives the agent's restarts:
// its handshake and its subscriptions are repeated, and its calls never are.
type Relay struct {
	Client *Client
	// Names are the services to offer, or nil for all.
	Names []string
	// StartAgent starts the agent unless it runs.
	StartAgent func() error
	Out        io.Writer

	// sending is held while link is opened or written to.
	sending sync.Mutex
	link    *relayLink
	// mu guards Out, setup, and each link's pending.
	mu sync.Mutex
	// setup holds the client's handshake and subscriptions, in order.
	setup []setupMessage
}

// relayLink is one connection to the agent.
type relayLink struct {
	stream io.ReadWriteCloser
	// pending has the ids of the requests that wait for a reply. It is nil once the connection has ended.
	pending map[jsonrpc.ID]bool
}

type setupMessage struct {
	*jsonrpc.Request
	line []byte
}

// Run relays until in or ctx ends.
func (r *Relay) Run(ctx context.Context, in io.Reader) error {
	if err := r.connect(ctx, true); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- r.readClient(ctx, in) }()
	select {
	case <-ctx.Done():
		return nil
	case err := <-done:
		for end := time.Now().Add(lastReplies); r.waiting() && time.Now().Before(end) && ctx.Err() == nil; {
			time.Sleep(10 * time.Millisecond)
		}
		if err == nil && r.waiting() {
			return errors.New("stdin ended while a request was running, so it was cancelled: keep stdin open until its reply comes")
		}
		return err
	}
}

func (r *Relay) waiting() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.link.pending) > 0
}

func (r *Relay) readClient(ctx context.Context, in io.Reader) error {
	for lines := bufio.NewReaderSize(in, 64<<10); ; {
		line, err := readLine(lines)
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return err
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			r.send(ctx, line)
		}
		if last {
			return nil
		}
	}
}

// readLine is ReadBytes with a limit. A bufio.Scanner would search a long line from its start after each read.
func readLine(lines *bufio.Reader) ([]byte, error) {
	var parts [][]byte
	for size := 0; size < paperclip.MaxBody; {
		part, err := lines.ReadSlice('\n')
		if !errors.Is(err, bufio.ErrBufferFull) {
			return slices.Concat(append(parts, part)...), err
		}
		parts, size = append(parts, bytes.Clone(part)), size+len(part)
	}
	return nil, fmt.Errorf("a message is larger than %d MiB", paperclip.MaxBody>>20)
}

// send passes on a message of the client's.
func (r *Relay) send(ctx context.Context, line []byte) {
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil || !rawjson.IsObject(line) { // the SDK ignores what follows a message
		r.refuse(jsonrpc.ID{}, jsonrpc.CodeParseError, "each line must be one JSON-RPC message", paperclip.InvalidInput)
		return
	}
	request, _ := message.(*jsonrpc.Request) // nil for a response
	isCall := request != nil && request.IsCall()
	err = r.deliver(ctx, request, line, isCall)
	if err != nil && isCall {
		r.refuse(request.ID, jsonrpc.CodeInternalError, err.Error(), paperclip.UpstreamUnavailable)
	}
	if request != nil {
		r.remember(request, line)
	}
}

// deliver writes a line, on a new link if the present one has ended. An error means that it was not sent.
func (r *Relay) deliver(ctx context.Context, request *jsonrpc.Request, line []byte, mayStart bool) error {
	for range 2 {
		if err := r.connect(ctx, mayStart); err != nil {
			return err
		}
		handled := r.write(request, line)
		if handled {
			return nil
		}
	}
	return errors.New("the agent keeps closing the connection, so the call was not sent")
}

// write sends a line on the present link. It returns false if the link has ended: then nothing was sent, and no reply will come.
func (r *Relay) write(request *jsonrpc.Request, line []byte) (handled bool) {
	r.sending.Lock()
	defer r.sending.Unlock()
	r.mu.Lock()
	link := r.link
	ended, awaited := link.pending == nil, request != nil && request.IsCall() && request.Method != "subscriptions/listen"
	if awaited && !ended {
		link.pending[request.ID] = true
	}
	r.mu.Unlock()
	if ended {
		return false
	}
	var id jsonrpc.ID
	if request != nil {
		id = request.ID
	}
	if _, err := link.stream.Write(mcpserver.Frame(id, line)); err != nil {
		_ = link.stream.Close() // readAgent fails the request
	}
	return true
}

// remember keeps the messages that a new run of the agent needs, and drops those that the client has taken back.
func (r *Relay) remember(request *jsonrpc.Request, line []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch request.Method {
	case "initialize", "notifications/initialized", "subscriptions/listen", "resources/subscribe":
		r.setup = append(r.setup, setupMessage{request, line})
	case "resources/unsubscribe":
		r.setup = slices.DeleteFunc(r.setup, func(m setupMessage) bool {
			return m.Method == "resources/subscribe" && gjson.GetBytes(m.Params, "uri").Str == gjson.GetBytes(request.Params, "uri").Str
		})
	case "notifications/cancelled":
		id, _ := jsonrpc.MakeID(gjson.GetBytes(request.Params, "requestId").Value()) // a bad one matches nothing
		delete(r.link.pending, id)
		r.setup = slices.DeleteFunc(r.setup, func(m setupMessage) bool { return m.Method == "subscriptions/listen" && m.ID == id })
	}
}

// connect opens a link unless one is open, and repeats the setup messages on it.
func (r *Relay) connect(ctx context.Context, mayStart bool) error {
	r.sending.Lock()
	defer r.sending.Unlock()
	r.mu.Lock()
	resumed, open, setup := r.link != nil, r.link != nil && r.link.pending != nil, slices.Clone(r.setup)
	r.mu.Unlock()
	if open {
		return nil
	}
	if mayStart {
		if err := r.StartAgent(); err != nil {
			return err
		}
	}
	stream, err := r.Client.openMCP(ctx, r.Names, resumed)
	if err != nil {
		return err
	}
	link := &relayLink{stream, map[jsonrpc.ID]bool{}}
	r.mu.Lock()
	r.link = link
	r.mu.Unlock()
	go r.readAgent(ctx, link)
	for i, m := range setup {
		id, line := m.ID, m.line
		if m.IsCall() && m.Method != "subscriptions/listen" {
			id, _ = jsonrpc.MakeID(fmt.Sprint(replayID, i)) // a string is always one
			line, _ = sjson.SetBytes(line, "id", id.Raw())  // it was decoded before
		}
		_, _ = stream.Write(mcpserver.Frame(id, line)) // readAgent notices a broken stream
	}
	return nil
}

// readAgent passes on the agent's messages. When the link ends it fails the running requests, and waits for another agent.
func (r *Relay) readAgent(ctx context.Context, link *relayLink) {
	for lines := bufio.NewReaderSize(link.stream, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			break
		}
		rawID := gjson.GetBytes(line, "id")
		if bytes.HasPrefix([]byte(rawID.Str), []byte(replayID)) {
			continue
		}
		id, _ := jsonrpc.MakeID(rawID.Value()) // the agent's are valid
		isResponse := !gjson.GetBytes(line, "method").Exists()
		r.mu.Lock()
		_, _ = r.Out.Write(line) // if the client has left, stdin ends too
		if isResponse {
			delete(link.pending, id)
		}
		r.mu.Unlock()
	}
	_ = link.stream.Close()
	r.mu.Lock()
	pending := link.pending
	link.pending = nil
	r.mu.Unlock()
	for id := range pending {
		r.refuse(id, jsonrpc.CodeInternalError, "the agent stopped before it answered: the call may have run, so it was not sent again", paperclip.UpstreamInterrupted)
	}
	for ctx.Err() == nil {
		time.Sleep(redialInterval)
		if r.connect(ctx, false) == nil {
			return
		}
	}
}

func (r *Relay) refuse(id jsonrpc.ID, code int64, message string, cause paperclip.Code) {
	line, _ := json.Marshal(map[string]any{ // strings and numbers always encode
		"jsonrpc": "2.0", "id": id.Raw(), "error": map[string]any{"code": code, "message": message, "data": map[string]any{"code": cause}},
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = r.Out.Write(append(line, '\n'))
}
