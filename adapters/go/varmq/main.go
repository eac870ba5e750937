// The queuespec adapter for VarMQ: one result worker and its in-memory queues.
package main

import (
	"github.com/goptics/varmq"

	"queuespec/kit"
)

type op = func(*instance, *kit.Call) error

func main() {
	// Every reset names its own limit and strategy, so these defaults show only if the library ignores one.
	varmq.DefaultConcurrency(17)
	varmq.DefaultStrategy(varmq.MaxLen)

	kit.ServeInBubble(kit.Adapter[*instance]{
		Hello: kit.Fields{
			"name":         "varmq",
			"profile":      "varmq",
			"choices":      kit.Fields{"exhausted": "dropped"},
			"add_fields":   []string{"priority", "queue"},
			"reset_fields": []string{"priority", "capacity", "queues", "strategy"},
			"panic":        true,
			"results":      true,
			"parallel":     true,
		},
		Reset: newInstance,
		Close: func(in *instance) { in.cancelParent() },
		Ops: map[string]op{
			"add":         (*instance).add,
			"cancel":      (*instance).cancel,
			"wait_job":    (*instance).waitJob,
			"purge":       (*instance).purge,
			"close_queue": (*instance).closeQueue,
			"observe":     (*instance).observe,

			"start":          statusCall(varmq.Worker.Start),
			"pause":          statusCall(varmq.Worker.Pause),
			"resume":         statusCall(varmq.Worker.Resume),
			"stop":           statusCall(varmq.Worker.Stop),
			"restart":        statusCall(varmq.Worker.Restart),
			"wait_and_pause": statusCall(varmq.Worker.WaitAndPause),
			"pause_and_wait": statusCall(varmq.Worker.PauseAndWait),
			"wait_and_stop":  statusCall(varmq.Worker.WaitAndStop),
			"stop_and_wait":  statusCall(varmq.Worker.StopAndWait),

			"wait":               wait(varmq.Worker.Wait),
			"wait_until_idle":    wait(varmq.Worker.WaitUntilIdle),
			"wait_until_paused":  wait(varmq.Worker.WaitUntilPaused),
			"wait_until_stopped": wait(varmq.Worker.WaitUntilStopped),

			"tune":           func(in *instance, c *kit.Call) error { return in.worker.TunePool(c.Concurrency) },
			"cancel_context": func(in *instance, _ *kit.Call) error { in.cancelParent(); return nil },
		},
		Refusals: map[error]kit.Refusal{
			varmq.ErrRunningWorker:    "running",
			varmq.ErrNotRunningWorker: "not_running",
			varmq.ErrWorkerPausing:    "pausing",
			varmq.ErrWorkerPaused:     "paused",
			varmq.ErrWorkerStopping:   "stopping",
			varmq.ErrWorkerStopped:    "stopped",
			varmq.ErrSameConcurrency:  "same_concurrency",
			varmq.ErrJobProcessing:    "job_active",
			varmq.ErrJobAlreadyClosed: "job_closed",
		},
	})
}

func statusCall(method func(varmq.Worker) error) op {
	return func(in *instance, _ *kit.Call) error { return method(in.worker) }
}

func wait(method func(varmq.Worker)) op {
	return func(in *instance, _ *kit.Call) error { method(in.worker); return nil }
}
