package memory

import (
	"runtime"
	"testing"
	"testing/synctest"

	"paperclip-discoverer/paperclip"
)

func TestOnlyLargeBodiesWaitForACollection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finish := make(chan struct{})
		collectGarbage = func() { <-finish }
		defer func() { collectGarbage = runtime.GC }()
		b := new(Budget)
		for range largePool / paperclip.MaxBody {
			var r Reservation
			b.TryReserve(&r, paperclip.MaxBody)
			b.Shrink(&r, 0)
		}
		reserved := make(chan bool, 2)
		for range 2 {
			go func() { reserved <- b.TryReserve(new(Reservation), paperclip.MaxBody) }()
			synctest.Wait()
		}
		var medium Reservation
		if !b.TryReserve(&medium, mediumBody) || len(reserved) > 0 {
			t.Errorf("during the collection a medium body got %v, and %d large ones went on", medium, len(reserved))
		}
		b.Shrink(&medium, 0)
		close(finish)
		if first, second := <-reserved, <-reserved; !first || !second {
			t.Error("a large body was refused")
		}
	})
}
