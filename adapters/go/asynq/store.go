package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"queuespec/kit"
)

const allQueuesKey = "asynq:queues"

// A store is one instance's share of Redis: queues whose names begin with a prefix that nobody else has.
type store struct {
	redis  *redis.Client
	prefix string
	queues []string // in order of rank
	opened time.Time
	// fetching is held while the server looks through the queues for a task.
	fetching sync.Mutex
}

func openStore(bindings []kit.Queue) (*store, error) {
	options, err := redis.ParseURL(os.Getenv("QUEUESPEC_REDIS_URL"))
	if err != nil {
		return nil, fmt.Errorf("QUEUESPEC_REDIS_URL must hold the URL of a Redis server: %w", err)
	}
	s := &store{redis: redis.NewClient(options), prefix: "queuespec-" + rand.Text() + "-", opened: time.Now()}
	byRank := func(a, b kit.Queue) int { return cmp.Compare(rank(a), rank(b)) }
	for _, binding := range slices.SortedStableFunc(slices.Values(bindings), byRank) {
		s.queues = append(s.queues, s.prefix+binding.Name)
	}
	// Asynq lists a queue at its first task, and the Inspector refuses to read it until then.
	return s, s.redis.SAdd(context.Background(), allQueuesKey, s.queues).Err()
}

func rank(queue kit.Queue) int {
	if queue.Rank == nil {
		return math.MaxInt
	}
	return *queue.Rank
}

func queueKey(queue, suffix string) string { return "asynq:{" + queue + "}:" + suffix }

// keysOf names the key with each suffix in each queue.
func (s *store) keysOf(suffixes ...string) (keys []string) {
	for _, queue := range s.queues {
		for _, suffix := range suffixes {
			keys = append(keys, queueKey(queue, suffix))
		}
	}
	return keys
}

var backdateScript = redis.NewScript(`
for _, key in ipairs(KEYS) do
	for _, id in ipairs(redis.call("ZRANGE", key, 0, -1)) do
		redis.call("ZINCRBY", key, -ARGV[1], id)
	end
end
return 0`)

// backdate stands in for a clock, which Asynq lets nobody set: it brings every time in these sorted sets nearer.
func (s *store) backdate(by kit.Seconds, sets ...string) error {
	return backdateScript.Run(context.Background(), s.redis, s.keysOf(sets...), float64(by)).Err()
}

// remove deletes the instance's keys by name: the server may be a user's own, and too large to scan at every reset.
func (s *store) remove(tasks iter.Seq2[string, *asynq.TaskInfo]) error {
	keys := s.keysOf("pending", "active", "scheduled", "retry", "archived", "completed", "lease", "paused", "processed", "failed")
	for _, moment := range []time.Time{s.opened, time.Now()} {
		day := moment.UTC().Format(time.DateOnly)
		keys = append(keys, s.keysOf("processed:"+day, "failed:"+day)...)
	}
	for _, task := range tasks {
		keys = append(keys, queueKey(task.Queue, "t:"+task.ID))
	}
	ctx := context.Background()
	return errors.Join(s.redis.Del(ctx, keys...).Err(), s.redis.SRem(ctx, allQueuesKey, s.queues).Err(), s.redis.Close())
}
