// Package kit speaks queuespec's adapter protocol, so that an adapter has only to translate calls for its queue.
package kit

import (
	"encoding/json"
	"errors"
	"time"
)

// An Adapter says how to drive a queue. Q is one instance of it, which lives from one reset to the next.
type Adapter[Q any] struct {
	// Hello holds what `hello` returns: at least "name". The kit adds "ops".
	Hello Fields
	// Reset makes an empty instance whose handlers call gates.Hold.
	Reset func(reset *Call, gates *Gates) (Q, error)
	// Close discards an instance, after its handlers were released. It must not hang.
	Close func(Q)
	// Ops holds "add" and every optional op that the queue has. Each call has a goroutine of its own, and may block.
	Ops map[string]func(Q, *Call) error
	// Refusals names the queue's own errors as the protocol does, for errors that are not a Refusal already.
	Refusals map[error]Refusal
}

// Fields are the members of a JSON object.
type Fields map[string]any

// A Call is one line from the checker. A field that was not sent is zero.
type Call struct {
	ID    int64
	Op    string
	Burst int
	// Chained says that the next call is made the moment that this one returns.
	Chained bool

	Job         string
	Queue       string
	Worker      int
	Concurrency int
	Seconds     Seconds

	// Fields of `add`.
	Key      string
	MaxRetry int `json:"max_retry"`
	Delay    Seconds
	// Absolute asks for the delay to be given to the library as a point in time.
	Absolute  bool
	Retention Seconds
	Timeout   Seconds
	Priority  Priority

	// Fields of `reset`.
	AutoRun  *bool `json:"auto_run"`
	Capacity int
	Queues   []Queue
	Strategy string
	Workers  int

	// Fields of `finish`.
	Outcome

	// Return is where an op such as `observe` puts its result fields.
	Return Fields `json:"-"`
}

// A Queue is one of the `queues` of a reset. A lower rank goes first, and nil goes last.
type Queue struct {
	Name string
	Rank *int
}

// Bindings lists the queues that a reset asks for. A lone queue is named "default".
func (c *Call) Bindings() []Queue {
	if len(c.Queues) == 0 {
		return []Queue{{Name: "default"}}
	}
	return c.Queues
}

// Seconds is a span of time as the protocol writes it.
type Seconds float64

// Duration is the same span as Go writes it.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// Priority is 1 to 9 in an add. In a reset it is above 0 if the jobs will carry priorities.
type Priority int

// UnmarshalJSON reads the number of an add or the boolean of a reset.
func (p *Priority) UnmarshalJSON(text []byte) error {
	switch string(text) {
	case "true":
		*p = 1
	case "false":
		*p = 0
	default:
		return json.Unmarshal(text, (*int)(p))
	}
	return nil
}

// A Refusal is one of the protocol's errors, such as "stopped". Any other error is reported as the adapter's own failure.
type Refusal string

// Refused is the Refusal of an add.
const Refused Refusal = "refused"

func (r Refusal) Error() string { return string(r) }

// errorFields is how a return line reports err.
func (a Adapter[Q]) errorFields(err error) Fields {
	if refusal, ok := errors.AsType[Refusal](err); ok {
		return Fields{"error": refusal}
	}
	for known, refusal := range a.Refusals {
		if errors.Is(err, known) {
			return Fields{"error": refusal}
		}
	}
	return Fields{"error": "adapter", "message": err.Error()}
}
