// Package graceful closes an HTTP server without cutting its last replies.
package graceful

import (
	"context"
	"net/http"
	"time"
)

// Close gives the calls that were just cut a moment to send their errors, and then closes the server.
// shutdown is the server's Shutdown, or that of its wrapper.
func Close(server *http.Server, shutdown func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	if shutdown(ctx) != nil {
		_ = server.Close()
	}
}
