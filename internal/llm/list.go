package llm

import "iter"

const (
	// maxKept is how many messages and parts, or tools, a List keeps in memory. It keeps one more for each textPerKept bytes of text.
	maxKept, textPerKept = 2048, 512
	// syntaxPerPiece is about what JSON adds around a message, a part or a tool.
	syntaxPerPiece = 64
)

// List is a request's messages or tools. One of very many short items is read from the caller's
// body again at each use, since it would otherwise take many times the body's size. Any other is kept.
type List[T any] struct {
	kept []T
	read func(emit func(*T)) error

	length, pieces       int
	text, images, weight int
}

func readList[T any](read func(emit func(*T)) error, count func(*List[T], *T), clone func(T) T) (List[T], error) {
	var l List[T]
	err := read(func(item *T) {
		l.length++
		count(&l, item)
		if l.pieces > maxKept+l.text/textPerKept {
			l.kept, l.read = nil, read
		} else if l.read == nil {
			l.kept = append(l.kept, clone(*item))
		}
	})
	return l, err
}

func (l *List[T]) add(text int) {
	l.pieces, l.text, l.weight = l.pieces+1, l.text+text, l.weight+text+syntaxPerPiece
}

// Len returns the number of items.
func (l List[T]) Len() int { return l.length }

// All yields the items in order. Each is valid only until the next, and must not be changed.
func (l List[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i := range l.kept {
			if !yield(&l.kept[i]) {
				return
			}
		}
		if l.read != nil {
			more := true
			_ = l.read(func(item *T) { more = more && yield(item) }) // it was read once with no error
		}
	}
}
