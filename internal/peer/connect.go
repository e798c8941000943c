package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"paperclip-discoverer/internal/syserr"
)

const (
	connectTimeout = 5 * time.Second
	// headStart is how long one address is tried alone before the next joins in.
	headStart = 250 * time.Millisecond
	// A connection that is silent for pingAfter gets a ping, and is closed when that has no answer within pingTimeout.
	// Their sum is how long a cut link can go unnoticed.
	pingAfter, pingTimeout = 5 * time.Second, 6 * time.Second
)

// The reasons for having no connection, each followed by the addresses.
var (
	errPortClosed       = errors.New("no agent listens for peers")
	errWrongCertificate = errors.New("another machine, or one that has lost its key, answers")
	errSilent           = errors.New("nothing answers")
)

func onlyHTTP2() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetHTTP2(true)
	return protocols
}

func http2Config() *http.HTTP2Config {
	// There are more streams than the API lets one caller have open, so that its clear refusal comes first.
	return &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout, MaxConcurrentStreams: 1024}
}

// connect returns a connection to the first of the addresses that shows the pinned certificate.
// Whoever else answers learns nothing: in TLS 1.3 a client sends its own certificate only after that check.
// guesses are tried last, and say nothing of why there is no connection.
func connect(ctx context.Context, live *liveness, own *identity, pin Fingerprint, addresses []string, guesses ...string) (*http.ClientConn, string, error) {
	config, err := own.tlsConfig(func(f Fingerprint) error {
		if f != pin {
			return errWrongCertificate
		}
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	// A ClientConn, unlike a Transport's pool, never sends a request again.
	transport := &http.Transport{DialContext: live.dial, TLSClientConfig: config, Protocols: onlyHTTP2(), HTTP2: http2Config(), DisableCompression: true}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	type attempt struct {
		conn    *http.ClientConn
		address string
		err     error
	}
	attempts, all := make(chan attempt), slices.Concat(addresses, guesses)
	for i, address := range all {
		go func() {
			select {
			case <-time.After(time.Duration(i) * headStart):
				conn, err := transport.NewClientConn(ctx, "https", withPort(address))
				attempts <- attempt{conn, address, err}
			case <-ctx.Done():
				attempts <- attempt{nil, address, ctx.Err()}
			}
		}()
	}
	var first attempt
	failed := map[string]error{}
	for range all {
		switch a := <-attempts; {
		case a.err != nil:
			failed[a.address] = a.err
		case first.conn == nil:
			first = a
			cancel()
		default:
			_ = a.conn.Close()
		}
	}
	if first.conn == nil {
		return nil, "", explain(addresses, failed)
	}
	return first.conn, first.address, nil
}

// explain returns the most telling of the addresses' errors. Its text is the same at each attempt that fails alike.
func explain(addresses []string, failed map[string]error) error {
	for _, address := range addresses {
		if syserr.Refused(failed[address]) {
			return fmt.Errorf("%w at %s", errPortClosed, address)
		}
	}
	for _, address := range addresses {
		if errors.Is(failed[address], errWrongCertificate) {
			return fmt.Errorf("%w at %s", errWrongCertificate, address)
		}
	}
	return fmt.Errorf("%w at %s", errSilent, strings.Join(addresses, " or "))
}

func newRequest(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	return http.NewRequestWithContext(ctx, method, "https://peer"+path, body)
}

func send(ctx context.Context, conn *http.ClientConn, method, path string, body io.Reader) (*http.Response, error) {
	request, err := newRequest(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	return conn.RoundTrip(request)
}

// requestStatus sends a request with no body, and returns the status of its reply, or 0 if that fails.
func requestStatus(ctx context.Context, conn *http.ClientConn, method, path string) int {
	reply, err := send(ctx, conn, method, path, nil)
	if err != nil {
		return 0
	}
	if err := reply.Body.Close(); err != nil {
		return 0
	}
	return reply.StatusCode
}
