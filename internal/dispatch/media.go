package dispatch

import (
	"context"
	"io"
	"net/http"
	"strings"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/runtimes"
	"paperclip-discoverer/internal/upstream"
	"paperclip-discoverer/registry"
)

// MediaCall is a model call in no chat dialect. Its body and its reply may be of any content type.
type MediaCall struct {
	// Path is the route, with any query.
	Path, ContentType string
	// Model is the name in the body, and Type the type of model that the route is for.
	Model, Type string
	// Rename returns the body with another name as its model.
	Rename func(body []byte, model string) ([]byte, error)
}

// MediaReply is a service's successful reply to a MediaCall.
type MediaReply struct {
	ContentType string
	// Stream is set for audio or events that come as they are made. It holds the service's slot until it is closed.
	Stream io.ReadCloser
	// Body is the whole of any other reply.
	Body []byte
}

// ForwardMedia delivers a MediaCall, unchanged but for its model.
func (d *Dispatcher) ForwardMedia(ctx context.Context, c *Call, media MediaCall) (MediaReply, error) {
	q := d.modelQuery(media.Model, c.Pinned)
	q.Type = media.Type
	route, _, _ := strings.Cut(media.Path, "?")
	build := func(s *registry.Service, model runtimes.Model) (_ *upstream.Request, err error) {
		if s.Runtime.IgnoresModelType && model.Type != "" && model.Type != media.Type {
			return nil, apierror.Invalid("model", "%s is of the type %s, and this route needs the type %s", model.Name, model.Type, media.Type)
		}
		body := c.Body
		if model.Name != media.Model && model.Name != "" {
			if err := d.reserveCopy(c, len(body)); err != nil {
				return nil, err
			}
			body, err = media.Rename(body, model.Name)
		}
		request := s.Client.Request(http.MethodPost, media.Path, body)
		request.Header.Set("Content-Type", media.ContentType)
		return request, err
	}
	del, body, err := d.deliverModelCall(ctx, c, q, d.newContextSizing(c), build, nil)
	if err != nil {
		return MediaReply{}, err
	}
	d.releaseRequest(c)
	contentType := del.Header.Get("Content-Type")
	if del.StatusCode/100 == 2 {
		isEvents := strings.HasPrefix(contentType, dialect.EventStream)
		switch from := del.source(del); {
		case isEvents && from.Secrets != nil:
			return MediaReply{ContentType: contentType, Stream: dialect.RedactEvents(from, del)}, nil
		case del.ContentLength < 0 && (isEvents || strings.HasPrefix(contentType, "audio/")):
			return MediaReply{ContentType: contentType, Stream: del}, nil
		}
		if body, err = del.readAll(); err != nil {
			return MediaReply{}, err
		}
		del.StatusCode = del.service.Runtime.StatusOf(del.StatusCode, body)
		if del.StatusCode/100 == 2 {
			body, err = del.source(nil).Redact(body)
			return MediaReply{ContentType: contentType, Body: body}, err
		}
	}
	refusal := del.refusalReply(route, body).Refusal
	if del.StatusCode == http.StatusNotImplemented { // llama-server has the route off for this model, so nothing ran
		return MediaReply{}, apierror.Invalid(refusal.Subject, "%s", refusal.Message)
	}
	return MediaReply{}, refusal
}
