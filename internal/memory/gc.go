package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// heapLimit lets all fit a cap of 512 MB, with the holes that large bodies leave in the heap.
	heapLimit = Total + 48<<20
	// calmPercent is the GOGC of an agent that is not under load.
	calmPercent = 200
	// loadHeadroom is how much garbage may gather between collections under load.
	// With a heap of a few megabytes, collecting at calmPercent took a quarter of a large chat's CPU time.
	loadHeadroom = 32 << 20
	// The runtime applies GOGC to a heap of at least this size.
	smallestHeap = 4 << 20
	// The agent is under load from loadCycles collections in a row that each came within loadInterval.
	loadCycles   = 4
	loadInterval = time.Second
)

// TuneGC suits the process's garbage collector to a heap that is mostly tiny, and now and then holds a whole Budget.
// It leaves the collector alone if GOGC or GOMEMLIMIT is set.
func TuneGC() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(calmPercent)
	debug.SetMemoryLimit(heapLimit)
	(&pacer{percent: calmPercent}).awaitCollection()
	go func() {
		// An idle agent would otherwise keep megabytes of garbage.
		for range time.Tick(time.Minute) {
			debug.FreeOSMemory()
		}
	}()
}

// pacer sets GOGC after each collection.
type pacer struct {
	percent int
	last    time.Time
	// quickCycles is how many collections in a row came within loadInterval.
	quickCycles int
}

// awaitCollection has the runtime call collected when it next frees garbage.
func (p *pacer) awaitCollection() {
	runtime.AddCleanup(new(*byte), (*pacer).collected, p)
}

func (p *pacer) collected() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if percent := p.next(time.Now(), live[0].Value.Uint64()); percent != p.percent {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
	p.awaitCollection()
}

// next notes a collection that left live bytes, and returns the GOGC for the next one.
func (p *pacer) next(now time.Time, live uint64) int {
	p.quickCycles++
	if now.Sub(p.last) > loadInterval {
		p.quickCycles = 0
	}
	p.last = now
	if p.quickCycles < loadCycles {
		return calmPercent
	}
	// Whole hundreds change seldom, and each change stops the world.
	return max(calmPercent, 100*int(loadHeadroom/max(live, smallestHeap)))
}
