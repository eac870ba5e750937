// pond v2.7.3 accepts a task after Stop has returned. Use `go run THIS_FILE` in a module that requires that release.
package main

import (
	"log"

	"github.com/alitto/pond/v2"
)

func main() {
	accepted := 0
	for range 1000 {
		pool := pond.NewPool(1)
		stopped := pool.Stop()
		if _, ok := pool.TrySubmit(func() {}); ok {
			accepted++
		}
		stopped.Wait()
	}
	if accepted > 0 {
		log.Fatalf("BUG: a stopped pool accepted a task, in %d of 1000 tries", accepted)
	}
}
