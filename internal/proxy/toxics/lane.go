package toxics

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	toxi "github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
)

// ending is how a stream ends. The greatest that any stage asks for applies.
type ending int32

const (
	halfClose ending = iota
	fullClose
	hardReset
)

// lane is one direction of a connection: a chain of stages, then a sink. No
// stage knows its neighbours, so the chain changes without stopping.
type lane struct {
	ctx     context.Context
	stop    context.CancelFunc
	sink    func([]byte)
	finish  func(ending)
	stalled func(time.Duration)
	account *budget.Account

	busy atomic.Bool // there are stages, which may hold data

	mu     sync.Mutex
	stages []*stage // by place
	ending ending
}

func newLane(account *budget.Account, sink func([]byte), finish func(ending), stalled func(time.Duration)) *lane {
	ctx, stop := context.WithCancel(context.Background())
	return &lane{ctx: ctx, stop: stop, sink: sink, finish: finish, stalled: stalled, account: account}
}

// set starts, changes or, with nil attributes, retires the stage of an entry.
func (l *lane) set(e *entry, attributes toxi.Toxic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.stages {
		if s.entry == e && s.current() != nil {
			s.change(attributes)
			return
		}
	}
	if attributes == nil || l.ctx.Err() != nil {
		return
	}
	s := newStage(l, e, attributes)
	at := len(l.stages)
	for at > 0 && l.stages[at-1].entry.order > e.order {
		at--
	}
	l.stages = slices.Insert(l.stages, at, s)
	l.busy.Store(true)
	go s.run(attributes)
}

// send passes a chunk to whatever follows from, or to the head of the lane if
// from is nil. A nil chunk ends the stream. It fails only when ctx ends.
func (l *lane) send(ctx context.Context, from *stage, chunk *stream.StreamChunk) error {
	for ctx.Err() == nil {
		next, how := l.after(from)
		switch {
		case next != nil:
			if taken, err := next.offer(ctx, chunk); taken || err != nil {
				return err
			}
		case chunk != nil:
			l.sink(chunk.Data)
			return nil
		default:
			l.finish(how)
			l.stop()
			return nil
		}
	}
	return ctx.Err()
}

func (l *lane) after(s *stage) (*stage, ending) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := slices.Index(l.stages, s) + 1; at < len(l.stages) {
		return l.stages[at], l.ending
	}
	return nil, l.ending
}

func (l *lane) escalate(how ending) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ending = max(l.ending, how)
}

func (l *lane) unlink(s *stage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stages = slices.DeleteFunc(l.stages, func(other *stage) bool { return other == s })
	l.busy.Store(len(l.stages) > 0)
}
