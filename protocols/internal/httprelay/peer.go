package httprelay

import (
	"bufio"
	"io"

	"github.com/skewproxy/skewproxy/protocols"
)

// peer is one end of a relayed connection.
type peer struct {
	protocols.Stream
	in *bufio.Reader

	arrived chan struct{} // nil unless it is being watched
	err     error         // set before arrived is closed
}

// headSize holds the usual head of a message. Bodies are read past the buffer.
const headSize = 2 << 10

func newPeer(s protocols.Stream) *peer { return &peer{Stream: s, in: bufio.NewReaderSize(s, headSize)} }

// watch returns a channel that is closed when the peer sends more or hangs up.
// From then on, in must be left alone until await has returned.
func (p *peer) watch() <-chan struct{} {
	if p.arrived == nil {
		arrived := make(chan struct{})
		p.arrived = arrived
		go func() {
			defer close(arrived)
			_, p.err = p.in.Peek(1)
		}()
	}
	return p.arrived
}

// await waits for the peer's next byte.
func (p *peer) await() error {
	if p.arrived == nil {
		_, err := p.in.Peek(1)
		return err
	}
	<-p.arrived
	p.arrived = nil
	return p.err
}

// stirred reports whether a watched peer has sent more or hung up.
func (p *peer) stirred() bool {
	select {
	case <-p.arrived:
		return true
	default:
		return false
	}
}

// gone reports whether a watched peer has hung up.
func (p *peer) gone() bool { return p.stirred() && p.err != nil }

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
