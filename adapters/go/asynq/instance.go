package main

import (
	"bytes"
	"cmp"
	"errors"
	"log"
	"strings"
	"sync"
	"time"

	"github.com/hibiken/asynq"

	"queuespec/kit"
)

type instance struct {
	*store
	client     *asynq.Client
	inspector  *asynq.Inspector
	firstQueue string
	tasks      kit.Jobs[*asynq.TaskInfo]
	// keys keeps a key from passing to a new job while a call that names the old job is on its way.
	keys sync.RWMutex

	worker      *worker
	startWorker func() (*worker, error)
}

func newInstance(reset *kit.Call, gates *kit.Gates) (*instance, error) {
	store, err := openStore(reset.Bindings())
	if err != nil {
		return nil, err
	}
	in := &instance{
		store:       store,
		client:      asynq.NewClientFromRedisClient(store.redis),
		inspector:   asynq.NewInspectorFromRedisClient(store.redis),
		firstQueue:  reset.Bindings()[0].Name,
		startWorker: func() (*worker, error) { return startWorker(store, reset.Concurrency, gates) },
	}
	in.worker, err = in.startWorker()
	return in, err
}

func (in *instance) close() {
	in.worker.kill()
	if err := in.remove(in.tasks.All()); err != nil {
		log.Printf("cannot remove the keys of the queues %s*: %v", in.prefix, err)
	}
}

func (in *instance) add(c *kit.Call) error {
	options := []asynq.Option{
		asynq.Queue(in.prefix + cmp.Or(c.Queue, in.firstQueue)),
		asynq.MaxRetry(c.MaxRetry),
	}
	if c.Absolute {
		options = append(options, asynq.ProcessAt(time.Now().Add(c.Delay.Duration())))
	} else if c.Delay > 0 {
		options = append(options, asynq.ProcessIn(c.Delay.Duration()))
	}
	if c.Retention > 0 {
		options = append(options, asynq.Retention(c.Retention.Duration()))
	}
	if c.Key != "" {
		in.keys.Lock()
		defer in.keys.Unlock()
		options = append(options, asynq.TaskID(c.Key))
	}
	added, err := in.client.Enqueue(asynq.NewTask("job", []byte(c.Job)), options...)
	if err == nil {
		in.tasks.Put(c.Job, added)
	}
	return err
}

// lookUp reads a task afresh. It is not found if its key has passed to another job.
func (in *instance) lookUp(added *asynq.TaskInfo) (*asynq.TaskInfo, error) {
	task, err := in.inspector.GetTaskInfo(added.Queue, added.ID)
	if err == nil && !bytes.Equal(task.Payload, added.Payload) {
		return nil, asynq.ErrTaskNotFound
	}
	return task, err
}

func (in *instance) observe(c *kit.Call) error {
	jobs, lengths := kit.Fields{}, kit.Fields{}
	for job, added := range in.tasks.All() {
		switch task, err := in.lookUp(added); {
		case errors.Is(err, asynq.ErrTaskNotFound):
			jobs[job] = "deleted"
		case err != nil:
			return err
		default:
			jobs[job] = task.State.String()
		}
	}
	// No task may start while the queues are summed.
	in.fetching.Lock()
	defer in.fetching.Unlock()
	var pending, active, processed, failed int
	for _, queue := range in.queues {
		info, err := in.inspector.GetQueueInfo(queue)
		if err != nil {
			return err
		}
		lengths[strings.TrimPrefix(queue, in.prefix)] = info.Pending
		pending += info.Pending
		active += info.Active
		processed += info.ProcessedTotal
		failed += info.FailedTotal
	}
	c.Return = kit.Fields{
		"jobs": jobs, "lengths": lengths, "pending": pending, "processing": active,
		"completed": processed, "failed": failed, "successful": processed - failed,
	}
	return nil
}

func (in *instance) advance(c *kit.Call) error {
	return in.backdate(c.Seconds, "scheduled", "retry", "completed")
}

// crash ages the dead worker's leases before the next one starts, since a server looks for lost tasks as it starts
// and then only once a minute.
func (in *instance) crash(*kit.Call) error {
	in.worker.kill()
	if err := in.backdate(lease, "lease"); err != nil {
		return err
	}
	worker, err := in.startWorker()
	in.worker = worker
	return err
}
