package peer

import (
	"context"
	"errors"
	"net/http"
	"time"

	"paperclip-discoverer/internal/runtimes"
)

// A link that has not answered for quietTime must do so, within confirmTimeout, before a call is written to it.
const quietTime, confirmTimeout = 500 * time.Millisecond, 1500 * time.Millisecond

var errFellSilent = errors.New("it has stopped answering")

// noteAnswer records that the other agent has just answered.
func (l *link) noteAnswer() {
	now := time.Now()
	l.answered.Store(&now)
}

// confirm returns an error unless the other agent answers. A call that is written to a cut link may have arrived,
// and so can only fail. One that is held back here can wait, or go elsewhere.
func (l *link) confirm(ctx context.Context, conn *http.ClientConn) error {
	if last := l.answered.Load(); last != nil && time.Since(*last) < quietTime {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	if requestStatus(ctx, conn, http.MethodHead, runtimes.SharedPath) == 0 {
		return errFellSilent
	}
	l.noteAnswer()
	return nil
}
