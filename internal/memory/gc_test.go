package memory

import (
	"testing"
	"time"
)

func TestGarbageMayGatherOnlyUnderLoadAndOnASmallHeap(t *testing.T) {
	var p pacer
	now := time.Now()
	for i, step := range []struct {
		after   time.Duration
		live    uint64
		percent int
	}{
		{0, 2 << 20, 200},
		{time.Millisecond, 2 << 20, 200},
		{time.Millisecond, 2 << 20, 200},
		{time.Millisecond, 2 << 20, 200},
		{time.Millisecond, 2 << 20, 800},
		{500 * time.Millisecond, 8 << 20, 400},
		{time.Millisecond, 100 << 20, 200},
		{time.Millisecond, 8 << 20, 400},
		{time.Minute, 2 << 20, 200},
		{time.Millisecond, 2 << 20, 200},
	} {
		now = now.Add(step.after)
		if got := p.next(now, step.live); got != step.percent {
			t.Errorf("collection %d: GOGC is %d, want %d", i, got, step.percent)
		}
	}
}
