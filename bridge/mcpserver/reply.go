package mcpserver

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

// The SDK writes each message as one event, between these.
const eventStart, eventEnd = "event: message\ndata: ", "\n\n"

// replyWriter writes the reply to one request. It is plain JSON when the response is the first thing to send, which spares
// the client a stream. The SDK's own option for that would rule out progress, questions and a long call's keep-alives.
type replyWriter struct {
	http.ResponseWriter
	request   *openRequest
	streaming bool
	// answered has the ids of the responses that were written. refused is set when an HTTP error stands in for them.
	answered map[string]bool
	refused  bool
}

func (w *replyWriter) WriteHeader(status int) {
	w.refused = status >= http.StatusBadRequest
	w.ResponseWriter.WriteHeader(status)
}

func (w *replyWriter) Write(part []byte) (int, error) {
	message, isEvent := bytes.CutPrefix(part, []byte(eventStart))
	if !isEvent || gjson.GetBytes(message, "method").Exists() {
		w.streaming = true
		return w.ResponseWriter.Write(part)
	}
	w.answered[gjson.GetBytes(message, "id").String()] = true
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

// failUnanswered sends an error for each call in a request's body that has had no response.
// The SDK just ends the reply when the agent stops, and some clients then wait until their own timeout.
func (w *replyWriter) failUnanswered(body []byte) {
	if w.refused || !w.request.batch && len(w.answered) > 0 {
		return
	}
	for _, message := range gjson.Parse(rawjson.View(body)).Array() {
		id := message.Get("id")
		if id.Type != gjson.Null && message.Get("method").Exists() && !w.answered[id.String()] {
			cause := apierror.New(paperclip.UpstreamInterrupted, "", "the agent stopped, or the session ended, before the call was answered: it may have run")
			_, _ = w.Write(slices.Concat([]byte(eventStart), ErrorResponse([]byte(id.Raw), cause), []byte(eventEnd))) // the client may have left
		}
	}
}

// Unwrap is for http.ResponseController.
func (w *replyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
