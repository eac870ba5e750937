package kit

import (
	"fmt"
	"iter"
	"sync"
)

// Jobs remembers, by job name, the handle or ID that the queue gave. Its zero value is ready, for any goroutine.
type Jobs[H any] struct{ handles sync.Map }

// Put records the handle of a job that was accepted.
func (j *Jobs[H]) Put(job string, handle H) { j.handles.Store(job, handle) }

// With calls use on a job's handle.
func (j *Jobs[H]) With(job string, use func(H) error) error {
	handle, known := j.handles.Load(job)
	if !known {
		return fmt.Errorf("job %q was not added", job)
	}
	return use(handle.(H))
}

// All yields each job's name and handle.
func (j *Jobs[H]) All() iter.Seq2[string, H] {
	return func(yield func(string, H) bool) {
		j.handles.Range(func(job, handle any) bool { return yield(job.(string), handle.(H)) })
	}
}
