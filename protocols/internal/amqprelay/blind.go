package amqprelay

import (
	"bytes"
	"errors"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
)

// checkHeader says what a peer speaks, if b is not a protocol header of ours.
func checkHeader(from peerID, b []byte) error {
	if header := string(b); header == amqp.ProtocolAMQP || header == amqp.ProtocolSASL {
		return nil
	}
	switch name := pipe.Recognise(b); {
	case from == broker && (name == "TLS" || bytes.HasPrefix(b, []byte("\x15\x03"))):
		return errors.New("speaks TLS; give the upstream as amqps://HOST:PORT")
	case name == "TLS":
		return errors.New("speaks TLS to a listener that doesn't; add --tls")
	case name == "AMQP 0-9-1":
		return errors.New("speaks AMQP 0-9-1, not AMQP 1.0; use the protocol amqp091")
	case name == "HTTP":
		return errors.New("speaks HTTP, not AMQP 1.0")
	}
	return errors.New("sent something other than a header of AMQP 1.0 or its SASL layer")
}

// goBlind forwards all that is held back, and relays the rest of the connection undecoded.
func (c *conn) goBlind(reason string) {
	c.clientConn.Blind(reason)
	c.flushing = true
	for from := range c.peers {
		c.peers[from].order.openGates(everywhere)
	}
	c.advance()
	for from := range c.peers {
		for _, s := range c.peers[from].sessions {
			c.passCollected(s, peerID(from))
		}
	}
	c.blind = true
}

// passCollected forwards the frames of one peer's incomplete deliveries.
func (c *conn) passCollected(s *session, from peerID) {
	for _, l := range s.links[from] {
		if l.sender == from && l.arriving != nil && !l.arriving.streaming {
			for _, f := range c.takeFrames(l) {
				c.write(l.receiver(), f.Append(nil))
			}
		}
	}
}
