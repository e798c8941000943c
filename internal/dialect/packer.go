package dialect

import (
	"encoding/base64"
	"encoding/binary"
	"math"

	"paperclip-discoverer/internal/rawjson"
)

const floatSize = 4

// Packer writes vectors as little-endian 32-bit floats, in base64. It reuses its memory for each.
type Packer struct {
	numbers      []float64
	floats, text []byte
}

// Pack returns a checked vector in that form. The text is valid until the next call.
func (p *Packer) Pack(vector string) string {
	p.numbers = appendNumbers(p.numbers[:0], rawjson.Value(vector), math.MaxInt)
	return p.encode()
}

func (p *Packer) encode() string {
	p.floats = p.floats[:0]
	for _, number := range p.numbers {
		p.floats = binary.LittleEndian.AppendUint32(p.floats, math.Float32bits(float32(number)))
	}
	p.text = base64.StdEncoding.AppendEncode(p.text[:0], p.floats)
	return rawjson.View(p.text)
}
