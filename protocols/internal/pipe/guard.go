package pipe

import (
	"fmt"
	"runtime/debug"

	"github.com/skewproxy/skewproxy/protocols"
)

// crashable is a connection of the proxy. Crash ends it, and makes the run inconclusive.
type crashable interface{ Crash(bug any) }

// Guard keeps a panic from ending the process: it ends conn instead, and makes the
// run inconclusive. Defer it first in every goroutine and timer that a relay starts.
// Serve and the directions of Both are guarded already.
func Guard(conn protocols.Conn) {
	if bug := recover(); bug != nil && !crash(conn, bug) {
		panic(bug)
	}
}

// crash reports whether stream could be told of the bug.
func crash(stream protocols.Stream, bug any) bool {
	conn, ok := stream.(crashable)
	if ok {
		conn.Crash(bug)
	}
	return ok
}

// panicked carries a panic to another goroutine, with the stack where it began.
func panicked(bug any) error { return fmt.Errorf("%v\n%s", bug, debug.Stack()) }
