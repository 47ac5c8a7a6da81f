package toxics

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/Shopify/toxiproxy/v2/stream"
	toxi "github.com/Shopify/toxiproxy/v2/toxics"
)

// stage runs one toxic on one lane.
type stage struct {
	lane       *lane
	entry      *entry
	attributes atomic.Pointer[toxi.Toxic] // points to nil once the stage is retired
	changed    chan struct{}
	gone       chan struct{} // closed when a retired stage has let go of everything
	fired      sync.Once

	inlet sync.Mutex // held to send on in, or to close it
	in    chan *stream.StreamChunk
	shut  bool
	ended atomic.Bool // in was closed by the end of the stream

	backlog *backlog // nil for a toxic with no queue
	passed  int64
}

func newStage(l *lane, e *entry, attributes toxi.Toxic) *stage {
	queue := 0
	if buffered, ok := attributes.(toxi.BufferedToxic); ok {
		queue = buffered.GetBufferSize()
	}
	s := &stage{
		lane: l, entry: e,
		in:      make(chan *stream.StreamChunk, queue),
		changed: make(chan struct{}, 1),
		gone:    make(chan struct{}),
	}
	if queue > 0 {
		s.backlog = newBacklog(l.account)
	}
	s.attributes.Store(&attributes)
	return s
}

func (s *stage) current() toxi.Toxic { return *s.attributes.Load() }

func (s *stage) change(attributes toxi.Toxic) {
	s.attributes.Store(&attributes)
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// offer hands over a chunk, or the end of the stream. A retired stage refuses it,
// but only once it is out of the lane, so that nothing overtakes what it held.
func (s *stage) offer(ctx context.Context, chunk *stream.StreamChunk) (taken bool, err error) {
	if attributes := s.current(); attributes != nil {
		acts, wait := impact(attributes, chunk)
		if acts {
			s.fire()
		}
		if taken = s.put(ctx, chunk); taken {
			if wait > 0 {
				s.lane.stalled(wait)
			}
			return true, nil
		}
	}
	select {
	case <-s.gone:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (s *stage) put(ctx context.Context, chunk *stream.StreamChunk) bool {
	s.inlet.Lock()
	defer s.inlet.Unlock()
	if s.shut {
		return false
	}
	if chunk == nil {
		s.ended.Store(true)
		s.shut = true
		close(s.in)
		return true
	}
	size := len(chunk.Data)
	if !s.backlog.add(ctx, size) {
		return false
	}
	select {
	case s.in <- chunk:
		return true
	case <-ctx.Done():
		s.backlog.remove(size)
		return false
	}
}

func (s *stage) fire() { s.fired.Do(func() { s.entry.fired.Add(1) }) }

func (s *stage) forward(chunk *stream.StreamChunk) {
	if chunk != nil {
		s.passed += int64(len(chunk.Data))
		s.backlog.remove(len(chunk.Data))
	}
	_ = s.lane.send(s.lane.ctx, s, chunk) // fails only when the lane has stopped
}

// run drives the toxic until it ends the stream, is retired, or the lane stops.
func (s *stage) run(attributes toxi.Toxic) {
	state := new(toxi.LimitDataToxicState) // no other toxic keeps state
	for s.lane.ctx.Err() == nil {
		if s.drive(attributes, state) {
			s.end(s.endingOf(attributes))
			return
		}
		next := s.current()
		if next != nil {
			attributes = next
		} else if _, lossy := attributes.(toxi.CleanupToxic); lossy {
			s.end(fullClose)
			return
		} else {
			s.retire()
			return
		}
	}
}

// drive runs the toxic's Pipe once, and reports whether it closed its output.
func (s *stage) drive(attributes toxi.Toxic, state any) bool {
	if a, ok := attributes.(*toxi.ResetToxic); ok {
		attributes = resetPeer{millis(a.Timeout)}
	}
	out := make(chan *stream.StreamChunk)
	stub := toxi.NewToxicStub(s.in, out)
	stub.State = state
	done := make(chan struct{})
	go func() {
		defer close(done)
		attributes.Pipe(stub)
		if !stub.Closed() {
			close(out)
		}
	}()
	s.relay(out)
	close(stub.Interrupt)
	// An interrupted toxic drops what it can't hand over in time, so take it all first.
	var rest []*stream.StreamChunk
	for chunk := range out {
		rest = append(rest, chunk)
	}
	for _, chunk := range rest {
		s.forward(chunk)
	}
	<-done
	return stub.Closed()
}

// relay forwards the toxic's output until that ends or the toxic must be interrupted.
func (s *stage) relay(out <-chan *stream.StreamChunk) {
	for {
		select {
		case chunk, open := <-out:
			if !open {
				return
			}
			s.forward(chunk)
		case <-s.changed:
			return
		case <-s.lane.ctx.Done():
			return
		}
	}
}

// endingOf tells a toxic that cut the stream from one that passed its end on.
func (s *stage) endingOf(attributes toxi.Toxic) ending {
	switch a := attributes.(type) {
	case *toxi.ResetToxic:
		return hardReset
	case *toxi.LimitDataToxic:
		if s.passed >= a.Bytes {
			return fullClose
		}
	}
	if s.ended.Load() {
		return halfClose
	}
	return fullClose
}

func (s *stage) end(how ending) {
	if how != halfClose {
		s.fire()
	}
	s.lane.escalate(how)
	s.forward(nil)
}

// retire passes on what is queued, untouched, and leaves the lane.
func (s *stage) retire() {
	go func() { // a sender may hold the inlet until the loop below takes its chunk
		s.inlet.Lock()
		defer s.inlet.Unlock()
		if !s.shut {
			s.shut = true
			close(s.in)
		}
	}()
	for chunk := range s.in {
		s.forward(chunk)
	}
	if s.ended.Load() {
		s.forward(nil)
	}
	s.lane.unlink(s)
	close(s.gone)
}
