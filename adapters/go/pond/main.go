// The queuespec adapter for pond: one result pool. docs/targets/pond.md says how the ops map.
package main

import (
	"context"
	"errors"

	"github.com/alitto/pond/v2"

	"queuespec/kit"
)

type instance struct {
	pool         pond.ResultPool[string]
	cancelParent context.CancelFunc
	gates        *kit.Gates
	tasks        kit.Jobs[pond.ResultTask[string]]
}

func main() {
	kit.ServeInBubble(kit.Adapter[*instance]{
		Hello: kit.Fields{"name": "pond", "panic": true, "results": true, "parallel": true},
		Reset: newInstance,
		Close: func(in *instance) { in.cancelParent() },
		Ops: map[string]func(*instance, *kit.Call) error{
			"add":      (*instance).add,
			"wait_job": (*instance).waitJob,
			"observe":  (*instance).observe,
			"tune":     func(in *instance, c *kit.Call) error { in.pool.Resize(c.Concurrency); return nil },
		},
	})
}

func newInstance(reset *kit.Call, gates *kit.Gates) (*instance, error) {
	parent, cancelParent := context.WithCancel(context.Background())
	options := []pond.Option{pond.WithContext(parent)}
	pool := pond.NewResultPool[string](reset.Concurrency, options...)
	return &instance{pool: pool, cancelParent: cancelParent, gates: gates}, nil
}

// add tells a refusal by the task's error, since pond returns a task either way.
func (in *instance) add(c *kit.Call) error {
	task := in.pool.SubmitErr(func() (string, error) { return in.gates.Hold(c.Job).Result() })
	select {
	case <-task.Done():
		if _, err := task.Wait(); errors.Is(err, pond.ErrPoolStopped) {
			return kit.Refused
		}
	default:
	}
	in.tasks.Put(c.Job, task)
	return nil
}

func (in *instance) waitJob(c *kit.Call) error {
	return in.tasks.With(c.Job, func(task pond.ResultTask[string]) error {
		if result, err := task.Wait(); err != nil {
			c.Return["failure"] = err.Error()
		} else {
			c.Return["result"] = result
		}
		return nil
	})
}

func (in *instance) observe(c *kit.Call) error {
	c.Return = kit.Fields{
		"pending":    in.pool.WaitingTasks(),
		"processing": in.pool.RunningWorkers(),
		"completed":  in.pool.CompletedTasks(),
		"successful": in.pool.SuccessfulTasks(),
		"failed":     in.pool.FailedTasks(),
	}
	return nil
}
