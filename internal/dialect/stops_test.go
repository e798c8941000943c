package dialect_test

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paperclip-discoverer/internal/dialect"
	"paperclip-discoverer/internal/dialect/ollama"
	"paperclip-discoverer/internal/dialect/openai"
	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

func decodeUntilStop(s *dialect.Service, reply string, sequences ...string) *llm.Whole {
	list, _ := json.Marshal(sequences)
	stops, whole := dialect.NewStops(&llm.Request{ReportsStop: true, Stop: rawjson.Value(list)}), new(llm.Whole)
	s.Decode(dialect.Source{Service: "s", Body: strings.NewReader(reply), Stops: stops}, whole)
	return whole
}

func TestAStopSequenceIsFoundHoweverTokensSplitIt(t *testing.T) {
	word := rapid.StringOfN(rapid.RuneFrom([]rune("ab界\n")), 1, 4, -1)
	rapid.Check(t, func(t *rapid.T) {
		sequences, tokens := rapid.SliceOfN(word, 1, 3).Draw(t, "sequences"), rapid.SliceOf(word).Draw(t, "tokens")
		text, found := strings.Join(tokens, ""), ""
		for end := 0; end <= len(text) && found == ""; end++ {
			for _, sequence := range sequences {
				if strings.HasSuffix(text[:end], sequence) && len(sequence) > len(found) {
					found = sequence
				}
			}
			if found != "" {
				text = text[:end-len(found)]
			}
		}
		var data []string
		for _, each := range tokens {
			data = append(data, token(each))
		}
		got := decodeUntilStop(openai.Service, events(append(data, finish("stop"))...), sequences...)
		if got.Text != text || got.StopSequence != found || got.Reason != llm.Stop {
			t.Fatalf("got %q, ended by %q for %s; want %q and %q", got.Text, got.StopSequence, got.Reason, text, found)
		}
	})
}

func TestOnlyWhatComesBeforeAStopSequenceCounts(t *testing.T) {
	const call = `"tool_calls":[{"function":{"name":"f","arguments":{"a":"END"}}}]`
	for _, c := range []struct {
		name, reply, text string
		reason            llm.Reason
		calls             int
	}{
		{"a later call", `{"message":{"content":"aENDb",` + call + `},"done":true}`, "a", llm.Stop, 0},
		{"an earlier call", `{"message":{` + call + "}}\n" + `{"message":{"content":"aEND"}}`, "a", llm.ToolCalls, 1},
		{"the limit in the same event", `{"message":{"content":"aEND"},"done":true,"done_reason":"length"}`, "a", llm.Stop, 0},
		{"thinking", `{"message":{"thinking":"END","content":"aEN"},"done":true,"done_reason":"length"}`, "aEN", llm.Length, 0},
		{"a broken stream", `{"message":{"content":"aEN"}}`, "aEN", llm.Failed, 0},
	} {
		if got := decodeUntilStop(ollama.Service, c.reply+"\n", "", "END"); got.Text != c.text || got.Reason != c.reason || len(got.Calls) != c.calls {
			t.Errorf("%s: got %q, %s and %d calls", c.name, got.Text, got.Reason, len(got.Calls))
		}
	}
}
