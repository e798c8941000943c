// Package memory bounds how much the bodies of all calls take together.
package memory

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"paperclip-discoverer/paperclip"
)

const (
	// Total is the size of a Budget.
	Total = 256 << 20
	// Bodies up to mediumBody have a pool of their own, so that stalled large ones cannot hold them up.
	mediumBody = 1 << 20
	mediumPool = 32 << 20
	largePool  = Total - mediumPool
	// Queued requests and unfinished replies may all be waiting for one reply to finish, so they always leave room for it.
	unfinishedLimit = largePool - paperclip.MaxBody
)

// collectGarbage is replaced in tests.
var collectGarbage = runtime.GC

// Budget shares out the memory for bodies. The zero value is ready for concurrent use.
type Budget struct {
	mu   sync.Mutex
	used Reservation
	// garbage is how much of the large pool was given back since the last collection that we asked for.
	garbage int64
	// collected is closed when that collection is over.
	collected chan struct{}
	// released is closed when memory is given back. It is nil while nobody waits.
	released chan struct{}
	// spooled is how many bytes of replies are on disk.
	spooled atomic.Int64
}

// Reservation is one body's part of a Budget. It lies in only one of the two pools.
type Reservation struct{ medium, large int64 }

// TryReserve grows a request's reservation to size, and reports whether there was room.
func (b *Budget) TryReserve(r *Reservation, size int64) bool {
	b.mu.Lock()
	before := r.large
	ok := b.grow(r, size, unfinishedLimit)
	b.unlockAndCollect(r.large > before)
	return ok
}

// Reserve grows a reply's reservation to at least size, and waits for room. maxSize is all that the reply can come to need.
// The last of the budget is given only as maxSize, so that two half-read replies never wait for each other.
func (b *Budget) Reserve(ctx context.Context, r *Reservation, size, maxSize int64) error {
	for {
		b.mu.Lock()
		before := r.large
		if b.grow(r, size, unfinishedLimit) || b.grow(r, maxSize, largePool) {
			b.unlockAndCollect(r.large > before)
			return nil
		}
		if b.released == nil {
			b.released = make(chan struct{})
		}
		released := b.released
		b.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Shrink gives back what a reservation has beyond size.
func (b *Budget) Shrink(r *Reservation, size int64) {
	if r.medium+r.large <= size {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.set(r, Reservation{min(r.medium, size), min(r.large, size)})
}

// IsShort reports whether more than half of either pool is taken.
func (b *Budget) IsShort() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used.medium > mediumPool/2 || b.used.large > largePool/2
}

func (b *Budget) grow(r *Reservation, size, limit int64) bool {
	switch {
	case size <= r.medium+r.large:
	case size <= mediumBody && b.used.medium-r.medium+size <= mediumPool:
		b.set(r, Reservation{medium: size})
	case b.used.large-r.large+size <= limit:
		b.set(r, Reservation{large: size})
	default:
		return false
	}
	return true
}

// unlockAndCollect unlocks b.mu. If a large body grew, it returns only when those that were given back have been freed, so that
// this one takes their place: the collector alone falls behind when many come and go at once. Other callers do not wait for that.
func (b *Budget) unlockAndCollect(grewLarge bool) {
	begins := grewLarge && b.garbage > 0 && b.used.large+b.garbage > largePool
	if begins {
		b.garbage, b.collected = 0, make(chan struct{})
	}
	collected := b.collected
	b.mu.Unlock()
	switch {
	case begins:
		collectGarbage()
		close(collected)
	case grewLarge && collected != nil:
		<-collected
	}
}

func (b *Budget) set(r *Reservation, to Reservation) {
	if b.released != nil && (to.medium < r.medium || to.large < r.large) {
		close(b.released)
		b.released = nil
	}
	b.garbage += max(r.large-to.large, 0)
	b.used.medium += to.medium - r.medium
	b.used.large += to.large - r.large
	*r = to
}
