package tunnel

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"go.uber.org/goleak"

	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/paperclip"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var localPage = auth.Principal{Origin: "http://localhost:5173", Trust: auth.Local}

// client speaks frames by hand, over a real socket.
type client struct {
	testing.TB
	ctx    context.Context
	socket *websocket.Conn
	port   uint16
	rest   []byte
}

func serving(handle func(http.ResponseWriter, *http.Request, auth.Principal)) *Server {
	return &Server{Secret: "secret", Version: "1.2.3", Handle: handle, Stall: time.Minute, Recheck: func(auth.Principal) error { return nil }}
}

func connect(t testing.TB, s *Server, caller auth.Principal) *client {
	served := make(chan struct{})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(served)
		s.Serve(w, r, caller)
	}))
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	socket, _, err := websocket.Dial(ctx, web.URL, nil) //nolint:bodyclose // the library owns the body
	if err != nil {
		t.Fatal(err)
	}
	socket.SetReadLimit(maxMessage)
	t.Cleanup(func() {
		_ = socket.CloseNow()
		<-served
		web.Close()
		cancel()
	})
	return &client{TB: t, ctx: ctx, socket: socket, port: web.Listener.Addr().(*net.TCPAddr).AddrPort().Port()}
}

func (c *client) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *client) write(message []byte) {
	c.Helper()
	c.must(c.socket.Write(c.ctx, websocket.MessageBinary, message))
}

func (c *client) send(k kind, id uint32, payload []byte) { c.write(appendFrame(nil, k, id, payload)) }

func (c *client) open(id uint32, o openPayload) { c.send(kindOpen, id, toJSON(o)) }

func (c *client) next() frame {
	c.Helper()
	var err error
	if len(c.rest) == 0 {
		_, c.rest, err = c.socket.Read(c.ctx)
		c.must(err)
	}
	var f frame
	f, c.rest, err = cutFrame(c.rest)
	c.must(err)
	return f
}

type outcome struct {
	head
	body    []byte
	failure paperclip.Error
}

// finish sends body and reads the reply, both under flow control. No other exchange may speak meanwhile.
func (c *client) finish(id uint32, body []byte) (o outcome) {
	c.Helper()
	for credit := initialWindow; ; {
		for len(body) > 0 && credit > 0 {
			n := min(len(body), credit, maxPayload)
			c.send(kindData, id, body[:n])
			body, credit = body[n:], credit-n
			if len(body) == 0 {
				c.send(kindEnd, id, nil)
			}
		}
		switch f := c.next(); {
		case f.id != id:
			c.Fatalf("got frame %d of exchange %d while reading exchange %d", f.kind, f.id, id)
		case f.kind == kindHead:
			c.must(json.Unmarshal(f.payload, &o.head))
		case f.kind == kindData:
			o.body = append(o.body, f.payload...)
			c.write(appendCredit(nil, id, len(f.payload)))
		case f.kind == kindCredit:
			credit += int(binary.BigEndian.Uint32(f.payload))
		case f.kind == kindCancel:
			c.must(json.Unmarshal(f.payload, &o.failure))
			return o
		default:
			return o
		}
	}
}

func (c *client) get(id uint32, path string) outcome {
	c.open(id, openPayload{Method: "GET", Path: path})
	return c.finish(id, nil)
}

// pair answers the challenge with what answer makes of it.
func (c *client) pair(answer func(challenge pairingMessage) string) bool {
	var challenge, verdict pairingMessage
	c.must(wsjson.Write(c.ctx, c.socket, pairingMessage{Version: "0.9.0", Nonce: "ours"}))
	c.must(wsjson.Read(c.ctx, c.socket, &challenge))
	c.must(wsjson.Write(c.ctx, c.socket, pairingMessage{Proof: answer(challenge)}))
	c.must(wsjson.Read(c.ctx, c.socket, &verdict))
	return verdict.Paired
}
