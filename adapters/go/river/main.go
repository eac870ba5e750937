// The queuespec adapter for River, on the PostgreSQL at QUEUESPEC_POSTGRES_URL. docs/targets/river.md says how the ops map.
package main

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"queuespec/kit"
)

type (
	op     = func(*instance, *kit.Call) error
	client = river.Client[pgx.Tx]
)

func main() {
	kit.ServeInBubble(kit.Adapter[*instance]{
		Hello: kit.Fields{
			"name":         "river",
			"add_fields":   []string{"delay", "absolute", "max_retry", "priority", "key"},
			"reset_fields": []string{"priority"},
			"choices": kit.Fields{
				"start_while_stopping": "waits", "cancel_when_active": "signals",
				"scheduled_rejoins": "anywhere", "retry_rejoins": "anywhere",
				"success_spends_retry": "with_the_same_back_off",
			},
			"priorities": 4,
			"backoffs":   [][2]float64{{0.9, 1.1}, {14.4, 17.6}, {72.9, 89.1}, {230.4, 281.6}},
			// Outcomes are written in batches. The others reach the worker by NOTIFY.
			"lag":              kit.Fields{"finish": 0.3, "pause": 0.1, "resume": 0.1, "cancel": 0.1},
			"undefined":        kit.Fields{"pause": []string{"initiated"}, "resume": []string{"initiated"}, "stop": []string{"stopping"}},
			"panic":            true,
			"skip_retry":       true,
			"timer_resolution": 0.05,
			"lease":            0,
			"parallel":         true,
		},
		Reset: newInstance,
		Close: (*instance).close,
		Ops: map[string]op{
			"add":           (*instance).add,
			"start":         (*instance).start,
			"stop_and_wait": (*instance).stopAndWait,
			"pause":         onQueue((*client).QueuePause),
			"resume":        onQueue((*client).QueueResume),
			"cancel":        (*instance).cancelJob,
			"run_now":       onJob((*client).JobRetry),
			"delete":        onJob((*client).JobDelete),
			"purge":         (*instance).purge,
			"observe":       (*instance).observe,
			"crash":         (*instance).crash,
			"settle":        (*instance).settle,
			"advance":       (*instance).advance,
		},
		Refusals: map[error]kit.Refusal{rivertype.ErrNotFound: "not_found", rivertype.ErrJobRunning: "wrong_state"},
	})
}

func onQueue(method func(*client, context.Context, string, *river.QueuePauseOpts) error) op {
	return func(in *instance, _ *kit.Call) error { return method(in.client, background, river.QueueDefault, nil) }
}

func onJob(method func(*client, context.Context, int64) (*rivertype.JobRow, error)) op {
	return func(in *instance, c *kit.Call) error {
		return in.ids.With(c.Job, func(id int64) error {
			_, err := method(in.client, background, id)
			// JobRetry passes on the database's error when another job holds the key.
			if failure := new(pgconn.PgError); errors.As(err, &failure) && failure.ConstraintName == "river_job_unique_idx" {
				return kit.Refused
			}
			return err
		})
	}
}
