package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

var states = map[rivertype.JobState]string{
	"scheduled": "scheduled", "available": "pending", "running": "active", "retryable": "retry",
	"completed": "completed", "discarded": "archived", "cancelled": "deleted",
}

type Args struct{ Job string }

func (Args) Kind() string { return "work" }

type Worker struct{ river.WorkerDefaults[Args] }

func (*Worker) NextRetry(*river.Job[Args]) time.Time { return time.Now().Add(200 * time.Millisecond) }

func (*Worker) Work(ctx context.Context, job *river.Job[Args]) error {
	url := os.Getenv("QUEUESPEC_GATE_URL") + "/" + job.Args.Job
	reply, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, "POST", url, nil)))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if body, _ := io.ReadAll(reply.Body); string(body) != "ok" {
		return errors.New("the job failed")
	}
	return nil
}

func main() {
	ctx := context.Background()
	driver := riverpgxv5.New(must(pgxpool.New(ctx, os.Getenv("QUEUESPEC_STORE_URL"))))
	workers := river.NewWorkers()
	river.AddWorker(workers, &Worker{})
	client := must(river.NewClient(driver, &river.Config{
		Workers:              workers,
		Queues:               map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1}},
		JobTimeout:           10 * time.Second,
		RescueStuckJobsAfter: 10 * time.Second,
	}))
	find := func(job string) []*rivertype.JobRow {
		return must(client.JobList(ctx, river.NewJobListParams().Metadata(fmt.Sprintf(`{"job": %q}`, job)))).Jobs
	}

	switch command, args := os.Args[1], os.Args[2:]; command {
	case "migrate":
		must(must(rivermigrate.New(driver, nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))
	case "work":
		terminated, _ := signal.NotifyContext(ctx, syscall.SIGTERM)
		check(client.Start(ctx))
		<-terminated.Done()
		check(client.Stop(ctx))
	case "add":
		options := river.InsertOpts{MaxAttempts: 3, Metadata: fmt.Appendf(nil, `{"job": %q}`, args[0])}
		if len(args) > 1 {
			options.ScheduledAt = time.Now().Add(must(time.ParseDuration(args[1] + "s")))
		}
		must(client.Insert(ctx, Args{args[0]}, &options))
	case "state":
		if found := find(args[0]); len(found) > 0 {
			fmt.Println(states[found[0].State])
		} else {
			fmt.Println("deleted")
		}
	case "cancel":
		must(client.JobDelete(ctx, find(args[0])[0].ID)) // Unlike JobCancel, it refuses a running job.
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
