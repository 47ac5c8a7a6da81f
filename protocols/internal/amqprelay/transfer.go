package amqprelay

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/wire"
)

// incoming is a delivery whose frames are arriving. If it is streaming, each frame is
// forwarded as it comes. Otherwise the frames are collected until it is complete, because the
// event needs the whole message or the delivery can't be forwarded at once.
type incoming struct {
	*delivery
	streaming bool

	format        uint32
	tag           []byte
	inTransaction bool // it is part of a transaction
	locked        bool // its tag is a lock token
	observed      bool
	action        wire.Action
	call          *call // that it makes or answers

	frames  []amqp.Frame // their payloads are set by takeFrames
	ends    []int        // where each frame's payload ends in message
	message []byte
	pooled  *[]byte // where message came from, if that is messageBuffers
	size    int
}

func (c *conn) transfer(s *session, f *frame) error {
	x, n := &c.fields, &s.directions[f.from]
	if n.byReceiverID.len >= maxUnsettled {
		return fmt.Errorf("has more unsettled deliveries than the limit of %d", maxUnsettled)
	}
	l := s.links[f.from][x[amqp.TransferHandle].Uint()]
	if l != nil && len(l.calls) >= maxUnsettled {
		return fmt.Errorf("has more unanswered calls than the limit of %d", maxUnsettled)
	}
	n.received++
	switch {
	case l == nil || l.sender != f.from:
		n.sent++
		c.passUnknown(f)
	case l.forceClosed:
		if id := x[amqp.TransferDeliveryID]; !id.IsNull() && (!n.arrived || id.Uint() == n.nextSenderID) {
			n.arrive(id.Uint())
		}
	case l.arriving == nil:
		c.firstTransfer(l, f)
	case l.arriving.streaming:
		c.streamTransfer(l, f)
	default:
		c.collect(l, f)
	}
	c.advance()
	c.reopenWindow(s, f.from)
	if l != nil && l.arriving == nil && l.sender == f.from {
		c.renewCredit(l)
		if l.drainRequest != nil && l.draining && l.credit.shown.remaining(l.credit.received) <= 0 && l.credit.waiting == 0 {
			c.observeDrained(l, 0) // a sender that uses up the credit need not answer
		}
	}
	return nil
}

// lastTransfer reports whether the current frame ends its delivery.
func (c *conn) lastTransfer() bool {
	return !c.fields[amqp.TransferMore].Bool() || c.fields[amqp.TransferAborted].Bool()
}

func (c *conn) firstTransfer(l *link, f *frame) {
	x, n := &c.fields, &l.session.directions[f.from]
	d := deliveries.Get().(*delivery)
	d.link, d.senderID, d.settled = l, uintOr(x[amqp.TransferDeliveryID], n.nextSenderID), x[amqp.TransferSettled].Bool()
	n.arrive(d.senderID)
	l.credit.received++
	l.credit.waiting++
	p := incoming{delivery: d, format: x[amqp.TransferMessageFormat].Uint(), tag: x[amqp.TransferDeliveryTag].Bytes()}
	p.inTransaction = x[amqp.TransferState].Kind() == amqp.TransactionalState

	if !x[amqp.TransferAborted].Bool() && (c.lastTransfer() || c.firstFrameSuffices(&p, f.Payload)) {
		c.observeTransfer(&p, f.Payload)
		if a := &p.action; a.Gate == nil && a.Verb == wire.Pass && !l.Calls && c.mayStream(l) && c.mayStart(l) {
			c.shift(&p, f.Payload)
			c.start(d)
			c.sendArrived(d, f)
			if !c.lastTransfer() {
				l.arriving, d.shared = &incoming{delivery: d, streaming: true}, true
			} else if d.settled {
				d.recycle()
			}
			return
		}
	}
	l.arriving, d.shared = new(p), true
	l.arriving.tag = bytes.Clone(p.tag)
	n.trackBySenderID(d)
	c.collect(l, f)
}

// firstFrameSuffices reports whether the first frame of several tells all that its event needs.
func (c *conn) firstFrameSuffices(p *incoming, payload []byte) bool {
	if p.link.Calls || p.format == amqp.BatchFormat || c.Hop.Needs().Has(wire.Digests) {
		return false
	}
	m, err := amqp.ParseMessage(payload)
	if errors.Is(err, amqp.ErrShort) { // the application's properties are of no concern
		return bytes.HasPrefix(m.Rest, []byte{0x00, 0x53, byte(amqp.ApplicationProperties)})
	}
	return len(m.Rest) > 0
}

// mayStream reports whether a transfer frame on l can be forwarded at once, even if it has to
// be split in two.
func (c *conn) mayStream(l *link) bool {
	s := l.session
	return (!s.translated || s.directions[l.sender].room() >= 2) && c.peers[l.sender].order.mayPass(l.place(l.sender), ordered)
}

// streamTransfer forwards a later frame of a streaming delivery.
func (c *conn) streamTransfer(l *link, f *frame) {
	d, last := l.arriving.delivery, c.lastTransfer()
	if last {
		l.arriving = nil
	}
	if c.fields[amqp.TransferSettled].Bool() || c.fields[amqp.TransferAborted].Bool() {
		l.session.directions[f.from].forget(d)
	}
	if c.mayStream(l) {
		c.sendArrived(d, f)
		return
	}
	c.scheduleOnLink(l, f.from, wire.Action{}, ordered, len(f.raw), c.sendFunc(d, []amqp.Frame{f.clone().Frame}, last))
}

// collect adds a frame to the delivery that is arriving, and acts on it once it is whole.
func (c *conn) collect(l *link, f *frame) {
	const overhead, maxSizeGuess = 256, 1 << 20
	p, aborted := l.arriving, c.fields[amqp.TransferAborted].Bool()
	p.frames = append(p.frames, amqp.Frame{Channel: f.Channel, Extended: bytes.Clone(f.Extended), Body: f.Body.Clone()})
	if p.message == nil && !c.lastTransfer() {
		p.pooled = messageBuffers.get()
		p.message = slices.Grow(*p.pooled, min(l.lastSize, maxSizeGuess))
		p.size += cap(p.message)
		c.collected += cap(p.message)
	}
	p.message = append(p.message, f.Payload...)
	p.ends = append(p.ends, len(p.message))
	p.size += len(f.raw) + overhead
	c.collected += len(f.raw) + overhead
	if aborted || c.fields[amqp.TransferSettled].Bool() {
		l.session.directions[f.from].forget(p.delivery)
	}
	if !c.lastTransfer() {
		return
	}
	p.frames, l.lastSize = c.takeFrames(l), len(p.message)
	if !p.observed && !aborted {
		c.observeTransfer(p, p.message)
	}
	r := ordered
	if l.Calls {
		r = unordered // a broker serves calls in any order
	}
	var send func() bool
	c.scheduleOnLink(l, f.from, p.action, r, p.size, func() bool {
		if send == nil {
			send = c.applyAction(p)
		}
		done := send()
		if done {
			p.releaseMessage()
		}
		return done
	})
}

// releaseMessage gives back the buffer of a delivery that has been sent. A call may still
// refer to its message, so that buffer is left to the garbage collector.
func (p *incoming) releaseMessage() {
	if p.pooled != nil && !p.link.Calls && p.action.Verb == wire.Pass {
		*p.pooled = p.message
		messageBuffers.put(p.pooled)
		p.pooled, p.message = nil, nil
	}
}

// takeFrames stops collecting l's arriving delivery, and returns its frames so far.
func (c *conn) takeFrames(l *link) []amqp.Frame {
	p, start := l.arriving, 0
	for i, end := range p.ends {
		p.frames[i].Payload, start = p.message[start:end], end
	}
	l.arriving = nil
	c.collected -= p.size
	return p.frames
}

// abandonArriving discards a delivery that will never be whole.
func (c *conn) abandonArriving(l *link) {
	if p := l.arriving; p != nil && !p.streaming {
		c.takeFrames(l)
		c.discard(p.delivery)
	}
	l.arriving = nil
}
