// Races of VarMQ v1.7.1. Copy this into a module that requires that release, and use `go run .`.
package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/goptics/varmq"
)

// within repeats an attempt until it shows the bug, for 20 s at most.
func within(bug string, shows func() bool) {
	for tries, began := 1, time.Now(); time.Since(began) < 20*time.Second; tries++ {
		if shows() {
			fmt.Printf("BUG: %s (try %d)\n", bug, tries)
			return
		}
	}
}

func main() {
	within("a job was running after PauseAndWait had returned", func() bool {
		var paused, ranWhilePaused atomic.Bool
		worker := varmq.NewWorker(func(varmq.Job[int]) { ranWhilePaused.Store(paused.Load()) })
		queue := worker.BindQueue()
		defer worker.Stop()
		go queue.Add(1)
		time.Sleep(time.Microsecond)
		paused.Store(worker.PauseAndWait() == nil)
		time.Sleep(50 * time.Microsecond)
		return ranWhilePaused.Load()
	})

	started, release := make(chan bool), make(chan bool)
	queue := varmq.NewWorker(func(varmq.Job[int]) { started <- true; <-release }).BindQueue()
	queue.Add(0)
	<-started
	within("a running job said that it was queued", func() bool {
		release <- true
		job, _ := queue.Add(1)
		<-started
		return job.Status() == "Queued"
	})

	// This one ends in a panic.
	idle := varmq.NewWorker(func(varmq.Job[int]) {}).BindQueue()
	within("", func() bool {
		job, _ := idle.Add(1)
		job.Close()
		return false
	})
}
