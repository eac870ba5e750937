package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/hibiken/asynq"
)

func work(ctx context.Context, task *asynq.Task) error {
	url := os.Getenv("QUEUESPEC_GATE_URL") + "/" + string(task.Payload())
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
	store := must(asynq.ParseRedisURI(os.Getenv("QUEUESPEC_STORE_URL")))
	switch command, args := os.Args[1], os.Args[2:]; command {
	case "work":
		check(asynq.NewServer(store, asynq.Config{
			Concurrency:              1,
			RetryDelayFunc:           func(int, error, *asynq.Task) time.Duration { return 0 },
			DelayedTaskCheckInterval: 200 * time.Millisecond,
			TaskCheckInterval:        200 * time.Millisecond,
			ShutdownTimeout:          2 * time.Second,
		}).Run(asynq.HandlerFunc(work)))
	case "add":
		options := []asynq.Option{asynq.TaskID(args[0]), asynq.MaxRetry(2), asynq.Retention(time.Hour)}
		if len(args) > 1 {
			options = append(options, asynq.ProcessIn(must(time.ParseDuration(args[1]+"s"))))
		}
		must(asynq.NewClient(store).Enqueue(asynq.NewTask("work", []byte(args[0])), options...))
	case "state":
		info, err := asynq.NewInspector(store).GetTaskInfo("default", args[0])
		if errors.Is(err, asynq.ErrTaskNotFound) || errors.Is(err, asynq.ErrQueueNotFound) {
			fmt.Println("deleted")
		} else {
			fmt.Println(must(info, err).State)
		}
	case "cancel":
		check(asynq.NewInspector(store).DeleteTask("default", args[0]))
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
