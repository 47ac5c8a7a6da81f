package amqprelay_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/amqprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// stream is the relay's side of a connection to a test's peer.
type stream struct {
	net.Conn
	in     chan []byte
	unread []byte
	closed chan struct{}
	once   sync.Once

	mu    sync.Mutex
	out   bytes.Buffer
	ended bool // the relay has half-closed it
}

func newStream() *stream { return &stream{in: make(chan []byte, 1), closed: make(chan struct{})} }

func (s *stream) Read(b []byte) (int, error) {
	for len(s.unread) == 0 {
		var ok bool
		select {
		case s.unread, ok = <-s.in:
			if !ok {
				return 0, io.EOF
			}
		case <-s.closed:
			return 0, net.ErrClosed
		}
	}
	n := copy(b, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Write(b)
}

func (s *stream) CloseWrite() error {
	s.ended = true
	return nil
}

func (s *stream) Close() error {
	s.once.Do(func() { close(s.closed) })
	return nil
}

// send gives the relay one read, and waits until it has done all it can.
func (s *stream) send(b []byte) {
	select {
	case s.in <- b:
	case <-s.closed:
	}
	synctest.Wait()
}

// take returns what the relay has written since the last call.
func (s *stream) take() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.Clone(s.out.Next(s.out.Len()))
}

// rig runs the relay in memory, inside a synctest bubble. It is its Hop and its Conn.
type rig struct {
	protocols.Hop
	*stream // the client's
	broker  *stream
	decide  func(*wire.Event)
	needs   wire.Feature
	began   time.Time
	stop    func()

	events []wire.Event
	blind  string
	cut    wire.How
}

func newRig(needs wire.Feature, decide func(*wire.Event)) *rig {
	r := &rig{stream: newStream(), broker: newStream(), decide: decide, needs: needs, began: time.Now()}
	relay := &amqprelay.Relay{Hop: r, Dialect: amqprelay.Plain{}, Busy: "server-busy", Detached: "detach-forced"}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = relay.Serve(ctx, r)
	}()
	r.stop = func() {
		cancel()
		<-done
	}
	return r
}

func (r *rig) Upstream() protocols.Upstream { return protocols.Upstream{URL: &url.URL{}} }
func (r *rig) Needs() wire.Feature          { return r.needs }
func (r *rig) Now() time.Duration           { return time.Since(r.began) }
func (r *rig) Target() string               { return "" }
func (r *rig) Cut(how wire.How)             { r.cut = how }
func (r *rig) Blind(reason string)          { r.blind = reason }

func (r *rig) Dial(context.Context) (protocols.Stream, error) { return r.broker, nil }

func (r *rig) Digest(parts ...[]byte) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(slices.Concat(parts...)))
}

func (r *rig) Observe(e *wire.Event) {
	e.Seq = uint64(len(r.events) + 1)
	if r.decide != nil {
		r.decide(e)
	}
	r.events = append(r.events, *e)
	r.events[e.Seq-1].Items = slices.Clone(e.Items)
}
