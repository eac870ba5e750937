package kit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
)

// Serve answers the checker's calls until stdin closes.
func Serve[Q any](adapter Adapter[Q]) {
	newServer(adapter).serve()
}

type server[Q any] struct {
	Adapter[Q]
	out *output
	// inline holds the ops that run on the reading goroutine, so that no later call overtakes them.
	inline   map[string]func(*Call) error
	watchdog watchdog

	queue Q
	gates *Gates // nil while there is no instance
}

func newServer[Q any](adapter Adapter[Q]) *server[Q] {
	s := &server[Q]{Adapter: adapter, out: claimStdout()}
	s.inline = map[string]func(*Call) error{"hello": s.hello, "reset": s.reset}
	s.watchdog.watch()
	return s
}

func (s *server[Q]) serve() {
	defer s.discard()
	var burst, inlineInBurst []func()
	var chained func()
	for lines := json.NewDecoder(os.Stdin); ; {
		call := &Call{Return: Fields{}}
		if err := lines.Decode(call); err == io.EOF {
			return
		} else if err != nil {
			s.discard()
			log.Fatalf("cannot read a call: %v", err)
		}
		op, inline := s.inline[call.Op]
		if !inline {
			op = s.bind(call.Op)
		}
		answer := func() {
			if inline {
				s.watchdog.call.Store(call)
				defer s.watchdog.call.Store(nil)
			}
			s.answer(call, op)
		}
		switch {
		case chained != nil:
			first := chained
			chained = nil
			go func() { first(); answer() }()
		case call.Chained && !inline:
			chained = answer
		case call.Burst > 0:
			if inline {
				inlineInBurst = append(inlineInBurst, answer)
			} else {
				burst = append(burst, answer)
			}
			if len(burst)+len(inlineInBurst) == call.Burst {
				race(burst)
				for _, each := range inlineInBurst {
					each()
				}
				burst, inlineInBurst = nil, nil
			}
		case inline:
			answer()
		default:
			go answer()
		}
	}
}

// bind ties an op to the present instance, so that a call which outlives a reset never touches the next one.
func (s *server[Q]) bind(name string) func(*Call) error {
	queue, op := s.queue, s.Ops[name]
	switch {
	case s.gates == nil:
		return func(*Call) error { return errors.New("there is no instance: reset must succeed first") }
	case name == "finish":
		return s.gates.finish
	case op == nil:
		return func(*Call) error { return fmt.Errorf("op %q is not served", name) }
	default:
		return func(call *Call) error { return op(queue, call) }
	}
}

func (s *server[Q]) answer(call *Call, op func(*Call) error) {
	if err := op(call); err != nil {
		call.Return = s.errorFields(err)
	}
	call.Return["id"] = call.ID
	s.out.write(call.Return)
}

func (s *server[Q]) hello(call *Call) error {
	ops := slices.Concat([]string{"finish"}, slices.Collect(maps.Keys(s.inline)), slices.Collect(maps.Keys(s.Ops)))
	slices.Sort(ops)
	maps.Copy(call.Return, s.Hello)
	call.Return["chains"] = true
	call.Return["ops"] = slices.DeleteFunc(slices.Compact(ops), func(op string) bool { return op == "hello" })
	return nil
}

func (s *server[Q]) reset(call *Call) error {
	s.discard()
	gates := &Gates{out: s.out, released: make(chan struct{})}
	queue, err := s.Reset(call, gates)
	if err == nil {
		s.queue, s.gates = queue, gates
	}
	return err
}

func (s *server[Q]) discard() {
	if s.gates != nil {
		close(s.gates.released)
		s.Close(s.queue)
		s.gates = nil
	}
}
