package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"queuespec/kit"
)

var (
	silent     = slog.New(slog.DiscardHandler)
	background = context.Background()
)

type args struct {
	Job string `json:"job"`
	Key string `json:"key" river:"unique"`
}

func (args) Kind() string { return "job" }

type instance struct {
	concurrency int
	gates       *kit.Gates
	clock       jobClock
	ids         kit.Jobs[int64]
	// restarted says that a client has started since the last settle, and has yet to schedule or rescue jobs.
	restarted atomic.Bool
	cancelled atomic.Bool

	*worker
	// crashed holds the earlier workers, whose handlers are held until the instance is discarded.
	crashed []*worker
}

type worker struct {
	client *client
	ctx    context.Context
	cancel context.CancelFunc
	dead   atomic.Bool
	// lifecycle stands in for the mutex that Stop holds until it is done, since a wait for a mutex would stop the bubble.
	lifecycle chan struct{}
}

func newInstance(reset *kit.Call, gates *kit.Gates) (*instance, error) {
	lookForNotifications()
	in := &instance{concurrency: reset.Concurrency, gates: gates}
	if err := execute("DELETE FROM $schema.river_job; DELETE FROM $schema.river_queue; DELETE FROM $schema.river_leader"); err != nil {
		return nil, err
	}
	if err := in.newWorker(); err != nil || (reset.AutoRun != nil && !*reset.AutoRun) {
		return in, err
	}
	return in, in.exclusively(in.client.Start, in.ctx)
}

func (in *instance) newWorker() error {
	pool, _ := database()
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(in.work))
	made, err := river.NewClient[pgx.Tx](driver{riverpgxv5.New(pool)}, &river.Config{
		Queues:     map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: in.concurrency}},
		Workers:    workers,
		Schema:     schema,
		Logger:     silent,
		Test:       river.TestConfig{Time: &in.clock},
		JobTimeout: 24 * time.Hour, // The default, a minute of the bubble's time, would pass in a few steps.
	})
	w := &worker{client: made, lifecycle: make(chan struct{}, 1)}
	w.ctx, w.cancel = context.WithCancel(context.WithValue(background, killed{}, &w.dead))
	in.worker = w
	return err
}

func (in *instance) work(ctx context.Context, job *river.Job[args]) error {
	outcome := in.gates.HoldContext(ctx, job.Args.Job)
	_, err := outcome.Result()
	if outcome.Kind == "skip_retry" {
		return river.JobCancel(err)
	}
	return err
}

func (in *instance) close() {
	for _, w := range append(in.crashed, in.worker) {
		w.stopAndWait(nil)
		w.cancel()
	}
}

func (in *instance) start(*kit.Call) error {
	defer in.restarted.Store(true)
	return in.exclusively(in.client.Start, in.ctx)
}

func (w *worker) stopAndWait(*kit.Call) error { return w.exclusively(w.client.Stop, background) }

func (w *worker) exclusively(method func(context.Context) error, ctx context.Context) error {
	w.lifecycle <- struct{}{}
	defer func() { <-w.lifecycle }()
	return method(ctx)
}

// crash ages the dead worker's jobs, so that the next one rescues them as soon as it is the leader.
func (in *instance) crash(*kit.Call) error {
	in.dead.Store(true)
	in.cancel()
	in.crashed = append(in.crashed, in.worker)
	aged := execute("UPDATE $schema.river_job SET attempted_at = 'epoch' WHERE state = 'running'; DELETE FROM $schema.river_leader")
	if err := errors.Join(aged, in.newWorker()); err != nil {
		return err
	}
	return in.start(nil)
}

func (in *instance) add(c *kit.Call) error {
	options := &river.InsertOpts{MaxAttempts: c.MaxRetry + 1, Priority: int(c.Priority)}
	if c.Delay > 0 {
		options.ScheduledAt = in.clock.Now().Add(c.Delay.Duration())
	}
	options.UniqueOpts.ByArgs = c.Key != ""
	added, err := in.client.Insert(background, args{c.Job, c.Key}, options)
	if err != nil {
		return err
	}
	if added.UniqueSkippedAsDuplicate {
		return kit.Refused
	}
	in.ids.Put(c.Job, added.Job.ID)
	return nil
}

func (in *instance) cancelJob(c *kit.Call) error {
	in.cancelled.Store(true)
	return onJob((*client).JobCancel)(in, c)
}

func (in *instance) purge(*kit.Call) error {
	waiting := []rivertype.JobState{rivertype.JobStateAvailable, rivertype.JobStateScheduled, rivertype.JobStateRetryable}
	_, err := in.client.JobDeleteMany(background, river.NewJobDeleteManyParams().States(waiting...).First(10_000))
	return err
}

func (in *instance) observe(c *kit.Call) error {
	listed, err := in.client.JobList(background, river.NewJobListParams().First(10_000))
	if err != nil {
		return err
	}
	states := map[int64]string{}
	for _, job := range listed.Jobs {
		states[job.ID] = in.stateOf(job)
	}
	jobs := kit.Fields{}
	for name, id := range in.ids.All() {
		jobs[name] = cmp.Or(states[id], "deleted")
	}
	c.Return["jobs"] = jobs
	return nil
}

// stateOf goes by a waiting job's time: River marks a job available up to 5 s before it may be fetched.
func (in *instance) stateOf(job *rivertype.JobRow) string {
	switch job.State {
	case rivertype.JobStateRunning:
		return "active"
	case rivertype.JobStateCompleted:
		return "completed"
	case rivertype.JobStateDiscarded, rivertype.JobStateCancelled:
		return "archived"
	}
	switch {
	case job.State == rivertype.JobStateAvailable && job.ScheduledAt.Before(in.clock.Now()):
		return "pending"
	case job.Attempt > 0:
		return "retry"
	default:
		return "scheduled"
	}
}
