package httprelay

import (
	"bufio"
	"io"
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/protocols"
)

const (
	// headSize holds the usual head of a message. Bodies are read past the buffer.
	headSize = 2 << 10
	// watchDelay is the longest that watchSoon puts a watch off.
	watchDelay = 50 * time.Millisecond
)

// peer is one end of a relayed connection. While the session reads from one peer,
// the other can be watched, to notice that it hangs up. A watch takes a goroutine
// and a hand-off, which cost more than all the rest of a quick exchange.
type peer struct {
	protocols.Stream
	in *bufio.Reader

	mu      sync.Mutex
	arrived chan struct{} // nil unless it is being watched
	err     error         // set before arrived is closed
	// watchWanted asks the timer to start a watch. The timer is never stopped, since
	// setting one for each request would wake a thread each time.
	watchWanted, timerSet bool
	onHangUp              func() // may be nil
}

func newPeer(s protocols.Stream) *peer { return &peer{Stream: s, in: bufio.NewReaderSize(s, headSize)} }

// watch returns a channel that is closed when the peer sends more or hangs up.
// From then on, in must be left alone until await has returned.
func (p *peer) watch() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.startWatch()
}

func (p *peer) startWatch() <-chan struct{} {
	if p.arrived != nil {
		return p.arrived
	}
	arrived := make(chan struct{})
	p.arrived = arrived
	go func() {
		_, err := p.in.Peek(1)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.err = err
		close(arrived)
		if err != nil && p.onHangUp != nil {
			p.onHangUp()
		}
	}()
	return arrived
}

// watchSoon starts a watch within watchDelay, unless await is called first.
func (p *peer) watchSoon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchWanted = true
	if p.timerSet {
		return
	}
	p.timerSet = true
	time.AfterFunc(watchDelay, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.timerSet = false
		if p.watchWanted {
			p.startWatch()
		}
	})
}

// whenGone sets what to do when a watch sees the peer hang up, or has seen it.
// The function must not block or use the peer. nil takes it away.
func (p *peer) whenGone(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onHangUp = do
	if do != nil && p.err != nil {
		do()
	}
}

// await waits for the peer's next byte, and ends any watch.
func (p *peer) await() error {
	p.mu.Lock()
	arrived := p.arrived
	p.watchWanted = false
	p.mu.Unlock()
	if arrived == nil {
		_, err := p.in.Peek(1)
		return err
	}
	<-arrived
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.err
	p.arrived, p.err = nil, nil
	return err
}

// hasInput reports whether a watched peer has sent more or hung up.
func (p *peer) hasInput() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.arrived:
		return true
	default:
		return false
	}
}

// gone reports whether a watched peer has hung up.
func (p *peer) gone() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err != nil
}

// passRest copies all that the peer still sends.
func (p *peer) passRest(to io.Writer) error {
	if err := p.await(); err != nil {
		return ignoreEOF(err)
	}
	_, err := io.Copy(to, p.in)
	return err
}

func ignoreEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a message cut short
		return nil
	}
	return err
}
