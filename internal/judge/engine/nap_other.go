//go:build !linux

package engine

import "time"

// timerGrain is zero where the runtime's timers are finer than a millisecond.
const timerGrain = 0

func nap(time.Duration) {}
