package llm

import (
	"hash/crc64"

	"paperclip-discoverer/internal/rawjson"
)

// WithoutImages returns a copy of the request that has note in place of each image.
func (r *Request) WithoutImages(note rawjson.Text) *Request {
	replaced, messages := *r, r.Messages
	replaced.Messages, _ = ReadMessages(func(b *Builder) error { // it returns no error
		for m := range messages.All() {
			b.Begin(m.Role)
			b.Name, b.CallID, b.Failed = m.Name, m.CallID, m.Failed
			for _, part := range m.Parts {
				if part.IsImage() {
					part = Part{Text: note}
				}
				b.Add(part)
			}
		}
		return nil
	})
	return &replaced
}

// Question is an image that the user has sent since the model last spoke.
type Question struct {
	// ID stays the same when the conversation grows after the image.
	ID uint64
	// Earlier and Later count the parts before and after the image.
	Earlier, Later int
}

// ImageQuestion returns the last such image, if there is one. An image that follows a tool's result is that tool's, and not the user's.
func (r *Request) ImageQuestion() (q Question, ok bool) {
	var (
		image                rawjson.Text
		place, parts         int
		answered, afterTools bool
	)
	for m := range r.Messages.All() {
		if answered && m.Role != Assistant { // a last message of the assistant's is only the start of its answer
			ok, afterTools = false, false
		}
		answered, afterTools = m.Role == Assistant, afterTools || m.Role == ToolResult
		for i := range m.Parts {
			parts++
			if m.Parts[i].IsImage() && !afterTools && !answered {
				image, place, ok = m.Parts[i].Text, parts, true
			}
		}
	}
	if !ok {
		return q, false
	}
	return Question{crc64.Checksum(rawjson.Value(image).Bytes(), crc64.MakeTable(crc64.ISO)), place - 1, parts - place}, true
}
