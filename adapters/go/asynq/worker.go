package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"queuespec/kit"
)

const (
	// stretch makes Asynq's back-offs so long that the real time of a check does not matter.
	stretch                  = 100
	lease        kit.Seconds = 3600
	pollInterval             = 2 * time.Millisecond
)

// A worker is an Asynq server, and a hook on its Redis connection through which it can be cut off from its queues.
type worker struct {
	store  *store
	redis  *redis.Client
	server *asynq.Server

	life     sync.RWMutex // read-held by each command in flight
	dead     bool
	midFetch bool // it holds store.fetching
}

func startWorker(store *store, concurrency int, gates *kit.Gates) (*worker, error) {
	options := *store.redis.Options()
	w := &worker{store: store, redis: redis.NewClient(&options)}
	w.redis.AddHook(w)
	weights := map[string]int{}
	for place, queue := range store.queues {
		weights[queue] = len(store.queues) - place
	}
	w.server = asynq.NewServerFromRedisClient(w.redis, asynq.Config{
		Concurrency:              concurrency,
		Queues:                   weights,
		StrictPriority:           len(store.queues) > 1,
		RetryDelayFunc:           stretchedBackOff,
		TaskCheckInterval:        pollInterval,
		DelayedTaskCheckInterval: pollInterval,
		JanitorInterval:          pollInterval,
		ShutdownTimeout:          time.Nanosecond,
		LogLevel:                 asynq.FatalLevel,
	})
	return w, w.server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		switch outcome := gates.Hold(string(task.Payload())); outcome.Kind {
		case "skip_retry":
			return fmt.Errorf("%s: %w", outcome.Value, asynq.SkipRetry)
		case "revoke":
			return fmt.Errorf("%s: %w", outcome.Value, asynq.RevokeTask)
		default:
			_, err := outcome.Result()
			return err
		}
	}))
}

func stretchedBackOff(retried int, err error, task *asynq.Task) time.Duration {
	return stretch * asynq.DefaultRetryDelayFunc(retried, err, task)
}

// backOffs lists the bounds of stretchedBackOff. Asynq waits n^4 + 15 s, and up to 29 s more for each attempt.
func backOffs() (bounds [][2]int) {
	for n := range 5 {
		least := n*n*n*n + 15
		bounds = append(bounds, [2]int{stretch * least, stretch * (least + 29*(n+1))})
	}
	return bounds
}

// kill leaves the queues as a killed process would: the server is cut off first, so its shutdown hands back no task.
func (w *worker) kill() {
	w.life.Lock()
	w.dead = true
	w.life.Unlock()
	w.server.Shutdown()
	w.redis.Close()
}

func (w *worker) ProcessHook(send redis.ProcessHook) redis.ProcessHook {
	unlessDead := func(ctx context.Context, command redis.Cmder) error {
		// A dead server may still strike itself off the list of servers, so that nothing of ours stays in Redis.
		if touchesQueue := strings.Contains(fmt.Sprint(command.Args()), "asynq:{"); !touchesQueue {
			return send(ctx, command)
		}
		w.life.RLock()
		defer w.life.RUnlock()
		if w.dead {
			return errors.New("the worker was killed")
		}
		return send(ctx, command)
	}
	// A fetch is one script for each queue in turn, up to the first task. No other script names a queue's pause flag.
	pauseFlags := w.store.keysOf("paused")
	return func(ctx context.Context, command redis.Cmder) error {
		place := slices.IndexFunc(pauseFlags, func(flag string) bool { return slices.Contains(command.Args(), any(flag)) })
		if place < 0 {
			return unlessDead(ctx, command)
		}
		if !w.midFetch {
			w.store.fetching.Lock()
		}
		err := unlessDead(ctx, command)
		if w.midFetch = err == redis.Nil && place < len(pauseFlags)-1; !w.midFetch {
			w.store.fetching.Unlock()
		}
		return err
	}
}

func (*worker) DialHook(dial redis.DialHook) redis.DialHook { return dial }

func (*worker) ProcessPipelineHook(send redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return send
}
