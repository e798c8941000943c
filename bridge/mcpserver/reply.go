package mcpserver

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

// The SDK writes each message as one event, between these.
const eventStart, eventEnd = "event: message\ndata: ", "\n\n"

// replyWriter writes the reply to one request. It is plain JSON when the response is the first thing to send, which spares
// the client a stream. The SDK's own option for that would rule out progress, questions and a long call's keep-alives.
type replyWriter struct {
	http.ResponseWriter
	request   *openRequest
	streaming bool
}

func (w *replyWriter) Write(part []byte) (int, error) {
	message, isEvent := bytes.CutPrefix(part, []byte(eventStart))
	if !isEvent || gjson.GetBytes(message, "method").Exists() {
		w.streaming = true
		return w.ResponseWriter.Write(part)
	}
	response := w.request.withResult(bytes.TrimSuffix(message, []byte(eventEnd)))
	if w.streaming {
		response = slices.Concat([]byte(eventStart), response, []byte(eventEnd))
	} else {
		header := w.Header()
		header["Content-Type"], header["Content-Length"] = []string{"application/json"}, []string{strconv.Itoa(len(response))}
		delete(header, "Cache-Control") // a reply to a POST is never cached
		delete(header, "X-Accel-Buffering")
	}
	if _, err := w.ResponseWriter.Write(response); err != nil {
		return 0, err
	}
	return len(part), nil
}

// Unwrap is for http.ResponseController.
func (w *replyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
