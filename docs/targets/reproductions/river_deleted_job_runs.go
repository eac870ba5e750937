// River v0.51.3 runs a job that JobDelete said it had deleted.
// Use `go run THIS_FILE SPARE_POSTGRES_URL` in a module that requires that release.
package main

import (
	"context"
	"log"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type args struct{}

func (args) Kind() string { return "job" }

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	driver := riverpgxv5.New(must(pgxpool.New(ctx, os.Args[1])))
	must(must(rivermigrate.New(driver, nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))
	var ran sync.Map
	workers, never := river.NewWorkers(), make(chan bool)
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[args]) error {
		ran.Store(job.ID, true)
		<-never // So that no job ends, and is then rightly deleted.
		return nil
	}))
	client := must(river.NewClient(driver, &river.Config{
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10_000}},
		Workers:       workers,
		FetchCooldown: time.Millisecond, // More fetches give more chances.
	}))
	must(0, client.Start(ctx))
	var deleted []int64
	for tries := 1; tries <= 10_000; tries++ {
		id := must(client.Insert(ctx, args{}, nil)).Job.ID
		time.Sleep(rand.N(time.Millisecond))
		if _, err := client.JobDelete(ctx, id); err == nil {
			deleted = append(deleted, id)
		}
		for _, id := range deleted {
			if _, didRun := ran.Load(id); didRun {
				log.Fatalf("BUG: JobDelete returned no error, and the job ran (try %d)", tries)
			}
		}
	}
}
