package responses

import (
	"container/list"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"paperclip-discoverer/internal/rawjson"
)

const (
	storeSize = 64 << 20
	storeTime = time.Hour
	// An input up to copyLimit is copied out of its request. A larger one keeps the whole body in memory instead.
	copyLimit = 1 << 20
	// entrySize is about what a response costs beyond its text.
	entrySize = 512

	// idPrefix tells the agent's ids from those of a service that is passed through.
	idPrefix = "resp_local_"
)

// Store keeps responses in memory, for "previous_response_id" and references to items. The zero Store is ready to use.
type Store struct {
	mu   sync.Mutex
	byID map[string]*stored
	// order has the responses that can be found, oldest first.
	order list.List
	size  int
	// expiry is set while the store has any response.
	expiry *time.Timer
}

// stored is one turn. It shares the turns before it with their own responses.
type stored struct {
	id, origin    string
	previous      *stored
	input, output rawjson.Value
	expires       time.Time
	size          int
	// users counts the store itself and each later turn. A turn is charged for while it has any.
	users int
}

// IsStored reports whether a request names a response or an item that only the agent can have.
func IsStored(body rawjson.Object) bool {
	if strings.HasPrefix(string(body.Get("previous_response_id").Text()), idPrefix) {
		return true
	}
	input, found := body.Get("input"), false
	if strings.Contains(string(input), idPrefix[len("resp"):]) {
		_ = input.EachObject(func(_ int, item rawjson.Object) error {
			found = found || strings.Contains(string(item.Get("id")), idPrefix[len("resp"):])
			return nil
		})
	}
	return found
}

// itemID returns the id of a response's i-th item.
func itemID(prefix, responseID string, i int) string {
	return prefix + strings.TrimPrefix(responseID, "resp") + "_" + strconv.Itoa(i)
}

// splitItemID is the reverse of itemID. For any other text it returns no response's id.
func splitItemID(id string) (responseID string, i int) {
	first, last := strings.IndexByte(id, '_'), strings.LastIndexByte(id, '_')
	i, _ = strconv.Atoi(id[last+1:])
	if first == last || i < 0 || strconv.Itoa(i) != id[last+1:] {
		return "", 0
	}
	return "resp" + id[first:last], i
}

// items returns the output of a response, if that is stored.
func (s *Store) items(id, origin string) (items []rawjson.Value) {
	if turn := s.find(id, origin); turn != nil {
		_ = turn.output.Each(func(_ int, item rawjson.Value) error {
			items = append(items, item)
			return nil
		})
	}
	return items
}

func (s *Store) find(id, origin string) *stored {
	s.mu.Lock()
	defer s.mu.Unlock()
	if turn := s.byID[id]; turn != nil && turn.output != "" && turn.origin == origin && time.Now().Before(turn.expires) {
		return turn
	}
	return nil
}

// history returns the inputs and outputs of a conversation, oldest first.
func (t *stored) history() (items []rawjson.Value) {
	for ; t != nil; t = t.previous {
		items = append(items, t.output, t.input)
	}
	slices.Reverse(items)
	return items
}

// add stores a turn with the input of its request. It cannot be found until it is finished.
func (s *Store) add(turn *stored, request rawjson.Object) {
	turn.input, turn.expires, turn.size = request.Get("input"), time.Now().Add(storeTime), entrySize
	if len(turn.input) <= copyLimit {
		turn.input, turn.size = rawjson.Value(strings.Clone(string(turn.input))), turn.size+len(turn.input)
	} else {
		for _, field := range request {
			turn.size += len(field.Name) + len(field.Value)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for t := turn; t != nil; t = t.previous {
		t.users++
		if t.users > 1 {
			break
		}
		s.size += t.size
	}
	if s.byID == nil {
		s.byID = map[string]*stored{}
	}
	s.byID[turn.id] = turn
	s.order.PushBack(turn)
	s.evict()
}

// finish gives its output to a turn that was added, unless that has been forgotten since.
func (s *Store) finish(id string, output rawjson.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if turn := s.byID[id]; turn != nil {
		turn.output, turn.size, s.size = output, turn.size+len(output), s.size+len(output)
		s.evict()
	}
}

// evict forgets the oldest responses while they have expired or the store is too large. s.mu must be held.
func (s *Store) evict() {
	for s.order.Len() > 0 {
		oldest := s.order.Front().Value.(*stored)
		if left := time.Until(oldest.expires); left > 0 && s.size <= storeSize {
			if s.expiry == nil {
				s.expiry = time.AfterFunc(left, s.expire)
			}
			return
		}
		s.order.Remove(s.order.Front())
		delete(s.byID, oldest.id)
		for t := oldest; t != nil; t = t.previous {
			t.users--
			if t.users > 0 {
				break
			}
			s.size -= t.size
		}
	}
}

func (s *Store) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiry = nil
	s.evict()
}
