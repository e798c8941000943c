package upstream

import (
	"io"
	"net/http"

	"paperclip-discoverer/internal/redact"
)

// Redact takes a key out of a reply's headers and body.
func Redact(reply *http.Response, key string) {
	secrets := redact.Key(key)
	for _, values := range reply.Header {
		for i := range values {
			values[i] = secrets.String(values[i])
		}
	}
	reply.Body = struct {
		io.Reader
		io.Closer
	}{secrets.Reader(reply.Body), reply.Body}
	reply.ContentLength = -1
	reply.Header.Del("Content-Length")
}
