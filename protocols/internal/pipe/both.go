package pipe

import (
	"bytes"
	"context"

	"github.com/skewproxy/skewproxy/protocols"
)

// Both runs the two directions of a connection until both are over. One that
// returns nil has met the end of its source, which is passed on as a half-close.
// The first error ends the other direction too, and is returned.
func Both(ctx context.Context, client, broker protocols.Stream, requests, replies func(context.Context) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(ctx, func() {
		_ = client.Close()
		_ = broker.Close()
	})()
	run := func(direction func(context.Context) error, to protocols.Stream) {
		if err := direction(ctx); err != nil {
			fail(err)
			return
		}
		_ = to.CloseWrite() // if the peer has gone, the other direction notices
	}
	done := make(chan error, 1)
	go func() {
		defer close(done)
		defer func() {
			if bug := recover(); bug != nil {
				if !crash(client, bug) {
					done <- panicked(bug)
				}
				fail(nil)
			}
		}()
		run(replies, client)
	}()
	run(requests, broker)
	if bug := <-done; bug != nil {
		panic(bug) // the proxy recovers this goroutine
	}
	return context.Cause(ctx)
}

// Await waits for an action's gate, if it has one.
func Await(ctx context.Context, gate <-chan struct{}) error {
	if gate == nil {
		return nil
	}
	select {
	case <-gate:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Recognise names the protocol that a connection's first bytes belong to, or
// returns "". Eight bytes are enough.
func Recognise(first []byte) string {
	for _, known := range []struct{ prefix, name string }{
		{"\x16\x03", "TLS"},
		{"AMQP\x00\x00\x09", "AMQP 0-9-1"},
		{"AMQP\x01\x01", "AMQP 0-9-1"},
		{"AMQP", "AMQP 1.0"},
		{"GET ", "HTTP"}, {"PUT ", "HTTP"}, {"POST", "HTTP"}, {"HEAD", "HTTP"}, {"DELE", "HTTP"}, {"HTTP", "HTTP"},
	} {
		if bytes.HasPrefix(first, []byte(known.prefix)) {
			return known.name
		}
	}
	return ""
}
