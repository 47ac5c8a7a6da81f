package engine

import (
	"syscall"
	"time"
)

// timerGrain is how late a timer may fire: on Linux the runtime waits in whole milliseconds.
const timerGrain = 1200 * time.Microsecond

// nappers bounds the threads that nap. Past it the process is busy, which keeps its timers exact.
var nappers = make(chan struct{}, 4)

// nap sleeps for at most d, more exactly than a timer does, at the cost of a thread.
func nap(d time.Duration) {
	select {
	case nappers <- struct{}{}:
		_ = syscall.Nanosleep(new(syscall.NsecToTimespec(int64(d))), nil) // a signal only ends it early
		<-nappers
	default:
	}
}
