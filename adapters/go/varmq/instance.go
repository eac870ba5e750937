package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/goptics/varmq"

	"queuespec/kit"
)

var strategies = map[string]varmq.Strategy{
	"rank": varmq.Priority, "round_robin": varmq.RoundRobin, "longest": varmq.MaxLen, "shortest": varmq.MinLen,
}

// A job is Created or Finished only in passing. The protocol has no name for those, so observe leaves such a job out.
var jobStates = map[string]string{"Queued": "pending", "Processing": "active", "Closed": "deleted"}

// The result is `any` so that the nil of a cancelled job differs from every value.
type handle = varmq.EnqueuedResultJob[any]

// queue hides that a plain queue and a priority queue have different Add methods.
type queue struct {
	varmq.IExternalBaseQueue
	add func(*kit.Call) (handle, bool)
}

type instance struct {
	worker       varmq.IResultWorkerBinder[string, any]
	cancelParent context.CancelFunc
	queues       map[string]queue
	firstQueue   string
	jobs         kit.Jobs[handle]
}

func newInstance(reset *kit.Call, gates *kit.Gates) (*instance, error) {
	parent, cancelParent := context.WithCancel(context.Background())
	worker := varmq.NewResultWorker(
		func(job varmq.Job[string]) (any, error) { return gates.Hold(job.Data()).Result() },
		varmq.WithConcurrency(reset.Concurrency),
		varmq.WithAutoRun(reset.AutoRun == nil || *reset.AutoRun),
		varmq.WithStrategy(strategies[cmp.Or(reset.Strategy, "rank")]),
		varmq.WithContext(parent),
	)
	in := &instance{worker: worker, cancelParent: cancelParent, queues: map[string]queue{}}
	for _, binding := range reset.Bindings() {
		in.firstQueue = cmp.Or(in.firstQueue, binding.Name)
		in.queues[binding.Name] = in.bind(binding, reset)
	}
	return in, nil
}

func (in *instance) bind(binding kit.Queue, reset *kit.Call) queue {
	options := []varmq.QueueConfigFunc{varmq.WithQueueCapacity(reset.Capacity)}
	if binding.Rank != nil {
		options = append(options, varmq.WithQueuePriority(*binding.Rank))
	}
	if reset.Priority > 0 {
		q := in.worker.BindPriorityQueue(options...)
		return queue{q, func(c *kit.Call) (handle, bool) { return q.Add(c.Job, int(c.Priority)) }}
	}
	q := in.worker.BindQueue(options...)
	return queue{q, func(c *kit.Call) (handle, bool) { return q.Add(c.Job) }}
}

func (in *instance) queueOf(c *kit.Call) queue { return in.queues[cmp.Or(c.Queue, in.firstQueue)] }

func (in *instance) add(c *kit.Call) error {
	job, accepted := in.queueOf(c).add(c)
	if !accepted {
		return kit.Refused
	}
	in.jobs.Put(c.Job, job)
	return nil
}

func (in *instance) cancel(c *kit.Call) error { return in.jobs.With(c.Job, handle.Close) }

func (in *instance) waitJob(c *kit.Call) error {
	return in.jobs.With(c.Job, func(job handle) error {
		job.Wait()
		if result, err := job.Result(); err != nil {
			c.Return["failure"] = err.Error()
		} else if result != nil {
			c.Return["result"] = result
		}
		return nil
	})
}

func (in *instance) purge(c *kit.Call) error {
	for name, q := range in.queues {
		if c.Queue == "" || c.Queue == name {
			q.Purge()
		}
	}
	return nil
}

func (in *instance) closeQueue(c *kit.Call) error { return in.queueOf(c).Close() }

func (in *instance) observe(c *kit.Call) error {
	jobs, lengths, metrics := kit.Fields{}, kit.Fields{}, in.worker.Metrics()
	for name, job := range in.jobs.All() {
		if state, named := jobStates[job.Status()]; named {
			jobs[name] = state
		}
	}
	for name, q := range in.queues {
		lengths[name] = q.Len()
	}
	c.Return = kit.Fields{
		"status":     strings.ToLower(in.worker.Status()),
		"pending":    in.worker.NumPending(),
		"processing": in.worker.NumProcessing(),
		"jobs":       jobs,
		"lengths":    lengths,
		"submitted":  metrics.Submitted(),
		"completed":  metrics.Completed(),
		"successful": metrics.Successful(),
		"failed":     metrics.Failed(),
		"context":    "live",
	}
	if in.worker.Context().Err() != nil {
		c.Return["context"] = "cancelled"
	}
	return nil
}
