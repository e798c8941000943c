package responses

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/llm"
	"paperclip-discoverer/internal/rawjson"
)

// respond makes a call that a model answers with "ok", and returns the response and the texts that the model got.
func respond(s *Store, origin, body string) (response gjson.Result, texts string, err error) {
	fields, _ := rawjson.ParseBody([]byte(body))
	call, err := s.Client(origin)(fields)
	if err != nil {
		return response, "", err
	}
	for m := range call.Request.Messages.All() {
		for _, part := range m.Parts {
			texts += " " + string(part.Text)
		}
	}
	return gjson.ParseBytes(call.Whole(&llm.Whole{Text: "ok"})), texts, nil
}

func following(response gjson.Result, input string) string {
	return `{"previous_response_id":` + response.Get("id").Raw + `,"input":"` + input + `"}`
}

func TestAResponseIsKeptForAnHourForItsOwnOrigin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(Store)
		first, _, _ := respond(s, "a", `{"instructions":"once","input":"one"}`)
		time.Sleep(59 * time.Minute)
		second, _, _ := respond(s, "a", following(first, "two"))
		time.Sleep(2 * time.Minute)
		if _, texts, err := respond(s, "a", following(second, "three")); texts != " one ok two ok three" {
			t.Errorf("the model got %q (%v)", texts, err)
		}
		reference := `{"input":[{"type":"item_reference","id":` + second.Get("output.0.id").Raw + `}]}`
		if _, texts, err := respond(s, "a", reference); texts != " ok" {
			t.Errorf("a reference gave %q (%v)", texts, err)
		}
		unstored, _, _ := respond(s, "a", `{"input":"one","store":false}`)
		for _, c := range [][2]string{{"a", following(first, "x")}, {"a", following(unstored, "x")}, {"b", following(second, "x")}, {"", reference}} {
			if _, _, err := respond(s, c[0], c[1]); err == nil || !strings.Contains(err.Error(), "not stored") {
				t.Errorf("%s from %q gave %v", c[1], c[0], err)
			}
		}
		time.Sleep(61 * time.Minute)
		synctest.Wait()
		if s.size != 0 || len(s.byID) != 0 {
			t.Errorf("an idle store still holds %d bytes", s.size)
		}
	})
}

func TestAFullStoreForgetsTheOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, large := new(Store), `{"input":"`+strings.Repeat("a", 25<<20)+`"}`
		var kept []gjson.Result
		for range 3 {
			response, _, _ := respond(s, "", large)
			kept = append(kept, response)
		}
		for i, response := range kept {
			if found := s.find(response.Get("id").Str, "") != nil; found != (i > 0) || s.size > storeSize {
				t.Errorf("response %d: found is %v, in a store of %d bytes", i, found, s.size)
			}
		}
	})
}

func TestAReferenceNamesOnlyAnItemThatExists(t *testing.T) {
	s := new(Store)
	response, _, _ := respond(s, "", `{"input":"one"}`)
	stem := strings.TrimSuffix(response.Get("output.0.id").Str, "0")
	for _, id := range []string{stem + "1", stem + "-1", stem + "00", stem, "msg_0", "0", ""} {
		if _, _, err := respond(s, "", `{"input":[{"type":"item_reference","id":"`+id+`"}]}`); err == nil || !strings.Contains(err.Error(), "not stored") {
			t.Errorf("%q gave %v", id, err)
		}
	}
}

func TestADetachedResponseIsTheSameAndIsStored(t *testing.T) {
	s := new(Store)
	body := []byte(`{"input":"one","temperature":0.5,"tools":[{"type":"namespace","name":"files","tools":[{"type":"custom","name":"patch"}]}]}`)
	fields, _ := rawjson.ParseBody(body)
	call, _ := s.Client("")(fields)
	call.Request.Detach()
	clear(body)
	response := gjson.ParseBytes(call.Whole(&llm.Whole{Text: "ok", Calls: []llm.Call{{ID: "1", Name: "files__patch", Arguments: `{"input":"+a"}`}}}))
	if got := response.Get("[temperature,output.1.type,output.1.namespace,output.1.name]").Raw; got != `[0.5,"custom_tool_call","files","patch"]` || !gjson.Valid(response.Raw) {
		t.Errorf("the response is %s", response.Raw)
	}
	if _, texts, err := respond(s, "", following(response, "two")); texts != " one ok +a two" {
		t.Errorf("the model got %q (%v)", texts, err)
	}
}
