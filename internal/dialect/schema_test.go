package dialect

import (
	"strings"
	"testing"
)

func TestOnlyBooleansThatAreSchemasAreExpanded(t *testing.T) {
	for _, body := range []string{
		` { "stream":true, "tools":[{"function":{"strict":true,"parameters":{"properties":{"a": ANY ,"b":NONE,"default":ANY}}}},{"function":{"parameters":ANY}}]}`,
		`{"tools":[{"function":{"parameters":{"$defs":{"a":{"anyOf":[ANY,{"prefixItems":[ANY],"items":NONE}]}},"additionalProperties":{"items":ANY}}}}]}`,
		`{"format":{"properties":{"a":ANY,"b":false,"c":{"const":true,"enum":[true],"default":{"items":true},"additionalProperties":false}}}}`,
		`{"response_format":{"json_schema":{"strict":true,"schema":{"items":ANY,"uniqueItems":true}}},"messages":[{"items":true}]}`,
	} {
		got := ExpandBooleanSchemas([]byte(strings.NewReplacer("ANY", "true", "NONE", "false").Replace(body)))
		if want := strings.NewReplacer("ANY", anyValue, "NONE", noValue).Replace(body); string(got) != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	if got := ExpandBooleanSchemas([]byte(`{"format":"json","tools":[{"function":{"parameters":{"properties":true}}}]}`)); got != nil {
		t.Errorf("a body with no such schema became %s", got)
	}
}
