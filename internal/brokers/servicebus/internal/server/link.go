package server

import (
	"iter"
	"maps"

	"github.com/skewproxy/skewproxy/internal/amqp10"
)

// creditGrant is how many messages a peer may send ahead. It is renewed when half is used.
const creditGrant = 1000

// Link is a link that a peer has attached.
type Link struct {
	Name string
	// Address is the node at the server's end, and PeerAddress at the other.
	Address, PeerAddress string
	// Outgoing is set when messages go to the peer, and Presettled when it wants
	// them settled already.
	Outgoing, Presettled bool
	// Filter and Properties are the maps that the peer attached with.
	Filter, Properties amqp10.Value
	// MaxMessageSize is the size of the largest message that the peer may send. The
	// server's user may lower it before its answer.
	MaxMessageSize int
	// Handler is set by the server's user, before or with its answer.
	Handler Handler

	session        *session
	handle         uint32
	attach         amqp10.Fields
	answered, over bool
	count, credit  uint32
	drain          bool
	partial        *Incoming
}

// Handler is what happens on a link. Any of its functions may be nil.
type Handler struct {
	// Receive takes a message from the peer. It must settle it.
	Receive func(*Incoming)
	// Pump sends what is waiting, for as long as the link is Ready.
	Pump func()
	// Closed is called once, however the link ends.
	Closed func()
}

// Incoming is a message from the peer.
type Incoming struct {
	Format  uint32
	Payload []byte

	session *session
	id      uint32
	settled bool
}

// Settle tells the peer that its message was accepted, or why it was not.
func (m *Incoming) Settle(err error) {
	if !m.settled {
		m.session.settle(amqp10.RoleReceiver, m.id, outcome(amqp10.Value{}, err))
	}
}

func newLink(s *session, f *amqp10.Fields) *Link {
	source, target := f[amqp10.AttachSource], f[amqp10.AttachTarget]
	l := &Link{
		Name:        f[amqp10.AttachName].Text(),
		Address:     target.Field(amqp10.TargetAddress).Text(),
		PeerAddress: source.Field(amqp10.SourceAddress).Text(),
		Outgoing:    f[amqp10.AttachRole].Bool() == amqp10.RoleReceiver,
		Presettled:  f[amqp10.AttachSndSettleMode].Int() == amqp10.SendSettled,
		Filter:      source.Field(amqp10.SourceFilter),
		Properties:  f[amqp10.AttachProperties],
		session:     s, handle: f[amqp10.AttachHandle].Uint(), attach: *f,
		MaxMessageSize: MaxMessageSize,
	}
	if l.Outgoing {
		l.Address, l.PeerAddress = l.PeerAddress, l.Address
	} else {
		l.count = f[amqp10.AttachInitialDeliveryCount].Uint()
	}
	return l
}

// Accept answers the attach. The answer has the link's Filter as it is now, and
// the given properties, which may be absent.
func (l *Link) Accept(properties amqp10.Value) {
	source := l.attach[amqp10.AttachSource]
	if !l.Filter.IsNull() {
		source = source.With(amqp10.SourceFilter, l.Filter)
	}
	l.answer(amqp10.Fields{
		amqp10.AttachSource:         source,
		amqp10.AttachTarget:         l.attach[amqp10.AttachTarget],
		amqp10.AttachMaxMessageSize: amqp10.Ulong(uint64(l.MaxMessageSize)),
		amqp10.AttachProperties:     properties,
	})
	if l.Outgoing {
		l.pump()
	} else {
		l.grant()
	}
}

func (l *Link) answer(f amqp10.Fields) {
	l.answered = true
	for _, echoed := range []int{amqp10.AttachName, amqp10.AttachHandle, amqp10.AttachSndSettleMode, amqp10.AttachRcvSettleMode} {
		f[echoed] = l.attach[echoed]
	}
	if f[amqp10.AttachProperties].IsNull() {
		f[amqp10.AttachProperties] = amqp10.Map() // the service always sends some, and SDKs count on it
	}
	f[amqp10.AttachRole] = amqp10.Bool(!l.Outgoing)
	if l.Outgoing {
		f[amqp10.AttachInitialDeliveryCount] = amqp10.Uint(0)
	}
	l.session.send(amqp10.Attach, f)
}

// Detach ends the link with an error, or refuses it if it was not accepted.
func (l *Link) Detach(err error) { l.end(true, err) }

func (l *Link) end(closed bool, err error) {
	if l.over {
		return
	}
	if !l.answered {
		l.answer(amqp10.Fields{})
	}
	l.session.send(amqp10.Detach, amqp10.Fields{
		amqp10.DetachHandle: amqp10.Uint(l.handle),
		amqp10.DetachClosed: amqp10.Bool(closed),
		amqp10.DetachError:  errorField(err),
	})
	l.release()
}

func (l *Link) release() {
	if l.over {
		return
	}
	l.over, l.partial = true, nil
	s := l.session
	maps.DeleteFunc(s.unsettled, func(_ uint32, d delivery) bool { return d.link == l })
	if s.restOf == l {
		s.rest = nil
	}
	if l.Handler.Closed != nil {
		l.Handler.Closed()
	}
}

// Connection identifies the connection that l belongs to.
func (l *Link) Connection() ConnectionID { return ConnectionID{l.session.conn} }

// Neighbours yields the open links of l's connection, those of its own session first.
func (l *Link) Neighbours() iter.Seq[*Link] {
	return func(yield func(*Link) bool) {
		visit := func(s *session) bool {
			for _, other := range s.links {
				if !other.over && !yield(other) {
					return false
				}
			}
			return true
		}
		more := visit(l.session)
		for _, s := range l.session.conn.sessions {
			more = more && (s == l.session || visit(s))
		}
	}
}

func (l *Link) open() bool { return l.answered && !l.over }

// Ready reports whether Send may be called.
func (l *Link) Ready() bool { return l.open() && l.credit > 0 && l.session.ready() }

// Send delivers a message. settle is given the state that the peer settles it
// with, and its error goes back to the peer. Without one, the message goes presettled.
func (l *Link) Send(tag [16]byte, message []byte, settle func(state amqp10.Value) error) {
	s := l.session
	if settle != nil {
		s.unsettled[s.nextDelivery] = delivery{l, settle}
	}
	s.restOf, s.rest = l, amqp10.Transfers(s.channel, amqp10.Fields{
		amqp10.TransferHandle:        amqp10.Uint(l.handle),
		amqp10.TransferDeliveryID:    amqp10.Uint(s.nextDelivery),
		amqp10.TransferDeliveryTag:   amqp10.Binary(tag[:]),
		amqp10.TransferMessageFormat: amqp10.Uint(0),
		amqp10.TransferSettled:       amqp10.Bool(settle == nil),
	}, message, s.conn.maxFrame)
	s.nextDelivery++
	l.count++
	l.credit--
	s.flush()
}

func (l *Link) flow(f *amqp10.Fields) {
	if credit := f[amqp10.FlowLinkCredit]; l.Outgoing && !credit.IsNull() {
		l.credit = remaining(credit.Uint(), l.count-f[amqp10.FlowDeliveryCount].Uint())
		l.drain = f[amqp10.FlowDrain].Bool()
	}
	if f[amqp10.FlowEcho].Bool() && l.open() {
		l.sendFlow(false)
	}
}

// pump uses the link's credit, and then answers a drain by using up the rest.
func (l *Link) pump() {
	if l.Ready() && l.Handler.Pump != nil {
		l.Handler.Pump()
	}
	if l.drain && l.open() && l.session.ready() {
		l.count, l.credit, l.drain = l.count+l.credit, 0, false
		l.sendFlow(true)
	}
}

func (l *Link) grant() {
	l.credit = creditGrant
	l.sendFlow(false)
}

func (l *Link) sendFlow(drained bool) {
	l.session.sendFlow(amqp10.Fields{
		amqp10.FlowHandle:        amqp10.Uint(l.handle),
		amqp10.FlowDeliveryCount: amqp10.Uint(l.count),
		amqp10.FlowLinkCredit:    amqp10.Uint(l.credit),
		amqp10.FlowDrain:         amqp10.Bool(drained),
	})
}

func (l *Link) transfer(f *amqp10.Fields, payload []byte) {
	if !l.open() || l.Handler.Receive == nil {
		l.Detach(Errorf(NotAllowed, "a transfer came on a link that takes none"))
		return
	}
	if l.partial == nil {
		l.partial = &Incoming{session: l.session, id: f[amqp10.TransferDeliveryID].Uint(), Format: f[amqp10.TransferMessageFormat].Uint()}
		l.count++
		if l.credit--; l.credit <= creditGrant/2 {
			l.grant()
		}
	}
	m := l.partial
	m.Payload = append(m.Payload, payload...)
	m.settled = m.settled || f[amqp10.TransferSettled].Bool()
	switch {
	case len(m.Payload) > l.MaxMessageSize:
		l.Detach(Errorf(tooLarge, "a message is above the limit of %d bytes", l.MaxMessageSize))
	case f[amqp10.TransferAborted].Bool():
		l.partial = nil
	case !f[amqp10.TransferMore].Bool():
		l.partial = nil
		l.Handler.Receive(m)
	}
}
