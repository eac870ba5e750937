// The queuespec adapter for Asynq: a Client, an Inspector and a Server, on the Redis at QUEUESPEC_REDIS_URL.
package main

import (
	"errors"
	"strings"

	"github.com/hibiken/asynq"

	"queuespec/kit"
)

type op = func(*instance, *kit.Call) error

func main() {
	kit.Serve(kit.Adapter[*instance]{
		Hello: kit.Fields{
			"name":             "asynq",
			"profile":          "asynq",
			"add_fields":       []string{"delay", "absolute", "max_retry", "retention", "key", "queue"},
			"reset_fields":     []string{"queues"},
			"panic":            true,
			"skip_retry":       true,
			"revoke":           true,
			"backoffs":         backOffs(),
			"timer_resolution": 1,
			"lease":            lease,
			"parallel":         true,
		},
		Reset: newInstance,
		Close: (*instance).close,
		Ops: map[string]op{
			"add":     (*instance).add,
			"observe": (*instance).observe,
			"advance": (*instance).advance,
			"crash":   (*instance).crash,
			"stop":    func(in *instance, _ *kit.Call) error { in.worker.server.Stop(); return nil },

			"run_now": onTask((*asynq.Inspector).RunTask),
			"archive": onTask((*asynq.Inspector).ArchiveTask),
			"delete":  onTask((*asynq.Inspector).DeleteTask),

			"pause":  onQueues((*asynq.Inspector).PauseQueue),
			"resume": onQueues((*asynq.Inspector).UnpauseQueue),
			"purge":  onQueues(purge),
		},
		Refusals: map[error]kit.Refusal{asynq.ErrTaskIDConflict: kit.Refused, asynq.ErrTaskNotFound: "not_found"},
	})
}

func onTask(method func(*asynq.Inspector, string, string) error) op {
	return func(in *instance, c *kit.Call) error {
		in.keys.RLock()
		defer in.keys.RUnlock()
		return in.tasks.With(c.Job, func(added *asynq.TaskInfo) error {
			if _, err := in.lookUp(added); err != nil {
				return err
			}
			return refusalByText(method(in.inspector, added.Queue, added.ID))
		})
	}
}

// onQueues makes one step of a call that Asynq offers queue by queue: the server fetches nothing meanwhile.
func onQueues(method func(*asynq.Inspector, string) error) op {
	return func(in *instance, c *kit.Call) error {
		in.fetching.Lock()
		defer in.fetching.Unlock()
		for _, queue := range in.queues {
			if c.Queue != "" && queue != in.prefix+c.Queue {
				continue
			}
			if err := method(in.inspector, queue); err != nil {
				return refusalByText(err)
			}
		}
		return nil
	}
}

// purge empties pending last, so that a task which falls due meanwhile does not slip through.
func purge(inspector *asynq.Inspector, queue string) error {
	_, scheduled := inspector.DeleteAllScheduledTasks(queue)
	_, retry := inspector.DeleteAllRetryTasks(queue)
	_, pending := inspector.DeleteAllPendingTasks(queue)
	return errors.Join(scheduled, retry, pending)
}

// refusalByText names the refusals for which Asynq exports no error value.
func refusalByText(err error) error {
	refusals := map[string]kit.Refusal{
		"FAILED_PRECONDITION": "wrong_state", "is already paused": "paused", "is not paused": "running",
	}
	for text, refusal := range refusals {
		if err != nil && strings.Contains(err.Error(), text) {
			return refusal
		}
	}
	return err
}
