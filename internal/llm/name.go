package llm

import "strings"

// PlainName returns a tool's name, or a call's id, in the characters that every model API allows. Any other becomes an underscore.
func PlainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}
