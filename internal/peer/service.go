package peer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/internal/upstream"
	"paperclip-discoverer/paperclip"
)

var errServiceDown = errors.New("it is down on its machine")

// service is one service of a joined machine: a discovery.Link, and its upstream.Transport.
type service struct {
	link *link
	// name is the one that it has there.
	name string
}

// ID stays the same through reconnections, so that the service keeps its models while the link is down.
func (s service) ID() string { return fmt.Sprintf("%p", s.link) }

func (s service) Open() *upstream.Pool { return upstream.Over(s) }

// Close does nothing, since the connection is the link's.
func (service) Close() {}

// Do sends r to the other agent, which delivers it as it does any call that names its service.
func (s service) Do(ctx context.Context, r *upstream.Request) (*http.Response, error) {
	request, err := newRequest(ctx, r.Method, "/s/"+url.PathEscape(s.name)+r.Path, nil)
	if err != nil {
		return nil, &upstream.NotDeliveredError{Err: err}
	}
	if len(r.Body) > 0 {
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(r.Body)), int64(len(r.Body))
	}
	for _, f := range r.Header {
		request.Header.Set(f.Name, f.Value)
	}
	// The certificate is the only credential. A key that the config has under this name is not the other machine's to see.
	request.Header.Del("Authorization")
	conn, err := s.link.connection(ctx)
	if err == nil && r.Method != http.MethodGet {
		err = s.link.liveness.confirm(ctx, conn)
	}
	if err != nil {
		return nil, &upstream.NotDeliveredError{Err: err}
	}
	if err := conn.Reserve(); err != nil {
		return nil, &upstream.NotDeliveredError{Err: errLost}
	}
	reply, err := conn.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode == runtimes.StatusHandedBack && reply.Header.Get(paperclip.ErrorHeader) == string(paperclip.UpstreamUnavailable) {
		_ = reply.Body.Close()
		return nil, &upstream.NotDeliveredError{Err: errServiceDown}
	}
	return reply, nil
}
