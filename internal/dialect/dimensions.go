package dialect

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/rawjson"
	"paperclip-discoverer/paperclip"
)

// Dimensions reads the size of vector that a request asks for, or 0.
func (f *Fields) Dimensions() int {
	size := int(f.Int("dimensions"))
	if size < 0 {
		f.Check(Bad("dimensions", "must be positive; or leave it out"))
	}
	return size
}

// Fit returns a reply that is passed through, with each vector at the size that was asked for.
// llama.cpp ignores that field, and Ollama a size that is too large.
func (e *Embedder) Fit(service string, dimensions int, body gjson.Result) ([]byte, error) {
	var edits []edit
	vectors, _ := e.Read(body)
	for _, vector := range vectors {
		fitOne := fit
		if vector.Type == gjson.String {
			fitOne = fitPacked
		}
		fitted, err := fitOne(service, rawjson.Value(vector.Raw), dimensions)
		if err != nil {
			return nil, err
		}
		if start := vector.Index - body.Index; fitted != vector.Raw {
			edits = append(edits, edit{start, start + len(vector.Raw), fitted})
		}
	}
	if len(edits) == 0 {
		return rawjson.Value(body.Raw).Bytes(), nil
	}
	return applyEdits(body.Raw, edits), nil
}

// fit checks a list of numbers, and gives it that many dimensions unless that is 0.
func fit(service string, vector rawjson.Value, dimensions int) (string, error) {
	size := sizeOf(vector)
	if err := checkSize(service, size, dimensions); err != nil || dimensions == 0 || size == dimensions {
		return string(vector), err
	}
	const usualDigits = 13
	text := append(make([]byte, 0, dimensions*usualDigits), '[')
	for _, number := range scale(appendNumbers(make([]float64, 0, dimensions), vector, dimensions)) {
		text = append(strconv.AppendFloat(text, number, 'g', -1, 32), ',')
	}
	text[len(text)-1] = ']'
	return rawjson.View(text), nil
}

// fitPacked is fit for a vector that a Packer wrote.
func fitPacked(service string, vector rawjson.Value, dimensions int) (string, error) {
	floats, err := base64.StdEncoding.DecodeString(vector.Text().String())
	if err != nil || len(floats)%floatSize != 0 {
		floats = nil
	}
	if err := checkSize(service, len(floats)/floatSize, dimensions); err != nil || len(floats) == dimensions*floatSize {
		return string(vector), err
	}
	p := Packer{numbers: make([]float64, dimensions)}
	for i := range p.numbers {
		p.numbers[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(floats[i*floatSize:])))
	}
	scale(p.numbers)
	return `"` + p.encode() + `"`, nil
}

// checkSize refuses a vector that cannot be cut to that many dimensions. A size of 0 is that of a value that is no vector.
func checkSize(service string, size, dimensions int) error {
	switch {
	case size == 0:
		return apierror.New(paperclip.ProtocolError, service, "%s sent a vector that is not a list of numbers", service)
	case size < dimensions:
		return apierror.Invalid("dimensions", `"dimensions" is %d, but this model's vectors have only %d`, dimensions, size).
			WithRemedy("ask for at most that, or leave it out")
	}
	return nil
}

// scale gives a vector that was cut a length of 1, in place, as Ollama and OpenAI do.
func scale(numbers []float64) []float64 {
	length := 0.0
	for _, number := range numbers {
		length = math.Hypot(length, number)
	}
	for i := range numbers {
		numbers[i] /= cmp.Or(length, 1)
	}
	return numbers
}
