package kit

import (
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// ServeInBubble is Serve inside a testing/synctest bubble, which adds an exact `settle` and an `advance`.
//
// It suits a queue that lives in memory and never polls: in the bubble, time moves only by `advance`, and a goroutine
// that waits for the network keeps `settle` from returning. For any other queue, put a `settle` and an `advance` of
// your own in Ops. They may call synctest.Wait and time.Sleep.
func ServeInBubble[Q any](adapter Adapter[Q]) {
	s := newServer(adapter)
	s.inline["settle"] = func(*Call) error {
		synctest.Wait()
		return nil
	}
	s.inline["advance"] = func(call *Call) error {
		time.Sleep(call.Seconds.Duration())
		return nil
	}
	for name := range s.inline {
		if adapter.Ops[name] != nil {
			s.inline[name] = func(call *Call) error { return s.bind(name)(call) }
		}
	}
	serve := func(*testing.T) {
		s.serve()
		os.Exit(0) // Returning would wait for calls that are blocked for good.
	}
	// Only a test can open a bubble, and testing.Main runs one without `go test`.
	test := testing.InternalTest{Name: "adapter", F: func(t *testing.T) { synctest.Test(t, serve) }}
	matchAll := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(matchAll, []testing.InternalTest{test}, nil, nil)
}
