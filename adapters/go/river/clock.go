package main

import (
	"sync/atomic"
	"testing/synctest"
	"time"

	"queuespec/kit"
)

// River has two clocks here. Its tickers and polls run on the bubble's, which `settle` moves. The times of its jobs
// come from a jobClock, which only `advance` moves.
const (
	// roundTime covers the completer's batch, and one poll for jobs with its jitter and cooldown.
	roundTime = 1250 * time.Millisecond
	// maintenanceTime covers a new election, which a start or a jump of the clock causes, then the scheduler and a poll.
	maintenanceTime = 15 * time.Second
	// cancelPollTime covers the poll by which a stopping client, which no longer listens, learns of a cancel.
	cancelPollTime = 70 * time.Second
)

// A jobClock ticks once at each reading, so that no two jobs have the same time.
type jobClock struct{ elapsed atomic.Int64 }

// epoch is far ahead of the bubble's time, by which River judges that a job is stuck or old enough to delete.
var epoch = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

func (c *jobClock) Now() time.Time {
	return epoch.Add(time.Duration(c.elapsed.Add(int64(time.Microsecond))))
}

func (c *jobClock) NowOrNil() *time.Time {
	now := c.Now()
	return &now
}

// settle runs River's timers until a round passes in which it is notified of nothing.
func (in *instance) settle(*kit.Call) error {
	synctest.Wait()
	for before := int64(-1); before != notifications.Load() || in.restarted.Load(); {
		before = notifications.Load()
		lookForNotifications()
		if in.restarted.Swap(false) {
			time.Sleep(maintenanceTime)
		}
		if stopping := len(in.lifecycle) > 0; stopping && in.cancelled.Swap(false) {
			time.Sleep(cancelPollTime)
		}
		time.Sleep(roundTime)
		synctest.Wait()
	}
	return nil
}

func (in *instance) advance(c *kit.Call) error {
	in.clock.elapsed.Add(int64(c.Seconds.Duration()))
	time.Sleep(maintenanceTime)
	return nil
}
