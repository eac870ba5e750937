package kit

import (
	"math/rand/v2"
	"runtime"
	"sync/atomic"
)

// maxStaggerBits bounds how long a racer lingers after the barrier: 2^16 turns of a loop, some tens of microseconds.
const maxStaggerBits = 16

// race runs each call on a goroutine of its own, and releases them together.
//
// The barrier spins, since goroutines that a channel wakes tend to run one after another on the waker's thread.
func race(calls []func()) {
	var arrived atomic.Int32
	for _, call := range calls {
		go func() {
			stagger := rand.N(1 << rand.N(maxStaggerBits+1))
			arrived.Add(1)
			for int(arrived.Load()) < len(calls) {
				runtime.Gosched()
			}
			// Many races need one call to land just as a goroutine that another woke gets going.
			for range stagger {
				arrived.Load()
			}
			call()
		}()
	}
}
