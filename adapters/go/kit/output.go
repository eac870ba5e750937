package kit

import (
	"encoding/json"
	"log"
	"os"
	"sync"
)

// output writes whole lines to the checker, from any goroutine.
type output struct {
	mutex   sync.Mutex
	encoder *json.Encoder
}

// claimStdout keeps stdout for the protocol. What the queue prints from now on goes to stderr.
func claimStdout() *output {
	out := &output{encoder: json.NewEncoder(os.Stdout)}
	os.Stdout = os.Stderr
	return out
}

func (o *output) write(line Fields) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if err := o.encoder.Encode(line); err != nil {
		log.Fatalf("cannot write %v: %v", line, err)
	}
}
