// A queuespec adapter. Check it with: queuespec check -- go run .
//
// To test your own queue, change the lines marked REPLACE and delete sample.go.
package main

import "queuespec/kit"

type queue = *SampleQueue // REPLACE with your queue's type.

func main() {
	// If your queue lives in memory and never polls, kit.ServeInBubble checks it faster and more exactly.
	kit.Serve(kit.Adapter[queue]{
		Hello: kit.Fields{"name": "sample", "parallel": true}, // REPLACE the name. Drop "parallel" if copies share a store.

		Reset: func(reset *kit.Call, gates *kit.Gates) (queue, error) {
			handler := func(job string) error {
				_, err := gates.Hold(job).Result() // Blocks until the checker says how the job ends.
				return err
			}
			return NewSampleQueue(reset.Concurrency, handler), nil // REPLACE: make an empty queue that runs handler.
		},

		Close: func(q queue) { q.Pause() }, // REPLACE: shut your queue down.

		// REPLACE: only "add" is required. Each further op of the protocol that your queue has gets more rules checked.
		// If the queue says no, return that error of the protocol, such as kit.Refused or kit.Refusal("stopped").
		Ops: map[string]func(queue, *kit.Call) error{
			"add":    func(q queue, c *kit.Call) error { q.Add(c.Job); return nil },
			"pause":  func(q queue, _ *kit.Call) error { q.Pause(); return nil },
			"resume": func(q queue, _ *kit.Call) error { q.Resume(); return nil },
		},
	})
}
