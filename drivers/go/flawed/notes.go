package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// notes is the file from which the matrix learns what the client saw and did.
// Each line is the client's number, the Unix time in milliseconds, a kind and a
// detail. The kinds are start, message, trouble, error and acted.
type notes struct {
	file   *os.File // nil if no notes are kept
	client string
	ended  atomic.Bool
}

// openNotes also reports whether the same parent has started this client before.
func openNotes(path string) (n *notes, restarted bool, err error) {
	n = &notes{client: cmp.Or(os.Getenv("SKEWPROXY_CLIENT"), "0")}
	if path == "" {
		return n, false, nil
	}
	if n.file, err = os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644); err != nil {
		return nil, false, err
	}
	earlier, err := os.ReadFile(path)
	identity := fmt.Sprintf("client-%s-of-%d", n.client, os.Getppid())
	n.add("start", identity)
	return n, strings.Contains(string(earlier), identity+"\n"), err
}

func (n *notes) add(kind, detail string) {
	if n.file != nil && !n.ended.Load() {
		fmt.Fprintln(n.file, n.client, time.Now().UnixMilli(), kind, detail)
	}
}

// end keeps the errors of an orderly close out of the notes.
func (n *notes) end() { n.ended.Store(true) }

// troubles counts what the client has seen go wrong. An SDK's hooks call it from any goroutine.
type troubles struct {
	notes *notes

	mu        sync.Mutex
	seen      bool
	errors    int
	lastError time.Time
}

// sameError is the time within which two reports are taken to be of one error.
const sameError = 100 * time.Millisecond

// notice records trouble that is no error, such as a throttle or a redelivery.
func (t *troubles) notice(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.seen {
		t.notes.add("trouble", what)
	}
	t.seen = true
}

// failed records an error. op is the call that failed, or "sdk" if the SDK deals with it.
func (t *troubles) failed(op string, err error) {
	t.notice("error")
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintf(os.Stderr, "%s: %v\n", op, err)
	if time.Since(t.lastError) > sameError {
		t.errors++
		t.notes.add("error", op)
	}
	t.lastError = time.Now()
}

func (t *troubles) sofar() (seen bool, errors int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen, t.errors
}
