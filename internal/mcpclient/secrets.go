package mcpclient

import (
	"io"
	"net/url"
	"slices"
	"strings"

	"paperclip-discoverer/internal/lazyregexp"
	"paperclip-discoverer/internal/redact"
)

const (
	// shortestSecret keeps values such as "true" from being taken for keys.
	shortestSecret = 8
	// shortestInResults is the same for a tool's result, where a wrong guess would do more harm than in a log.
	shortestInResults = 12
	// shortestInPath is the length from which a part of a path that has a digit is more likely a key than a name.
	shortestInPath = 20
)

// secretWord is how the name of a key ends.
const secretWord = `(?:key|token|secret|password|passwd|passphrase|authorization|credentials?|[_-]pat|[_-]pass|[_;-]pwd)(?:[_-]?\d+)?`

var (
	secretName = lazyregexp.New(`(?i)` + secretWord + `$`)
	// plainName is for the keys that only identify something. Results are full of them.
	plainName = lazyregexp.New(`(?i)(project|space|issue|org|organization|sort|partition|public|cache|object)[_-]?key$`)
	// namedSecret finds a name and its value inside a header, a query, a connection string or JSON.
	namedSecret  = lazyregexp.New(`(?i)([\w-]*` + secretWord + `)["']?\s*[=:]\s*["']?(?:(?:bearer|basic|token) +)?([^\s"'&;,}]+)`)
	bearerSecret = lazyregexp.New(`(?i)\bbearer +([\w.~+/=-]+)`)
	// awsSecret may start as a path does.
	awsSecret = lazyregexp.New(`^[A-Za-z0-9/+]{40}$`)
)

// Secrets are the keys that a server was given. They are taken out of its log, its errors and its results.
type Secrets []string

// SecretsOf picks the likely keys among a command's variables and arguments: by their names, and passwords in URLs.
func SecretsOf(env map[string]string, args []string) (secrets Secrets) {
	for name, value := range env {
		secrets.consider(name, value)
	}
	option := ""
	for _, arg := range args {
		secrets.consider(option, arg)
		if name, value, ok := strings.Cut(arg, "="); ok {
			secrets.consider(name, value)
		}
		option = ""
		if strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			option = arg
		}
	}
	return secrets
}

// keys returns the likely keys among an endpoint's headers, path and query.
func (e Endpoint) keys() (secrets Secrets) {
	for _, field := range e.Header {
		secrets.consider(field.Name, field.Value)
	}
	path, query, _ := strings.Cut(e.Path, "?")
	for segment := range strings.SplitSeq(path, "/") {
		if len(segment) >= shortestInPath && strings.ContainsAny(segment, "0123456789") {
			secrets.add(segment)
		}
	}
	for field := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(field, "=")
		secrets.consider(name, value)
	}
	return secrets
}

// secrets returns every part of an endpoint that could be a key.
func (e Endpoint) secrets() (secrets Secrets) {
	for _, field := range e.Header {
		secrets.add(field.Value)
	}
	for _, part := range strings.FieldsFunc(e.Path, func(r rune) bool { return strings.ContainsRune("/?&=", r) }) {
		secrets.add(part)
	}
	return secrets
}

// consider adds a value if its name says that it is a key, and the keys that stand inside it.
func (s *Secrets) consider(name, value string) {
	if u, err := url.Parse(value); err == nil && u.Host != "" {
		password, _ := u.User.Password()
		s.add(password)
	} else {
		s.addNamed(name, value)
	}
	for _, found := range namedSecret().FindAllStringSubmatch(value, -1) {
		s.addNamed(found[1], found[2])
	}
	for _, found := range bearerSecret().FindAllStringSubmatch(value, -1) {
		s.add(found[1])
	}
}

func (s *Secrets) addNamed(name, value string) {
	fileOrOption := strings.IndexAny(value, "/~.-") == 0 && !awsSecret().MatchString(value)
	if secretName().MatchString(name) && !plainName().MatchString(name) && !fileOrOption {
		s.add(value)
	}
}

// add takes a value without the scheme that may stand before it, as in "Bearer KEY".
func (s *Secrets) add(value string) {
	value = strings.TrimSpace(value)
	if _, key, ok := strings.Cut(value, " "); ok && !strings.Contains(key, " ") {
		value = key
	}
	if len(value) >= shortestSecret && !slices.Contains(*s, value) {
		*s = append(*s, value)
		// The longest goes first, or replacing a part of it would leave the rest.
		slices.SortStableFunc(*s, func(a, b string) int { return len(b) - len(a) })
	}
}

// Redact returns text without the secrets.
func (s Secrets) Redact(text string) string { return redact.New(s...).String(text) }

// inResults returns the secrets that are taken out of results too. They can stand in JSON only as text.
func (s Secrets) inResults() (long Secrets) {
	for _, secret := range s {
		if len(secret) >= shortestInResults && !strings.ContainsAny(secret, `"\`) && strings.Trim(secret, "0123456789.") != "" {
			long = append(long, secret)
		}
	}
	return long
}

// Filter returns a writer that redacts what passes on its way to w, however the writes split it.
func (s Secrets) Filter(w io.Writer) io.Writer { return redact.New(s...).Writer(w) }
