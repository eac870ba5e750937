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
		Hello: kit.Fields{
			"name":         "pond",
			"reset_fields": []string{"capacity"},
			"choices":      kit.Fields{"add_when_full": "blocks", "backlog_at_context_end": "dropped"},
			"panic":        true,
			"results":      true,
			"parallel":     true,
		},
		Reset: newInstance,
		Close: func(in *instance) { in.cancelParent() },
		Ops: map[string]func(*instance, *kit.Call) error{
			"add":            (*instance).add,
			"wait_job":       (*instance).waitJob,
			"observe":        (*instance).observe,
			"tune":           func(in *instance, c *kit.Call) error { in.pool.Resize(c.Concurrency); return nil },
			"stop":           func(in *instance, _ *kit.Call) error { in.pool.Stop(); return nil },
			"stop_and_wait":  func(in *instance, _ *kit.Call) error { in.pool.StopAndWait(); return nil },
			"cancel_context": func(in *instance, _ *kit.Call) error { in.cancelParent(); return nil },
		},
	})
}

func newInstance(reset *kit.Call, gates *kit.Gates) (*instance, error) {
	parent, cancelParent := context.WithCancel(context.Background())
	options := []pond.Option{pond.WithContext(parent)}
	if reset.Capacity > 0 {
		options = append(options, pond.WithQueueSize(reset.Capacity))
	}
	pool := pond.NewResultPool[string](reset.Concurrency, options...)
	return &instance{pool: pool, cancelParent: cancelParent, gates: gates}, nil
}

// add tries without blocking first, because only that call says whether the task was accepted. After the blocking
// one, a refusal shows as the task's error.
func (in *instance) add(c *kit.Call) error {
	run := func() (string, error) { return in.gates.Hold(c.Job).Result() }
	task, accepted := in.pool.TrySubmitErr(run)
	if !accepted {
		if task = in.pool.SubmitErr(run); wasRefused(task) {
			return kit.Refused
		}
	}
	in.tasks.Put(c.Job, task)
	return nil
}

func wasRefused(task pond.ResultTask[string]) bool {
	select {
	case <-task.Done():
		_, err := task.Wait()
		return errors.Is(err, pond.ErrPoolStopped) || errors.Is(err, context.Canceled)
	default:
		return false
	}
}

func (in *instance) waitJob(c *kit.Call) error {
	return in.tasks.With(c.Job, func(task pond.ResultTask[string]) error {
		if result, err := task.Wait(); err == nil {
			c.Return["result"] = result
		} else if !errors.Is(err, context.Canceled) {
			c.Return["failure"] = err.Error()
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
