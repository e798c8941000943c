package discovery

import (
	"maps"
	"testing"
)

func TestAFingerprintHoldsNothingOfASecretThatCanBeGuessed(t *testing.T) {
	for prefix, counts := range map[string]bool{
		"PGPASSWORD=": false, "MYSQL_PWD=": false, "DB_PIN=": false, "api_key=": false, "HF_TOKEN=": false, "BASIC_AUTH=me:": false, "MODEL_KEY=": false,
		"DATABASE_URL=postgres://me:": false, "MAX_TOKENS=": true, "VOICE=": true, "DATABASE_URL=postgres://me@db/": true,
		"API_KEY=sk-0123456789abcdefghij": true,
	} {
		suffix := ""
		if prefix == "DATABASE_URL=postgres://me:" {
			suffix = "@db/notes"
		}
		a, b := NewFingerprint([]string{prefix + "4711" + suffix}, 3001), NewFingerprint([]string{prefix + "4712" + suffix}, 3001)
		if maps.Equal(a, b) == counts {
			t.Errorf("%s: got %v and %v", prefix, a, b)
		}
	}
}
