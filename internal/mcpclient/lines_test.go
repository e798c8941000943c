package mcpclient

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"paperclip-discoverer/internal/redact"
	"paperclip-discoverer/paperclip"
)

// readLines feeds output in pieces of a given size, and returns the messages in short and the log.
func readLines(output string, piece int) (messages []string, log string) {
	var logged strings.Builder
	answered, _ := jsonrpc.MakeID(7.0)
	r := lineReader{log: &logged, secrets: redact.New("a-long-secret"), deliver: func(message jsonrpc.Message) {
		switch m := message.(type) {
		case *jsonrpc.Request:
			messages = append(messages, m.Method)
		case *jsonrpc.Response:
			outcome := string(m.Result)
			if errors.Is(m.Error, ErrTooLarge) {
				outcome = "too large"
			} else if m.Error != nil {
				outcome = "failed"
			}
			messages = append(messages, fmt.Sprint(m.ID.Raw(), " ", outcome))
		}
	}}
	r.answered.Store(&answered)
	for part := range slices.Chunk([]byte(output), piece) {
		r.read(part)
	}
	r.endLine()
	return messages, logged.String()
}

func TestMessagesAreToldFromLogLines(t *testing.T) {
	const result = `{"jsonrpc":"2.0","id":1,"result":{}}`
	for _, c := range []struct{ output, messages, log string }{
		{"started\n" + result + "\n", "1 {}", "started\n"},
		{"\ufeff" + result + "\r\n\n", "1 {}", ""},
		{"loading... " + result, "1 {}", "loading... \n"},
		{`{"level":"info","id":1}`, "", `{"level":"info","id":1}` + "\n"},
		{`got {"jsonrpc":"2.0","id":1,"method":"tools/call"}`, "", `got {"jsonrpc":"2.0","id":1,"method":"tools/call"}` + "\n"},
		{`got {"jsonrpc":"2.0","id":7,"result":{}}`, "", `got {"jsonrpc":"2.0","id":7,"result":{}}` + "\n"},
		{`{"jsonrpc":"2.0","id":2,"result":NaN}`, "2 failed", `{"jsonrpc":"2.0","id":2,"result":NaN}` + "\n"},
		{`{"jsonrpc":"2.0","id":1,"result":"is a-long-secret"}`, `1 "is [key]"`, ""},
	} {
		for _, piece := range []int{1, 7, 1000} {
			if messages, log := readLines(c.output, piece); strings.Join(messages, ",") != c.messages || log != c.log {
				t.Errorf("%q in pieces of %d gives %q and logs %q", c.output, piece, messages, log)
			}
		}
	}
}

func TestALineThatIsTooLongFailsOnlyItsCall(t *testing.T) {
	huge := `{"id":9,"text":"` + strings.Repeat("x", paperclip.MaxBody) + `"}`
	messages, _ := readLines(`{"jsonrpc":"2.0","id":1,"result":`+huge+"}\n"+`{"result":`+huge+`,"jsonrpc":"2.0","id":2}`+"\n"+`{"jsonrpc":"2.0","id":3,"result":{}}`, 1<<20)
	if got := strings.Join(messages, ","); got != "1 too large,2 too large,3 {}" {
		t.Error(got)
	}
}

func TestOnlyLikelyKeysAreSecrets(t *testing.T) {
	got := SecretsOf(map[string]string{
		"GITHUB_TOKEN": "ghp_0123456789", "DATABASE_URL": "postgres://me:hunter2hunter2@db/x", "SSH_KEY": "/home/me/.ssh/id", "AUTH_MODE": "service_account", "MAX_TOKENS": "100000000",
	}, []string{"npx", "--api-key", "first-secret", "--token=second-secret", "--header", "Authorization: Bearer third-secret", "/some/long/folder"})
	slices.Sort(got)
	if want := (Secrets{"first-secret", "ghp_0123456789", "hunter2hunter2", "second-secret", "third-secret"}); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestKeysAreFoundInsideValues(t *testing.T) {
	const key = "0123456789abcdefXYZ"
	for _, form := range []string{
		"https://h.example/mcp?profile=p&api_key=@&v=1", "Authorization:Bearer @", "X-Api-Key:@", `{"apiKey":"@"}`, "Server=x;Pwd=@;User=a",
		`{"Authorization": "Bearer @", "Notion-Version": "2022-06-28"}`, "Bearer @", "API_KEY_2=@", "DB_PASS=@",
	} {
		text := strings.ReplaceAll(form, "@", key)
		for _, got := range []Secrets{SecretsOf(nil, []string{text}), SecretsOf(map[string]string{"SETTING": text}, nil)} {
			if !slices.Equal(got, Secrets{key}) {
				t.Errorf("%s has the keys %q", text, got)
			}
		}
	}
	aws := "/" + key + "/" + key
	got := SecretsOf(map[string]string{"AWS_SECRET_ACCESS_KEY": aws, "TOKEN": key, "SONAR_PROJECT_KEY": "my-company-backend"}, nil)
	if !slices.Equal(got, Secrets{aws, key}) {
		t.Errorf("got %q", got)
	}
}
