package amqprelay_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"pgregory.net/rapid"

	amqp "github.com/skewproxy/skewproxy/internal/amqp10"
)

const frameLimit = amqp.MinMaxFrameSize

// strictPeer is one end of a session. It fails the test at any frame that the
// specification forbids, and grants window and credit only when they have run
// out, so that any which the relay loses stalls it for good.
type strictPeer struct {
	t       *rapid.T
	name    string
	channel uint16
	links   []*strictLink
	theirs  map[uint32]*strictLink // by the other peer's handle
	outbox  []byte
	inbox   []byte
	// interleave lets frames come between those of one delivery.
	interleave bool

	window                 uint32
	nextOut, outLimit      uint32 // transfer ids
	nextIn, inLimit        uint32
	nextID, wantID         uint32 // delivery ids
	begun, numbered, ended bool
	unsettledOut, toSettle map[uint32]*note
	sent, received         []byte // the whole streams
	settleSecond           bool
}

type strictLink struct {
	name     string
	handle   uint32
	sends    bool
	size     uint32 // of each grant of credit
	attached bool
	detached bool
	draining bool

	count, limit uint32
	queue        []*note // to send
	current      *note
	partial      []byte
	got          []string
}

// note is one message.
type note struct {
	id      string
	link    *strictLink
	payload []byte
	settled bool
	number  uint32
	state   amqp.Kind // as its sender was told
}

func before(a, b uint32) bool { return int32(a-b) < 0 }

// anyStart draws a first number that takes each encoding, and may soon wrap.
func anyStart(t *rapid.T) uint32 {
	return rapid.SampledFrom([]uint32{0, 1, 253, math.MaxUint32 - 2}).Draw(t, "start")
}

// small encodes n as SDKs do: as briefly as it can.
func small(n uint32) amqp.Value {
	encoded := []byte{0x52, byte(n)}
	if n > math.MaxUint8 {
		return amqp.Uint(n)
	} else if n == 0 {
		encoded = []byte{0x43}
	}
	v, _, _ := amqp.Split(encoded)
	return v
}

func (p *strictPeer) require(ok bool, format string, args ...any) {
	if !ok {
		p.t.Fatalf("the %s: %s", p.name, fmt.Sprintf(format, args...))
	}
}

func (p *strictPeer) write(kind amqp.Kind, x amqp.Fields, payload ...byte) {
	p.outbox = amqp.Frame{Channel: p.channel, Body: amqp.Compose(kind, x), Payload: payload}.Append(p.outbox)
}

func (p *strictPeer) greet(remoteChannel amqp.Value) {
	p.outbox = append(p.outbox, amqp.ProtocolAMQP...)
	p.write(amqp.Open, amqp.Fields{amqp.OpenContainerID: amqp.String(p.name), amqp.OpenMaxFrameSize: amqp.Uint(frameLimit)})
	p.write(amqp.Begin, amqp.Fields{remoteChannel, small(p.nextOut), small(p.window), small(p.window)})
	for _, l := range p.links {
		address := amqp.Fields{amqp.String(l.name)}
		p.write(amqp.Attach, amqp.Fields{
			amqp.AttachName: amqp.String(l.name), amqp.AttachHandle: small(l.handle), amqp.AttachRole: amqp.Bool(!l.sends),
			amqp.AttachSource: amqp.Compose(amqp.Source, address), amqp.AttachTarget: amqp.Compose(amqp.Target, address),
			amqp.AttachInitialDeliveryCount: small(l.count),
		})
	}
}

func (p *strictPeer) flow(l *strictLink) {
	if !before(p.nextIn, p.inLimit) {
		p.inLimit = p.nextIn + p.window
	}
	x := amqp.Fields{small(p.nextIn), small(p.inLimit - p.nextIn), small(p.nextOut), small(p.window)}
	if l != nil {
		x[amqp.FlowHandle], x[amqp.FlowDeliveryCount] = small(l.handle), small(l.count)
		x[amqp.FlowLinkCredit], x[amqp.FlowDrain] = small(l.limit-l.count), amqp.Bool(l.draining)
	}
	p.write(amqp.Flow, x)
}

func (p *strictPeer) busy() bool {
	return slices.ContainsFunc(p.links, func(l *strictLink) bool { return l.sends && l.current != nil && !l.detached })
}

// work does one link's next step, and reports whether it had one.
func (p *strictPeer) work(l *strictLink) bool {
	switch {
	case p.ended || !l.attached || l.detached || !p.interleave && p.busy() && (!l.sends || l.current == nil):
		return false
	case !l.sends && l.count == l.limit:
		l.limit, l.draining = l.count+l.size, false
		p.flow(l)
	case l.sends && l.draining && len(l.queue) == 0 && l.current == nil && before(l.count, l.limit):
		l.count = l.limit
		p.flow(l)
	case l.sends && before(p.nextOut, p.outLimit) && (l.current != nil || len(l.queue) > 0 && before(l.count, l.limit)):
		p.transfer(l)
	default:
		return false
	}
	return true
}

func (p *strictPeer) drain(l *strictLink) {
	if !p.ended && l.attached && !l.detached && !l.sends && l.count != l.limit && (p.interleave || !p.busy()) {
		l.draining = true
		p.flow(l)
	}
}

// transfer sends one frame, as full as it can be.
func (p *strictPeer) transfer(l *strictLink) {
	x := amqp.Fields{amqp.TransferHandle: small(l.handle), amqp.TransferMore: amqp.Bool(true)}
	if l.current == nil {
		n := l.queue[0]
		l.current, l.queue, l.partial, n.number = n, l.queue[1:], n.payload, p.nextID
		p.nextID++
		l.count++
		if !n.settled {
			p.unsettledOut[n.number] = n
		}
		x[amqp.TransferDeliveryID], x[amqp.TransferDeliveryTag] = small(n.number), amqp.Binary([]byte(n.id))
		x[amqp.TransferSettled] = amqp.Bool(n.settled)
	}
	n := min(len(l.partial), frameLimit-amqp.HeaderSize-amqp.Compose(amqp.Transfer, x).Size())
	if n == len(l.partial) {
		x[amqp.TransferMore], l.current = amqp.Bool(false), nil
	}
	p.write(amqp.Transfer, x, l.partial[:n]...)
	l.partial = l.partial[n:]
	p.nextOut++
}

// settle accepts the oldest run of deliveries in one disposition, and reports whether there was any.
func (p *strictPeer) settle() bool {
	if p.ended || len(p.toSettle) == 0 || !p.interleave && p.busy() {
		return false
	}
	first := p.wantID
	for id := range p.toSettle {
		if before(id, first) {
			first = id
		}
	}
	last := first
	for delete(p.toSettle, first); p.toSettle[last+1] != nil; last++ {
		delete(p.toSettle, last+1)
	}
	p.write(amqp.Disposition, amqp.Fields{
		amqp.Bool(amqp.RoleReceiver), small(first), small(last), amqp.Bool(!p.settleSecond), amqp.Compose(amqp.Accepted, amqp.Fields{}),
	})
	return true
}

func (p *strictPeer) reopen() bool {
	if p.ended || !p.begun || before(p.nextIn, p.inLimit) {
		return false
	}
	p.flow(nil)
	return true
}

func (p *strictPeer) read(b []byte) {
	p.received = append(p.received, b...)
	p.inbox = bytes.TrimPrefix(append(p.inbox, b...), []byte(amqp.ProtocolAMQP))
	for len(p.inbox) > 0 {
		size, err := amqp.FrameSize(p.inbox, frameLimit)
		p.require(err == nil && size > 0 && size <= len(p.inbox), "got a bad frame: %v", err)
		f, err := amqp.ParseFrame(p.inbox[:size])
		p.require(err == nil && f.Body.Check() == nil, "got a malformed frame")
		p.inbox = p.inbox[size:]
		if !f.Body.IsNull() {
			p.require(!p.ended, "got %s after end", f.Body.Kind())
			p.take(f)
		}
	}
}

func (p *strictPeer) link(handle amqp.Value) *strictLink {
	l := p.theirs[handle.Uint()]
	p.require(l != nil, "got a frame for the unattached handle %d", handle.Uint())
	return l
}

func (p *strictPeer) take(f amqp.Frame) {
	var x amqp.Fields
	_ = x.Read(f.Body)
	switch f.Body.Kind() {
	case amqp.Begin:
		p.begun, p.nextIn = true, x[amqp.BeginNextOutgoingID].Uint()
		p.inLimit, p.outLimit = p.nextIn+p.window, p.nextOut+x[amqp.BeginIncomingWindow].Uint()
	case amqp.Attach:
		l := p.links[slices.IndexFunc(p.links, func(l *strictLink) bool { return x[amqp.AttachName].Is(l.name) })]
		if p.theirs[x[amqp.AttachHandle].Uint()], l.attached = l, true; !l.sends {
			l.count = x[amqp.AttachInitialDeliveryCount].Uint()
		}
		l.limit = l.count
	case amqp.Flow:
		p.takeFlow(&x)
	case amqp.Transfer:
		p.takeTransfer(&x, f.Payload)
	case amqp.Disposition:
		p.takeDisposition(&x)
	case amqp.Detach:
		l := p.link(x[amqp.DetachHandle])
		delete(p.theirs, x[amqp.DetachHandle].Uint())
		l.detached = true
		p.write(amqp.Detach, amqp.Fields{small(l.handle), amqp.Bool(true)})
	case amqp.End:
		p.ended = true
		p.write(amqp.End, amqp.Fields{})
	}
}

func (p *strictPeer) takeFlow(x *amqp.Fields) {
	told := x[amqp.FlowNextOutgoingID].Uint()
	p.require(told == p.nextIn, "was told of %d transfers, and got %d", told, p.nextIn)
	p.require(!before(p.nextOut, x[amqp.FlowNextIncomingID].Uint()), "was told of transfers that it never sent")
	p.outLimit = x[amqp.FlowNextIncomingID].Uint() + x[amqp.FlowIncomingWindow].Uint()
	if x[amqp.FlowHandle].IsNull() {
		return
	}
	l, count, drain := p.link(x[amqp.FlowHandle]), x[amqp.FlowDeliveryCount].Uint(), x[amqp.FlowDrain].Bool()
	if l.sends {
		p.require(!before(l.count, count), "was told of deliveries that it never sent")
		l.limit, l.draining = count+x[amqp.FlowLinkCredit].Uint(), drain
		return
	}
	p.require(count == l.count || drain && before(l.count, count) && !before(l.limit, count),
		"was told that %s's count is %d; it has %d of %d", l.name, count, l.count, l.limit)
	l.count = count
}

func (p *strictPeer) takeTransfer(x *amqp.Fields, payload []byte) {
	p.require(before(p.nextIn, p.inLimit), "got a transfer beyond its window")
	p.nextIn++
	l, id := p.link(x[amqp.TransferHandle]), x[amqp.TransferDeliveryID]
	if l.current == nil {
		p.require(before(l.count, l.limit), "got a delivery on %s beyond its credit", l.name)
		p.require(!p.numbered || id.Uint() == p.wantID, "got delivery %d, want %d", id.Uint(), p.wantID)
		p.numbered, p.wantID = true, id.Uint()+1
		l.count++
		l.current = &note{number: id.Uint(), link: l, settled: x[amqp.TransferSettled].Bool()}
	}
	n := l.current
	p.require(id.IsNull() || id.Uint() == n.number, "got delivery %d within %d", id.Uint(), n.number)
	if n.payload = append(n.payload, payload...); x[amqp.TransferMore].Bool() {
		return
	}
	m, err := amqp.ParseMessage(n.payload)
	n.id = m.Properties.Field(amqp.PropertiesMessageID).Text()
	p.require(err == nil && bytes.Equal(n.payload, encode(n.id, len(m.Value().Bytes()))), "got %s damaged", n.id)
	if l.current, l.got = nil, append(l.got, n.id); !n.settled {
		p.toSettle[n.number] = n
	}
}

func (p *strictPeer) takeDisposition(x *amqp.Fields) {
	first, last := x[amqp.DispositionFirst].Uint(), x[amqp.DispositionLast].Uint()
	if x[amqp.DispositionRole].Bool() == amqp.RoleSender {
		p.require(before(last, p.wantID), "was told of delivery %d, which it never got", last)
		return
	}
	p.require(before(last, p.nextID), "was told of delivery %d, which it never sent", last)
	for i := range last - first + 1 {
		if n := p.unsettledOut[first+i]; n != nil {
			p.require(n.link.current != n, "had %s settled before its last frame", n.id)
			n.state = x[amqp.DispositionState].Kind()
			delete(p.unsettledOut, first+i)
		}
	}
	if !x[amqp.DispositionSettled].Bool() {
		p.write(amqp.Disposition, amqp.Fields{amqp.Bool(amqp.RoleSender), small(first), small(last), amqp.Bool(true), x[amqp.DispositionState]})
	}
}

// encode returns a message whose body of the given size follows from its id.
func encode(id string, size int) []byte {
	body := bytes.Repeat([]byte(id), size)[:size]
	return amqp.Message{Properties: amqp.List(amqp.String(id)), Rest: amqp.DataBody(body)}.Append(nil)
}
