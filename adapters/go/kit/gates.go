package kit

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// An Outcome is how the checker wants an attempt to end.
type Outcome struct {
	// Kind is "ok" or "error", or one that `hello` declares: "panic", "skip_retry" or "revoke".
	Kind  string `json:"outcome"`
	Value string
}

// Result acts the outcome out: it returns the value, fails with it, or panics with it.
func (o Outcome) Result() (string, error) {
	switch o.Kind {
	case "ok":
		return o.Value, nil
	case "panic":
		panic(o.Value)
	default:
		return "", errors.New(o.Value)
	}
}

// Gates hold the handlers of one instance, so that the checker decides how long each attempt runs.
type Gates struct {
	out      *output
	newest   sync.Map // job name → the chan Outcome of its latest attempt
	released chan struct{}
}

// Hold reports that the job has started, and blocks until the checker finishes it or discards the instance.
func (g *Gates) Hold(job string) Outcome { return g.HoldContext(context.Background(), job) }

// HoldContext is Hold for a handler that has a context. If that ends, it reports `cancelled` and goes on waiting.
func (g *Gates) HoldContext(ctx context.Context, job string) Outcome {
	select {
	case <-g.released:
		return Outcome{Kind: "ok"}
	default:
	}
	gate := make(chan Outcome, 1)
	g.newest.Store(job, gate)
	g.out.write(Fields{"event": "started", "job": job})
	for cancelled := ctx.Done(); ; cancelled = nil {
		select {
		case outcome := <-gate:
			return outcome
		case <-g.released:
			return Outcome{Kind: "ok"}
		case <-cancelled:
			g.out.write(Fields{"event": "cancelled", "job": job})
		}
	}
}

func (g *Gates) finish(call *Call) error {
	gate, held := g.newest.LoadAndDelete(call.Job)
	if !held {
		return fmt.Errorf("no handler holds job %q", call.Job)
	}
	gate.(chan Outcome) <- call.Outcome
	return nil
}
