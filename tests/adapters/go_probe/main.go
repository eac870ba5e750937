// An adapter that shows what the kit does. Each job runs at once, or after its delay.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"queuespec/kit"
)

var errClosed = errors.New("closed")

type probe struct {
	gates   *kit.Gates
	meeting sync.WaitGroup
	mutex   sync.Mutex
}

func readForEver(*probe, *kit.Call) error {
	reader, writer, _ := os.Pipe()
	defer writer.Close()
	_, err := reader.Read(make([]byte, 1))
	return err
}

func main() {
	kit.ServeInBubble(kit.Adapter[*probe]{
		Hello: kit.Fields{"name": "probe"},
		Reset: func(reset *kit.Call, gates *kit.Gates) (*probe, error) {
			p := &probe{gates: gates}
			p.meeting.Add(reset.Concurrency)
			return p, nil
		},
		Close: func(*probe) {},
		Ops: map[string]func(*probe, *kit.Call) error{
			"add": func(p *probe, c *kit.Call) error {
				fmt.Println("a queue that logs on stdout")
				time.AfterFunc(c.Delay.Duration(), func() { p.gates.Hold(c.Job) })
				return nil
			},
			"add_cancelled": func(p *probe, c *kit.Call) error {
				ctx, cancel := context.WithCancel(context.Background())
				cancel()
				_, err := p.gates.HoldContext(ctx, c.Job).Result()
				return err
			},
			"meet":   func(p *probe, _ *kit.Call) error { p.meeting.Done(); p.meeting.Wait(); return nil },
			"lock":   func(p *probe, _ *kit.Call) error { p.mutex.Lock(); return nil },
			"read":   readForEver,
			"refuse": func(*probe, *kit.Call) error { return fmt.Errorf("wrapped: %w", errClosed) },
			"break":  func(*probe, *kit.Call) error { return errors.New("no disk") },
		},
		Refusals: map[error]kit.Refusal{errClosed: "stopped"},
	})
}
