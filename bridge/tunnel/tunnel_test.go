package tunnel

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"paperclip-discoverer/internal/auth"
	"paperclip-discoverer/paperclip"
)

func echo(w http.ResponseWriter, r *http.Request, _ auth.Principal) {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		w.Header().Set("X-Seen", fmt.Sprint(r.Method, " ", r.URL, " ", r.ContentLength, " ", r.Header.Get("X-Name")))
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(body)
	}
}

func whoCalls(w http.ResponseWriter, r *http.Request, caller auth.Principal) {
	fmt.Fprint(w, caller, r.Header.Get("Origin"))
}

func TestBodiesOfAnySizeCrossWhole(t *testing.T) {
	c := connect(t, serving(echo), localPage)
	for _, size := range []int{0, 1, initialWindow, initialWindow + 1, 5 << 20} {
		for _, length := range []int64{int64(size), -1} {
			if size == 0 && length < 0 {
				continue
			}
			body := make([]byte, size)
			_, _ = rand.Read(body)
			name := headerText("世界")
			c.open(1, openPayload{Method: "POST", Path: "/a%20b?c=d", Length: length, Headers: [][2]string{{"x-name", name}}})
			got := c.finish(1, body)
			seen := [2]string{"X-Seen", fmt.Sprint("POST /a%20b?c=d ", length, " ", name)}
			if got.Status != http.StatusCreated || !bytes.Equal(got.body, body) || !slices.Contains(got.Headers, seen) {
				t.Errorf("%d bytes, length %d: got %v, %d bytes, %v", size, length, got.head, len(got.body), got.failure)
			}
		}
	}
}

func TestSlowReaderHoldsUpOnlyItself(t *testing.T) {
	left := make(chan int)
	c := connect(t, serving(func(w http.ResponseWriter, r *http.Request, _ auth.Principal) {
		if r.URL.Path == "/large" {
			n, _ := w.Write(make([]byte, 10<<20))
			<-r.Context().Done()
			left <- n
		}
	}), localPage)
	c.open(1, openPayload{Method: "GET", Path: "/large"})
	for received := 0; received < initialWindow; {
		if f := c.next(); f.kind == kindData {
			received += len(f.payload)
		}
	}
	if got := c.get(2, "/small"); got.Status != http.StatusOK {
		t.Errorf("the other exchange got %+v", got)
	}
	c.send(kindCancel, 1, nil)
	if n := <-left; n != initialWindow {
		t.Errorf("the handler wrote %d bytes on a credit of %d", n, initialWindow)
	}
}

func TestFlushSendsAndClosingCancels(t *testing.T) {
	left := make(chan struct{})
	c := connect(t, serving(func(w http.ResponseWriter, r *http.Request, _ auth.Principal) {
		fmt.Fprint(w, "first")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(left)
	}), localPage)
	c.open(1, openPayload{Method: "GET", Path: "/"})
	if h, data := c.next(), c.next(); h.kind != kindHead || string(data.payload) != "first" {
		t.Errorf("got %v and %v", h, data)
	}
	c.must(c.socket.CloseNow())
	<-left
}

func TestHandlerMayAnswerBeforeReading(t *testing.T) {
	c := connect(t, serving(func(w http.ResponseWriter, _ *http.Request, _ auth.Principal) {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	}), localPage)
	c.open(1, openPayload{Method: "POST", Path: "/", Length: 40 << 20})
	if got := c.finish(1, make([]byte, 40<<20)); got.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("got %+v", got)
	}
}

func TestDeadlinesEndStalledExchanges(t *testing.T) {
	c := connect(t, serving(func(w http.ResponseWriter, r *http.Request, _ auth.Principal) {
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now())
		_, readErr := io.ReadAll(r.Body)
		_, writeErr := w.Write(make([]byte, 2*initialWindow))
		if !errors.Is(readErr, os.ErrDeadlineExceeded) || !errors.Is(writeErr, os.ErrDeadlineExceeded) {
			t.Errorf("read: %v; write: %v", readErr, writeErr)
		}
	}), localPage)
	c.open(1, openPayload{Method: "POST", Path: "/", Length: 1})
	if got := []kind{c.next().kind, c.next().kind, c.next().kind}; !slices.Equal(got, []kind{kindHead, kindData, kindCancel}) {
		t.Errorf("a cut reply came as frames %v", got)
	}
}

func TestClientThatStopsReadingItsSocketIsDropped(t *testing.T) {
	const exchanges = 1000 // whose first windows fill any socket's buffers
	var opened, ended sync.WaitGroup
	opened.Add(exchanges)
	ended.Add(exchanges)
	s := serving(func(w http.ResponseWriter, _ *http.Request, _ auth.Principal) {
		defer ended.Done()
		opened.Done()
		opened.Wait()
		_, _ = w.Write(make([]byte, initialWindow))
		_ = http.NewResponseController(w).Flush()
	})
	s.Stall = 50 * time.Millisecond
	c := connect(t, s, localPage)
	for id := range uint32(exchanges) {
		c.open(id, openPayload{Method: "GET", Path: "/"})
	}
	ended.Wait()
}

func TestBadExchangeFailsAlone(t *testing.T) {
	c := connect(t, serving(func(_ http.ResponseWriter, r *http.Request, _ auth.Principal) {
		switch r.URL.Path {
		case "/abort":
			panic(http.ErrAbortHandler)
		case "/hold":
			<-r.Context().Done()
		}
	}), localPage)
	opened := func(o openPayload) []byte { return appendFrame(nil, kindOpen, 1, toJSON(o)) }
	hold := func(length int64) []byte { return opened(openPayload{Method: "POST", Path: "/hold", Length: length}) }
	for name, test := range map[string]struct {
		message []byte
		want    paperclip.Code
	}{
		"not JSON":      {appendFrame(nil, kindOpen, 1, []byte("{")), paperclip.InvalidInput},
		"a whole URL":   {opened(openPayload{Method: "GET", Path: "http://localhost/"}), paperclip.InvalidInput},
		"split header":  {opened(openPayload{Method: "GET", Path: "/", Headers: [][2]string{{"a", "b\r\nc: d"}}}), paperclip.InvalidInput},
		"stated origin": {opened(openPayload{Method: "GET", Path: "/", Origin: new("")}), paperclip.Forbidden},
		"stated grant":  {opened(openPayload{Method: "GET", Path: "/", Keyed: []string{"claude"}}), paperclip.Forbidden},
		"short body":    {appendFrame(hold(2), kindEnd, 1, nil), paperclip.InvalidInput},
		"long body":     {appendFrame(hold(2), kindData, 1, []byte("abc")), paperclip.InvalidInput},
		"no credit":     {appendFrame(appendFrame(hold(-1), kindData, 1, make([]byte, initialWindow)), kindData, 1, []byte("a")), paperclip.InvalidInput},
		"handler fails": {opened(openPayload{Method: "GET", Path: "/abort"}), paperclip.UpstreamInterrupted},
	} {
		c.write(test.message)
		if got := c.finish(1, nil); got.failure.Code != test.want {
			t.Errorf("%s: got %+v, want %s", name, got, test.want)
		}
	}
	if got := c.get(1, "/"); got.Status != http.StatusOK {
		t.Errorf("afterwards: %+v", got)
	}
}

func TestExchangesPastTheLimitAreRefused(t *testing.T) {
	c := connect(t, serving(func(_ http.ResponseWriter, r *http.Request, _ auth.Principal) { <-r.Context().Done() }), localPage)
	for id := range uint32(maxExchanges) {
		c.open(id, openPayload{Method: "GET", Path: "/"})
	}
	if got := c.get(maxExchanges, "/"); got.failure.Code != paperclip.Busy {
		t.Errorf("got %+v", got)
	}
}

func TestBrokenFrameClosesWithTheReason(t *testing.T) {
	c := connect(t, serving(echo), localPage)
	c.write([]byte{1, 2, 3})
	if _, _, err := c.socket.Read(c.ctx); websocket.CloseStatus(err) != websocket.StatusProtocolError {
		t.Errorf("got %v", err)
	}
}

func TestExchangesTakeTheConnectionsOrigin(t *testing.T) {
	c := connect(t, serving(whoCalls), localPage)
	c.open(1, openPayload{Method: "GET", Path: "/", Headers: [][2]string{{"origin", "https://other.example"}}})
	if got, want := string(c.finish(1, nil).body), fmt.Sprint(localPage, localPage.Origin); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSiteTakenOutOfTheConfigIsCutOff(t *testing.T) {
	var removed atomic.Bool
	s := serving(func(w http.ResponseWriter, _ *http.Request, _ auth.Principal) {
		removed.Store(true)
		fmt.Fprint(w, "news")
		w.(http.Flusher).Flush()
	})
	s.Recheck = func(auth.Principal) error {
		if removed.Load() {
			return errors.New("no longer")
		}
		return nil
	}
	c := connect(t, s, auth.Principal{Origin: "https://app.example", Trust: auth.Site})
	for _, which := range []string{"open", "new"} {
		if got := c.get(1, "/"); got.failure.Code != paperclip.Forbidden || got.body != nil {
			t.Errorf("the %s exchange got %+v", which, got)
		}
	}
}

func TestPairedConnectionStatesOriginsAndGrants(t *testing.T) {
	s := serving(whoCalls)
	c := connect(t, s, auth.Principal{Origin: "chrome-extension://abc"})
	if !c.pair(func(challenge pairingMessage) string {
		if challenge.Proof != proof("secret", "agent", c.port, "ours", challenge.Nonce) || challenge.Version != "1.2.3" {
			t.Errorf("the agent did not prove itself: %+v", challenge)
		}
		return proof("secret", "extension", c.port, "ours", challenge.Nonce)
	}) {
		t.Fatal("not paired")
	}
	site, err := auth.FromExtension("https://app.example", []string{"claude"})
	c.must(err)
	c.open(1, openPayload{Method: "GET", Path: "/", Origin: &site.Origin, Keyed: site.Grants})
	if got, want := string(c.finish(1, nil).body), fmt.Sprint(site, site.Origin); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, origin := range []*string{nil, new("null")} {
		c.open(1, openPayload{Method: "GET", Path: "/", Origin: origin})
		if got := c.finish(1, nil); got.failure.Code != paperclip.Forbidden {
			t.Errorf("with no web origin: %+v", got)
		}
	}
	if got, want := s.Pairing(), (Pairing{Connected: 1, Version: "0.9.0"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestPairingNeedsTheSecret(t *testing.T) {
	for name, answer := range map[string]func(port uint16, challenge pairingMessage) string{
		"another secret": func(port uint16, g pairingMessage) string { return proof("old", "extension", port, "ours", g.Nonce) },
		"another port": func(port uint16, g pairingMessage) string {
			return proof("secret", "extension", port+1, "ours", g.Nonce)
		},
		"the agent's": func(_ uint16, g pairingMessage) string { return g.Proof },
	} {
		s := serving(whoCalls)
		c := connect(t, s, auth.Principal{Origin: "chrome-extension://abc"})
		paired := c.pair(func(challenge pairingMessage) string { return answer(c.port, challenge) })
		if _, _, err := c.socket.Read(c.ctx); paired || err == nil || s.Pairing() != (Pairing{Refused: true}) {
			t.Errorf("%s: paired %v, then %v, state %+v", name, paired, err, s.Pairing())
		}
	}
}

// FuzzFrames sends any message to a live tunnel. It must answer a later exchange, or close as the format says.
func FuzzFrames(f *testing.F) {
	post := appendFrame(nil, kindOpen, 1, toJSON(openPayload{Method: "POST", Path: "/a?b", Length: 2, Headers: [][2]string{{"a", "é"}}}))
	f.Add(appendFrame(appendFrame(slices.Clone(post), kindData, 1, []byte("hi")), kindEnd, 1, nil))
	f.Add(appendFrame(appendCredit(slices.Clone(post), 1, 1<<30), kindCancel, 1, nil))
	f.Add(append(slices.Clone(post), post...))
	f.Add(post[:20])
	f.Fuzz(func(t *testing.T, message []byte) {
		var again []byte
		ids, rest := map[uint32]bool{}, message
		for {
			fr, after, err := cutFrame(rest)
			if err != nil {
				break
			}
			again, rest, ids[fr.id] = appendFrame(again, fr.kind, fr.id, fr.payload), after, true
		}
		if !bytes.Equal(append(again, rest...), message) {
			t.Fatal("the frames do not encode back to the message")
		}
		var free uint32
		for ids[free] {
			free++
		}
		c := connect(t, serving(echo), localPage)
		c.write(appendFrame(again, kindOpen, free, toJSON(openPayload{Method: "GET", Path: "/"})))
		c.write(rest)
		for {
			_, reply, err := c.socket.Read(c.ctx)
			if websocket.CloseStatus(err) == websocket.StatusProtocolError {
				return
			}
			c.must(err)
			if fr, _, _ := cutFrame(reply); fr.id == free && len(rest) == 0 {
				return
			}
		}
	})
}
