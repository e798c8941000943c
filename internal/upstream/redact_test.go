package upstream

import (
	"errors"
	"flag"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func redacted(t interface{ Fatal(...any) }, secret string, body io.Reader) string {
	reply := &http.Response{Header: http.Header{}, Body: io.NopCloser(body)}
	Redact(reply, secret)
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAKeyIsRedactedHoweverItIsWritten(t *testing.T) {
	const key = "sk-a/b+c=d"
	for _, c := range []struct{ secret, body, want string }{
		{key, `{"a":"Bearer sk-a/b+c=d","b":"sk-a/b+c=d"}`, `{"a":"Bearer [key]","b":"[key]"}`},
		{key, `"sk-a\/b\u002Bc\u003dd"`, `"[key]"`},
		{key, `"\u0073k-a/b+c=d"`, `"[key]"`},
		{key, `?key=sk-a%2Fb%2bc%3Dd&`, `?key=[key]&`},
		{key, `sk-sk-a/b+c=dsk-a/b+c=d`, `sk-[key][key]`},
		{key, `"\\u0073k-a/b+c=d" 100% \n sk-a/b+c=`, `"\\u0073k-a/b+c=d" 100% \n sk-a/b+c=`},
		{"none", `none of it, Bearer none`, `none of it, Bearer [key]`},
	} {
		for _, split := range []func(io.Reader) io.Reader{iotest.DataErrReader, iotest.OneByteReader, iotest.HalfReader} {
			if got := redacted(t, c.secret, split(strings.NewReader(c.body))); got != c.want {
				t.Errorf("%s became %s, want %s", c.body, got, c.want)
			}
		}
	}
}

func TestRedactionIsPlainReplacementWhereNothingIsEscaped(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[ab]{8,10}`).Draw(t, "secret")
		body := strings.ReplaceAll(rapid.StringMatching(`[abK\\% ]{0,60}`).Draw(t, "body"), "K", secret)
		if got, want := redacted(t, secret, iotest.OneByteReader(strings.NewReader(body))), strings.ReplaceAll(body, secret, "[key]"); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestAnEventIsNotHeldBackForRedaction(t *testing.T) {
	broken := errors.New("asked for more")
	reply := &http.Response{Header: http.Header{"X-Request-Id": {"for sk-secret"}}, Body: io.NopCloser(io.MultiReader(strings.NewReader("data: sk\n\n"), iotest.ErrReader(broken)))}
	Redact(reply, "sk-secret")
	if n, err := reply.Body.Read(make([]byte, 100)); n != 10 || err != nil || reply.Header.Get("X-Request-Id") != "for [key]" {
		t.Error(n, err, reply.Header)
	}
}
