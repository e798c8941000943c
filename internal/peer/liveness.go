package peer

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"paperclip-discoverer/internal/runtimes"
)

const (
	// A sound link is never silent for overdueAfter, since its pings are answered.
	overdueAfter = pingAfter + 500*time.Millisecond
	// confirmTimeout is how long an overdue link has to answer.
	confirmTimeout = 1500 * time.Millisecond
)

var errFellSilent = errors.New("it has stopped answering")

// liveness knows when the other machine was last heard from.
type liveness struct {
	// heard is in Unix nanoseconds. Unlike the monotonic clock, those go on while this machine sleeps.
	heard atomic.Int64
	// unconfirmed is set while the last check has failed. Being heard does not clear it, since a link can fail one way.
	unconfirmed atomic.Bool
}

// dial opens a connection whose every read is a sign of life.
func (l *liveness) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return heardConn{conn, l}, nil
}

// confirm returns an error if the link is overdue and does not answer now. A call that is written to a cut link
// may have arrived, and so can only fail. One that is held back here can wait, or go elsewhere.
func (l *liveness) confirm(ctx context.Context, conn *http.ClientConn) error {
	if !l.unconfirmed.Load() && time.Since(time.Unix(0, l.heard.Load())) < overdueAfter {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	silent := requestStatus(ctx, conn, http.MethodHead, runtimes.SharedPath) == 0
	l.unconfirmed.Store(silent)
	if silent {
		return errFellSilent
	}
	return nil
}

type heardConn struct {
	net.Conn
	liveness *liveness
}

func (c heardConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.liveness.heard.Store(time.Now().UnixNano())
	}
	return n, err
}
