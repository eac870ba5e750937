package main

import (
	"log"
	"sync"
)

// SampleQueue stands in for your queue. It runs jobs in order, up to a limit at once.
type SampleQueue struct {
	mutex     sync.Mutex
	handler   func(job string) error
	pending   []string
	freeSlots int
	paused    bool
}

func NewSampleQueue(concurrency int, handler func(job string) error) *SampleQueue {
	return &SampleQueue{handler: handler, freeSlots: concurrency}
}

func (q *SampleQueue) Add(job string) { q.update(func() { q.pending = append(q.pending, job) }) }
func (q *SampleQueue) Pause()         { q.update(func() { q.paused = true }) }
func (q *SampleQueue) Resume()        { q.update(func() { q.paused = false }) }

// update makes a change, then starts every job that may now run.
func (q *SampleQueue) update(change func()) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	change()
	for !q.paused && q.freeSlots > 0 && len(q.pending) > 0 {
		go q.run(q.pending[0])
		q.pending = q.pending[1:]
		q.freeSlots--
	}
}

func (q *SampleQueue) run(job string) {
	if err := q.handler(job); err != nil {
		log.Printf("job %s failed: %v", job, err)
	}
	q.update(func() { q.freeSlots++ })
}
