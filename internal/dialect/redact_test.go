package dialect_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/anthropic"
	"paperclip-discoverer/internal/dialect/ollama"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/redact"
)

const secret = "sk-sk-4f9a"

func keyed(reply string) dialect.Source {
	return dialect.Source{Service: "paid", Body: iotest.OneByteReader(strings.NewReader(reply)), Secrets: redact.Key(secret)}
}

func redactedEvents(t *testing.T, stream string) string {
	got, err := io.ReadAll(dialect.RedactEvents(keyed(stream), nil))
	if err != nil {
		t.Fatal(err)
	}
	return string(got)
}

// joined returns the text at path in those events of a stream that have the index at indexPath.
func joined(stream, indexPath string, index int, path string) (text string) {
	for line := range strings.Lines(stream) {
		if data, ok := strings.CutPrefix(line, "data: "); ok && gjson.Get(data, indexPath).Int() == int64(index) {
			text += gjson.Get(data, path).Str
		}
	}
	return text
}

func TestASecretIsMaskedHoweverEventsSplitAndInterleaveIt(t *testing.T) {
	shapes := []struct{ event, index, path string }{
		{`data: {"choices":[{"delta":{"content":%q},"index":%d}]}`, "choices.0.index", "choices.0.delta.content"},
		{`data: {"choices":[{"delta":{"reasoning_content":%q,"reasoning":%[1]q},"index":%d}]}`, "choices.0.index", "choices.0.delta.reasoning"},
		{`data: {"choices":[{"delta":{"content":[{"type":"text","text":%q}]},"index":%d}]}`, "choices.0.index", "choices.0.delta.content.0.text"},
		{`data: {"choices":[{"delta":{"tool_calls":[{"function":{"arguments":%q},"index":%d}]}}]}`, "choices.0.delta.tool_calls.0.index", "choices.0.delta.tool_calls.0.function.arguments"},
		{"event: content_block_delta\ndata: {\"delta\":{\"partial_json\":%q},\"index\":%d}", "index", "delta.partial_json"},
		{"event: response.output_text.delta\ndata: {\"delta\":%q,\"output_index\":%d}", "output_index", "delta"},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		shape, texts := shapes[random.IntN(len(shapes))], make([]string, 1+random.IntN(2))
		for i := range texts {
			for range random.IntN(8) {
				texts[i] += []string{secret, "sk-", "s", secret[:8] + " ", " and "}[random.IntN(5)]
			}
		}
		sent, rests := "", append([]string(nil), texts...)
		for turn := 0; strings.Join(rests, "") != ""; turn++ {
			i := turn % len(rests)
			n := min(1+random.IntN(12), len(rests[i]))
			sent += fmt.Sprintf(shape.event, rests[i][:n], i) + "\n\n" + strings.Repeat(": ping\n\n", random.IntN(2))
			rests[i] = rests[i][n:]
		}
		got := redactedEvents(t, sent)
		// Two texts may also spell the secret between them, for a client that joins them. That is masked too.
		spelledBetween := strings.Count(joined(sent, "none", 0, shape.path), secret) > 0 && len(texts) > 1
		for i, text := range texts {
			want, have := strings.ReplaceAll(text, secret, redact.Mask), joined(got, shape.index, i, shape.path)
			if strings.Contains(have, secret) || !spelledBetween && have != want {
				t.Fatalf("the stream\n%s\nbecame\n%s", sent, got)
			}
		}
		if strings.Contains(joined(got, "none", 0, shape.path), secret) || !strings.Contains(got, redact.Mask) && got != sent {
			t.Fatalf("the stream\n%s\nbecame\n%s", sent, got)
		}
	}
}

func TestATextThatEndsAsASecretBeginsHoldsUpNoOther(t *testing.T) {
	answer := strings.Repeat(events(token("a")), 20)
	for key, first := range map[string]string{
		secret: `"reasoning":"it is"`, "token-abc123": `"reasoning":"I need a token"`,
		"test-key-1": `"tool_calls":[{"index":0,"function":{"name":"run_test"}}]`,
	} {
		waits := &countingReader{Reader: io.MultiReader(strings.NewReader(events(delta(first))+answer), iotest.ErrReader(io.ErrNoProgress))}
		from := dialect.Source{Secrets: redact.Key(key), Body: iotest.OneByteReader(waits)}
		if _, err := dialect.RedactEvents(from, nil).Read(make([]byte, 1)); err != nil || waits.read >= len(answer) {
			t.Errorf("%s waited for %d bytes (%v)", first, waits.read, err)
		}
	}
	if most := redactedEvents(t, events(delta(`"reasoning":"`+secret[:5]+`"`))+answer+events(delta(`"reasoning":"`+secret[5:]+`"`))); strings.Contains(most, secret[:5]) {
		t.Errorf("half of the secret went out: %s", most)
	}
	late := redactedEvents(t, events(delta(`"reasoning":"sk"`))+answer+events(delta(`"reasoning":"`+secret[2:]+`"`)))
	if got := joined(late, "none", 0, "choices.0.delta.reasoning"); got != "sk[key]" {
		t.Errorf("a secret that went on later became %q", got)
	}
}

type countingReader struct {
	io.Reader
	read int
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.read += n
	return n, err
}

func TestASecretIsMaskedInATranslatedReply(t *testing.T) {
	for _, c := range []struct {
		service *dialect.Service
		reply   string
	}{
		{openai.Service, events(token("a"), token(" sk-sk"), token("-4f9a."), finish("stop"))},
		{openai.Service, `{"choices":[{"message":{"content":[{"text":"a sk-sk"},{"text":"-4f9a."}]}}]}`},
		{ollama.Service, `{"message":{"content":"a sk-sk"}}` + "\n" + `{"message":{"content":"-4f9a."},"done":true}`},
		{anthropic.Service, events(`{"type":"content_block_start","index":0,"content_block":{"text":"a sk-sk"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"text":"-4f9a."}}`, `{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`)},
	} {
		var got llm.Whole
		if c.service.Decode(keyed(c.reply), &got); got.Text != "a [key]." || got.Reason != llm.Stop {
			t.Errorf("%s became %q, %v", c.reply, got.Text, got.Ending)
		}
	}
}

func TestLogprobsThatSpellASecretEndTheReply(t *testing.T) {
	entry := func(token, bytes string) string {
		return fmt.Sprintf(`{"token":%q,"logprob":0,"bytes":%s}`, token, strings.ReplaceAll(fmt.Sprintf("%d", []byte(bytes)), " ", ","))
	}
	for name, entries := range map[string][]string{
		"tokens":         {entry("sk-sk", ""), entry("-4f9a", "")},
		"bytes":          {entry("", "sk-sk"), entry("", "-4f9a")},
		"a masked token": {entry("[key]", secret)},
		"a rival":        {`{"token":"a","top_logprobs":[` + entry("[key]", secret) + `]}`},
	} {
		stream := ""
		for _, e := range entries {
			stream += events(`{"choices":[{"index":0,"delta":{"content":"a"},"logprobs":{"content":[` + e + `]}}]}`)
		}
		stream += events(finish("stop"), "[DONE]")
		whole := `{"choices":[{"message":{"content":"a"},"logprobs":{"content":[` + strings.Join(entries, ",") + `]}}]}`

		var passed string
		failure := dialect.Relay(keyed(stream), openai.Watch("paid", nil), func(part []byte) error { passed += string(part); return nil })
		if failure == nil || !strings.Contains(passed, "in the logprobs") || strings.Contains(passed, `"token"`) {
			t.Errorf("%s, passed through: %s", name, passed)
		}
		if body, err := keyed("").Redact([]byte(whole)); err == nil {
			t.Errorf("%s, whole: %s", name, body)
		}
		for _, reply := range []string{stream, whole} {
			var got llm.Whole
			if openai.Service.Decode(keyed(reply), &got); got.Reason != llm.Failed || got.Logprobs != "" {
				t.Errorf("%s, translated: %v with %s", name, got.Ending, got.Logprobs)
			}
		}
	}
}

func FuzzRedaction(f *testing.F) {
	f.Add(events(token("a"), token("sk-sk"), delta(`"content":"-4f9a\ud83d"`), delta(`"content":"\ude42"`), finish("stop")))
	f.Add(`{"choices":[{"message":{"content":[{"text":"sk-sk"},{"text":"-4f9a"}]},"logprobs":{"content":[{"token":"s","bytes":[115]}]}}]}`)
	f.Fuzz(func(t *testing.T, reply string) {
		if whole, err := keyed("").Redact([]byte(reply)); err == nil && gjson.Valid(reply) && !gjson.ValidBytes(whole) {
			t.Fatalf("the reply is not JSON: %s", whole)
		}
		_, _ = io.ReadAll(dialect.RedactEvents(keyed(reply), nil)) // it must not panic
	})
}
