// Package redact takes secrets out of text, however it is split and however JSON or a URL escapes them.
package redact

import (
	"slices"
	"strconv"
	"strings"

	"paperclip-discoverer/internal/rawjson"
)

const (
	// Mask stands where a secret was.
	Mask = "[key]"
	// A key shorter than minKey, such as "none", is also an ordinary word.
	minKey = 8
	bearer = "Bearer "
)

// Secrets is a set of texts that must not be passed on. It never changes, and nil is the empty set.
type Secrets struct {
	// texts has the longest first, or masking a part of it would leave the rest.
	texts []string
	mask  string
	// starts is set for each byte with which a secret may begin.
	starts [256]bool
}

// New returns the set of those texts, none of which may be empty.
func New(texts ...string) *Secrets {
	if len(texts) == 0 {
		return nil
	}
	s := &Secrets{texts: slices.Clone(texts), mask: Mask}
	slices.SortStableFunc(s.texts, func(a, b string) int { return len(b) - len(a) })
	s.starts['\\'], s.starts['%'] = true, true
	for _, text := range texts {
		s.starts[text[0]] = true
	}
	return s
}

// Key returns the set for a service's key, if it has one. A short key counts only as an Authorization header has it.
func Key(key string) *Secrets {
	switch {
	case key == "":
		return nil
	case len(key) >= minKey:
		return New(key)
	}
	s := New(bearer + key)
	s.mask = bearer + Mask
	return s
}

// IsTelling reports whether the start of a secret is too long to be a word that a text ends in by chance, as "token" may.
// One that is not has under half of the secret, or at most three bytes.
func (s *Secrets) IsTelling(start string) bool {
	const least = 4
	return len(start) >= min(max(len(s.texts[len(s.texts)-1])/2, least), minKey)
}

// Scan calls found with the place of each secret in text, and with what is to replace it. If more text
// may follow, it stops where that could complete a secret. It returns the place at which it stopped.
func (s *Secrets) Scan(text string, more bool, found func(start, end int, mask string)) int {
	for i := 0; s != nil && i < len(text); i++ {
		if !s.starts[text[i]] {
			continue
		}
		switch length := s.match(text[i:], more); {
		case length > 0:
			found(i, i+length, s.mask)
			i += length - 1
		case length == incomplete:
			return i
		case strings.HasPrefix(text[i:], `\\`):
			i++ // an escaped backslash starts no escape
		}
	}
	return len(text)
}

// String returns text without the secrets.
func (s *Secrets) String(text string) string {
	return rawjson.View(s.Bytes(rawjson.Value(text).Bytes()))
}

// Bytes returns text without the secrets. It copies only a text that has one.
func (s *Secrets) Bytes(text []byte) []byte {
	masked, _ := s.cut(text, false)
	return masked
}

// cut is Scan that returns the text before the place where it stopped, masked, and the rest.
func (s *Secrets) cut(text []byte, more bool) (masked, rest []byte) {
	copied := 0
	stop := s.Scan(rawjson.View(text), more, func(start, end int, mask string) {
		masked, copied = append(append(masked, text[copied:start]...), mask...), end
	})
	if copied == 0 {
		return text[:stop], text[stop:]
	}
	return append(masked, text[copied:stop]...), text[stop:]
}

// The results of a match, beside the length of the text that matched.
const (
	mismatch   = 0
	incomplete = -1
)

func (s *Secrets) match(text string, more bool) int {
	for _, secret := range s.texts {
		if length := matchSecret(text, secret); length > 0 || length == incomplete && more {
			return length
		}
	}
	return mismatch
}

func matchSecret(text, secret string) (length int) {
	if strings.HasPrefix(text, secret) { // it may hold what looks like an escape
		return len(secret)
	}
	for i := range len(secret) {
		n := matchByte(text[length:], secret[i])
		if n == mismatch && strings.HasPrefix(secret, text) {
			return incomplete
		}
		if n <= 0 {
			return n
		}
		length += n
	}
	return length
}

// matchByte matches the start of text with one byte: as it is, or escaped as in \/, \u002f or %2F.
func matchByte(text string, want byte) int {
	if text == "" {
		return incomplete
	}
	for _, opening := range [...]string{`\u00`, "%"} {
		if text[0] != opening[0] || !strings.HasPrefix(opening, text[:min(len(text), len(opening))]) {
			continue
		}
		code := strconv.FormatUint(0x100+uint64(want), 16)[1:]
		digits := text[min(len(text), len(opening)):min(len(text), len(opening)+2)]
		switch {
		case strings.EqualFold(digits, code):
			return len(opening) + 2
		case strings.EqualFold(digits, code[:len(digits)]):
			return incomplete
		}
	}
	switch {
	case len(text) > 1 && text[0] == '\\' && text[1] == want && strings.IndexByte(`/"\`, want) >= 0:
		return 2
	case text[0] == want:
		return 1
	}
	return mismatch
}
