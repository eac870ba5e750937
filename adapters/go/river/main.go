// The queuespec adapter for River, on the PostgreSQL at QUEUESPEC_POSTGRES_URL. docs/targets/river.md says how the ops map.
package main

import (
	"github.com/riverqueue/river/rivertype"

	"queuespec/kit"
)

func main() {
	kit.ServeInBubble(kit.Adapter[*instance]{
		Hello: kit.Fields{
			"name":             "river",
			"add_fields":       []string{"delay"},
			"panic":            true,
			"skip_retry":       true,
			"timer_resolution": 0.05,
			"parallel":         true,
		},
		Reset: newInstance,
		Close: (*instance).close,
		Ops: map[string]func(*instance, *kit.Call) error{
			"add":           (*instance).add,
			"stop_and_wait": (*instance).stopAndWait,
			"settle":        (*instance).settle,
			"advance":       (*instance).advance,
		},
		Refusals: map[error]kit.Refusal{rivertype.ErrNotFound: "not_found", rivertype.ErrJobRunning: "wrong_state"},
	})
}
