package kit

import (
	"fmt"
	"log"
	"os"
	"os/signal"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const framesShown = 4

// A watchdog explains a hang in an op that holds up all the others, such as `reset` or `settle`.
type watchdog struct {
	call atomic.Pointer[Call] // the one being served, or nil
}

// watch must be called outside any bubble, so that its time is real.
func (w *watchdog) watch() {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		var last *Call
		stuckFor := 0
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-terminated: // The checker has given up.
				if stuckFor > 0 {
					fmt.Fprintf(os.Stderr, "The adapter's stacks, innermost call first:\n%s", summary(goroutines()))
				}
				os.Exit(128 + int(syscall.SIGTERM))
			case <-ticks:
			}
			if call := w.call.Load(); call == nil || call != last {
				last, stuckFor = call, 0
				continue
			}
			stuckFor++
			if locked := blockingTheBubble(goroutines()); locked != nil {
				log.SetFlags(0)
				log.Fatalf("%s cannot return: a goroutine waits for a mutex, and the bubble does not count that as blocked.\n"+
					"If the queue holds a mutex while it waits, use kit.Serve in place of kit.ServeInBubble.\n%s", last.Op, summary(locked))
			}
		}
	}()
}

type goroutine struct{ state, place string }

var (
	headerPattern = regexp.MustCompile(`^goroutine \d+ \[(.*)\]:`)
	framePattern  = regexp.MustCompile(`(?m)^(\S+)\(.*\)\n\t(.*):(\d+)`)
	// plumbing matches the frames that say nothing of the adapter or its queue.
	plumbing = regexp.MustCompile(`^(runtime|internal/|sync\.|testing|os/signal|queuespec/kit\.(goroutines|\(\*watchdog))`)
)

func goroutines() (all []goroutine) {
	dump := make([]byte, 1<<22)
	for stack := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
		var frames []string
		for _, frame := range framePattern.FindAllStringSubmatch(stack, -1) {
			if !plumbing.MatchString(frame[1]) && len(frames) < framesShown {
				frames = append(frames, fmt.Sprintf("    %s (%s, line %s)\n", path.Base(frame[1]), path.Base(frame[2]), frame[3]))
			}
		}
		if header := headerPattern.FindStringSubmatch(stack); header != nil {
			all = append(all, goroutine{header[1], strings.Join(frames, "")})
		}
	}
	return all
}

// blockingTheBubble lists the goroutines that wait for a mutex, if no other goroutine of the bubble can move.
func blockingTheBubble(all []goroutine) (locked []goroutine) {
	for _, each := range all {
		switch {
		case !strings.Contains(each.state, "synctest bubble") || strings.Contains(each.state, "(durable)"):
		case strings.Contains(each.state, "Mutex."):
			locked = append(locked, each)
		default:
			return nil
		}
	}
	return locked
}

// summary shows goroutines that are at the same place once.
func summary(all []goroutine) string {
	var parts []string
	for _, each := range all {
		state, _, _ := strings.Cut(each.state, ",")
		if part := fmt.Sprintf("  %s:\n%s", state, each.place); each.place != "" && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, "")
}
