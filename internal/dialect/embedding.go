package dialect

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

// Embedder is the side of a dialect that asks a server for vectors.
type Embedder struct {
	// Write writes a request, and returns its route.
	Write func(*rawjson.Writer, *llm.Embedding) (path string)
	// Read returns a reply's vectors, unchecked, and its count of tokens.
	Read func(body gjson.Result) (vectors []gjson.Result, tokens int64)
}

// Decode returns the vectors in a service's reply to r: one for each text, of the size that r asks for.
func (e *Embedder) Decode(service string, r *llm.Embedding, body gjson.Result) (llm.Vectors, error) {
	vectors, tokens := e.Read(body)
	if len(vectors) != r.Count {
		return llm.Vectors{}, apierror.New(paperclip.ProtocolError, service, "%s got %d texts, but its reply has %d vectors", service, r.Count, len(vectors))
	}
	decoded := llm.Vectors{Model: r.Model, Tokens: tokens}
	for _, vector := range vectors {
		fitted, err := fit(service, rawjson.Value(vector.Raw), r.Dimensions)
		if err != nil {
			return llm.Vectors{}, err
		}
		decoded.Each = append(decoded.Each, fitted)
	}
	return decoded, nil
}

// errEnough ends the walk of a vector.
var errEnough = errors.New("no more numbers are needed")

// sizeOf returns the length of a list of numbers that fit 32-bit floats, and 0 for any other value.
func sizeOf(vector rawjson.Value) (size int) {
	// Parsing is most of the cost. With no positive exponent, only a number as long as the largest float can be larger.
	const largestDigits = 39
	text := string(vector)
	mayBeLarge := strings.Count(text, "e") > strings.Count(text, "e-") || strings.Contains(text, "E")
	_ = vector.Each(func(_ int, number rawjson.Value) error {
		if !number.IsNumber() || (mayBeLarge || len(number) >= largestDigits) && math.Abs(floatOf(number)) > math.MaxFloat32 {
			size = 0
			return errEnough
		}
		size++
		return nil
	})
	return size
}

func floatOf(number rawjson.Value) float64 {
	f, _ := strconv.ParseFloat(string(number), 64) // out of range, it is infinite
	return f
}

// appendNumbers appends a checked vector's numbers to a list, until that has limit.
func appendNumbers(numbers []float64, vector rawjson.Value, limit int) []float64 {
	_ = vector.Each(func(_ int, number rawjson.Value) error {
		if len(numbers) == limit {
			return errEnough
		}
		numbers = append(numbers, floatOf(number))
		return nil
	})
	return numbers
}

// EmbeddingClient is the side of a dialect that serves a caller who wants vectors. It returns the request, and how to write the reply.
type EmbeddingClient func(body rawjson.Object) (*llm.Embedding, func(llm.Vectors) []byte, error)

// Embedding reads the fields that all requests for vectors have. input names the one with the texts.
func (f *Fields) Embedding(input string) *llm.Embedding {
	r := &llm.Embedding{Model: f.Text("model").String(), Input: f.Value(input), Dimensions: f.Dimensions()}
	valid := r.Input == "" || r.Input.IsString() || r.Input.IsArray()
	r.Longest = len(r.Input.Text())
	r.Count = min(r.Longest, 1)
	_ = r.Input.Each(func(_ int, text rawjson.Value) error {
		valid, r.Longest = valid && text.IsString(), max(r.Longest, len(text))
		r.Count++
		return nil
	})
	if !valid {
		f.Check(Bad(input, "must be a string or a list of strings"))
	}
	return r
}

// WriteDimensions adds the size of vector that r asks for, if it does, to an object.
func WriteDimensions(w *rawjson.Writer, r *llm.Embedding) *rawjson.Writer {
	if r.Dimensions > 0 {
		w.Key("dimensions").Int(int64(r.Dimensions))
	}
	return w
}

// NewVectorWriter returns a writer with room for a reply that holds v.
func NewVectorWriter(v llm.Vectors) *rawjson.Writer {
	const framing = 128
	size := len(v.Model) + framing
	for _, vector := range v.Each {
		size += len(vector) + framing
	}
	return rawjson.NewWriter(size)
}

// WriteVectors writes a list of vectors.
func WriteVectors(w *rawjson.Writer, v llm.Vectors, write func(i int, vector string)) *rawjson.Writer {
	w.Raw("[")
	for i, vector := range v.Each {
		w.Comma()
		write(i, vector)
	}
	return w.Raw("]")
}
