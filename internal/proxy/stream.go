package proxy

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
	"github.com/skewproxy/skewproxy/internal/proxy/toxics"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

// stream is one peer of a connection. It notes who ends the connection, and once
// that is silenced it lets nothing pass, not even its end, until the client leaves.
type stream struct {
	protocols.Stream
	owner  *conn
	side   wire.Side // of the events that are read from it
	closed atomic.Bool
}

// Account makes a stream a budget.Holder.
func (s *stream) Account() *budget.Account { return s.owner.account }

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	if n > 0 && s.side == wire.Reply && !s.owner.answered.Load() {
		s.owner.answered.Store(true)
	}
	if s.owner.silent.Load() {
		return 0, s.discard(p, err)
	}
	if err != nil {
		s.ended(err)
	}
	return n, err
}

func (s *stream) discard(p []byte, err error) error {
	for err == nil {
		_, err = s.Stream.Read(p)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
	case s.side == wire.Request:
		s.owner.cancel()
	default:
		<-s.owner.ctx.Done()
	}
	return err
}

func (s *stream) Write(p []byte) (int, error) {
	if s.owner.silent.Load() {
		return len(p), nil
	}
	if c := s.owner; s.side == wire.Reply && c.asked.Load() == 0 && c.asked.CompareAndSwap(0, int64(c.hop.Now())) {
		time.AfterFunc(leastSilence, func() {
			if c.ctx.Err() == nil {
				c.checkAnswered(leastSilence)
			}
		})
	}
	n, err := s.Stream.Write(p)
	if err != nil {
		s.ended(err)
	}
	return n, err
}

func (s *stream) ended(err error) {
	switch {
	case errors.Is(err, toxics.ErrCut):
		s.owner.endedBy(ender{side: wire.Reply, forged: true})
	case !errors.Is(err, net.ErrClosed) && !errors.Is(err, os.ErrDeadlineExceeded):
		s.owner.endedBy(ender{side: s.side})
	}
}

func (s *stream) CloseWrite() error {
	if s.owner.silent.Load() {
		return nil
	}
	return s.Stream.CloseWrite()
}

func (s *stream) Close() error {
	if s.owner.silent.Load() {
		return nil
	}
	s.closed.Store(true)
	return s.Stream.Close()
}
