package dispatch

import (
	"strings"
	"sync"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/llm"
)

const (
	// imageNote is what a model that cannot see reads in place of an image.
	imageNote = "[An image was here, but you cannot see images. Do not guess what it shows. If that matters, say that you cannot see it.]"
	// maxRefusedImages bounds what refusedImages remembers.
	maxRefusedImages = 1024
)

// refusesImages reports whether a service's error says that its model cannot see. llama.cpp sends it before anything runs.
func refusesImages(message string) bool {
	return strings.Contains(message, "image input is not supported")
}

// withoutImages returns the request for a model that cannot see. A question about an image is refused, since
// the answer would be a guess. Any other image gives way to a note, so that the conversation can go on.
func (d *Dispatcher) withoutImages(c *Call, r *llm.Request) (*llm.Request, error) {
	if question, ok := r.ImageQuestion(); ok && d.refusedImages.refuse(question) {
		return nil, apierror.Invalid("messages", "%s cannot see images, and the last message has one", c.Model).
			WithRemedy("choose a model with vision, or ask without the image")
	}
	r = r.WithoutImages(imageNote)
	r.Dropped = append(llm.Dropped{"images"}, r.Dropped...)
	return r, nil
}

// refusedImages remembers the questions that were refused. A coding tool keeps a refused
// message, and sends it again with the user's next: refusing that too would end its session.
type refusedImages struct {
	mu sync.Mutex
	// byID has the last refused question about each image.
	byID map[uint64]llm.Question
}

// refuse reports whether to refuse a question: always, unless it was refused before and the user has written more since.
func (r *refusedImages) refuse(q llm.Question) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last, ok := r.byID[q.ID]; ok && q.Earlier >= last.Earlier && q.Later > last.Later {
		return false
	}
	if r.byID == nil || len(r.byID) >= maxRefusedImages {
		r.byID = map[uint64]llm.Question{}
	}
	r.byID[q.ID] = q
	return true
}
