package tunnel

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
)

// kind is a frame's type.
type kind byte

const (
	kindOpen   kind = iota + 1 // client: a request's line and headers
	kindHead                   // server: a reply's status and headers
	kindData                   // a piece of the body
	kindEnd                    // the body is whole
	kindCancel                 // the exchange is abandoned
	kindCredit                 // the other side may send this many more bytes
)

const (
	frameHeader = 9 // kind, exchange id, payload length
	// maxPayload bounds one frame, maxMessage one WebSocket message of several.
	maxPayload = 64 << 10
	maxMessage = 1 << 20
	// initialWindow is the credit that each side of an exchange starts with. It is small,
	// so that bodies which nobody reads cost little. A reader raises it to maxWindow.
	initialWindow = 64 << 10
	maxWindow     = 1 << 20
)

type frame struct {
	kind    kind
	id      uint32
	payload []byte
}

// openPayload is the payload of an open frame.
type openPayload struct {
	Method  string      `json:"method"`
	Path    string      `json:"path"`
	Headers [][2]string `json:"headers"`
	// Length is the body's size in bytes, or -1 when it is not known.
	Length int64 `json:"length"`
	// Origin, Keyed and Guarded may be stated on a paired connection only.
	Origin *string  `json:"origin"`
	Keyed  []string `json:"keyed"`
	// Guarded maps the name of a guarded service to its program.
	Guarded map[string]string `json:"guarded,omitempty"`
}

// head is the payload of a head frame.
type head struct {
	Status  int         `json:"status"`
	Headers [][2]string `json:"headers"`
}

// cutFrame returns the first frame of a message and what follows it. The payload points into message.
func cutFrame(message []byte) (frame, []byte, error) {
	if len(message) < frameHeader {
		return frame{}, nil, errors.New("a frame's header is cut short")
	}
	f := frame{kind: kind(message[0]), id: binary.BigEndian.Uint32(message[1:])}
	size, rest := binary.BigEndian.Uint32(message[5:]), message[frameHeader:]
	switch {
	case f.kind < kindOpen || f.kind > kindCredit:
		return frame{}, nil, fmt.Errorf("unknown frame type %d", f.kind)
	case size > maxPayload:
		return frame{}, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, maxPayload)
	case int(size) > len(rest):
		return frame{}, nil, errors.New("a frame's payload is cut short")
	case f.kind == kindCredit && size != 4:
		return frame{}, nil, errors.New("a credit frame must hold four bytes")
	}
	f.payload = rest[:size]
	return f, rest[size:], nil
}

func appendFrame(message []byte, k kind, id uint32, payload []byte) []byte {
	message = binary.BigEndian.AppendUint32(append(message, byte(k)), id)
	return append(binary.BigEndian.AppendUint32(message, uint32(len(payload))), payload...)
}

func appendCredit(message []byte, id uint32, bytes int) []byte {
	return appendFrame(message, kindCredit, id, binary.BigEndian.AppendUint32(nil, uint32(bytes)))
}

func toJSON(value any) []byte {
	text, _ := json.Marshal(value) // only strings and numbers come here
	return text
}
