package amqp091

import (
	"cmp"
	"slices"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/wire"
)

// call is any method that the client sends, other than a publish or a settlement.
type call struct {
	seq          uint64
	method       frame.Method
	op           wire.Op
	scope        wire.Scope
	entity, link string
	// tag is the consumer that it starts or cancels.
	tag    string
	noAck  bool
	oneWay bool
	// txn and outcome are those of a commit or a rollback, and partial says that a commit must fail.
	txn     string
	outcome wire.Outcome
	partial bool
}

func newCall(ch *channel, c *command) call {
	k := call{method: c.Method, link: ch.link, oneWay: c.Role != frame.Call}
	switch c.Method {
	case frame.ConnectionStartOk, frame.ConnectionSecureOk, frame.ConnectionSecret:
		k.op = wire.Auth
	case frame.BasicConsume:
		k.op, k.entity, k.tag, k.noAck = wire.Subscribe, ch.queueNamed(c), string(c.Names[1]), c.Bit(1)
	case frame.BasicGet:
		k.op, k.entity, k.noAck = wire.Poll, ch.queueNamed(c), c.Bit(0)
	case frame.BasicCancel:
		k.op, k.scope, k.tag = wire.Close, wire.ScopeConsumer, string(c.Names[0])
		k.link = ch.consumerLink(k.tag)
		if known := ch.consumers[k.tag]; known != nil {
			k.entity = known.entity
		}
	case frame.ConnectionClose:
		k.op = wire.Close
	case frame.TxCommit, frame.TxRollback:
		k.txn = ch.txn()
		if k.txn != "" { // without tx.select, the broker refuses it
			k.op, k.outcome = wire.Transact, wire.Complete
			if c.Method == frame.TxRollback {
				k.outcome = wire.Abandon
			}
		}
	case frame.QueueBind, frame.QueueUnbind, frame.QueuePurge, frame.QueueDelete:
		k.entity = ch.queueNamed(c)
	case frame.QueueDeclare, frame.ExchangeDeclare, frame.ExchangeDelete, frame.ExchangeBind, frame.ExchangeUnbind:
		k.entity = string(c.Names[0])
	}
	return k
}

func (ch *channel) queueNamed(c *command) string { return cmp.Or(ch.entity(c.Names[0]), ch.queue) }

// event returns the call's request, or the reply to it once it has been observed.
func (k *call) event(side wire.Side) wire.Event {
	return wire.Event{
		Op: k.op, Side: side, Native: k.method.String(), Ref: k.seq, Entity: k.entity, Link: k.link, Scope: k.scope,
		Txn: k.txn, Outcome: k.outcome,
	}
}

// abilities leaves out what would need a channel that is not open.
func (k *call) abilities(ch *channel) wire.Ability {
	switch {
	case ch.opened:
		return canReply
	case k.oneWay || k.method == frame.ConnectionClose:
		return canAlways
	default:
		return canAlways | wire.CanRefuse
	}
}

func (s *session) call(ch *channel, c *command) {
	k := newCall(ch, c)
	e := k.event(wire.Request)
	e.OneWay, e.Can = k.oneWay, k.abilities(ch)
	if k.op == wire.Poll {
		e.Count = 1
	}
	if ch.opened {
		e.Can = canRequest
	}
	if len(ch.calls) > 0 || ch.stuck || k.fakeAnswerFields() == nil {
		e.Can &^= wire.CanFake
	}
	a := s.observeOn(ch, e)
	k.seq = s.event.Seq
	switch {
	case a.Verb == wire.Fake:
		s.fake(ch, &k, a.Gate)
	case s.interceptCall(s.toBroker, ch, &k, a):
	case k.oneWay:
		s.toBroker.forward(c, a.Gate)
		ch.lastNoWait = k
		s.applySuccess(ch, &k)
	default:
		s.toBroker.forward(c, a.Gate)
		s.trackTransaction(ch, &k)
		ch.calls = append(ch.calls, k)
		ch.confirming = ch.confirming || k.method == frame.ConfirmSelect // publishes may not wait for the answer
	}
}

// interceptCall is intercept for a call or its answer.
func (s *session) interceptCall(d *direction, ch *channel, k *call, a wire.Action) bool {
	switch a.Verb {
	case wire.Drop:
		ch.stuck = ch.stuck || ch.id != 0 && !k.oneWay
	case wire.Refuse, wire.Detach:
		usual := frame.PreconditionFailed
		if a.Verb == wire.Refuse && k.op != wire.Transact {
			usual = frame.NotFound
		}
		if d == s.toBroker && !k.oneWay {
			ch.calls = append(ch.calls, *k)
		}
		s.forceClose(ch, closeReason{codeFor(ch, a, usual), injected, k.method}, a.Gate)
		return true
	}
	return s.intercept(d, ch, a)
}

// answer handles the broker's answer to the oldest open call.
func (s *session) answer(ch *channel, c *command) {
	k := ch.calls[0]
	if k.partial {
		s.forceClose(ch, closeReason{frame.PreconditionFailed, partialCommit, k.method}, nil)
		return
	}
	ch.calls = slices.Delete(ch.calls, 0, 1)
	e := k.event(wire.Reply)
	e.Can = k.abilities(ch)
	switch c.Method {
	case frame.BasicGetOk:
		e.Count = 1
	case frame.BasicConsumeOk:
		k.tag = string(c.Names[0])
	case frame.QueueDeclareOk:
		k.entity = string(c.Names[0])
	}
	a := s.observeOn(ch, e)
	switch {
	case s.interceptCall(s.toClient, ch, &k, a):
	case c.Method == frame.BasicGetOk:
		s.deliverGetOk(ch, c, &k, a.Gate)
	default:
		s.toClient.forward(c, a.Gate)
		s.applySuccess(ch, &k)
	}
}

// refuseCalls observes the close of a channel as the answer to its open calls.
func (s *session) refuseCalls(ch *channel, why wire.Event) {
	for _, k := range ch.calls {
		e := k.event(wire.Reply)
		e.Refusal, e.Code, e.Forged = why.Refusal, why.Code, why.Forged
		// RabbitMQ fails a commit only after it has done what it could of the transaction.
		e.Uncertain = k.outcome == wire.Complete && e.Refused() && (k.partial || !why.Forged)
		s.observe(e)
	}
	ch.calls = nil
}

// applySuccess updates the channel's state for a call that has succeeded.
func (s *session) applySuccess(ch *channel, k *call) {
	switch k.method {
	case frame.ChannelOpen:
		ch.opened = ch.id != 0
	case frame.QueueDeclare:
		ch.queue = k.entity
	case frame.ConfirmSelect:
		ch.confirming = true
	case frame.BasicConsume:
		s.startConsumer(ch, k)
	case frame.BasicCancel:
		if !k.oneWay { // without a cancel-ok, more deliveries may still come
			delete(ch.consumers, k.tag)
		}
	case frame.BasicRecover, frame.BasicRecoverAsync:
		s.observeRecover(ch, k)
	}
}

// fakeAnswerFields returns the method and the fields of a forged success. It returns nil if
// none can be forged, as for a queue whose name the broker would choose.
func (k *call) fakeAnswerFields() []any {
	ok, none := k.method+1, uint32(0)
	switch k.method {
	case frame.BasicGet:
		return []any{frame.BasicGetEmpty, ""}
	case frame.BasicConsume, frame.BasicCancel:
		return []any{ok, cmp.Or(k.tag, "amq.ctag-skewproxy")}
	case frame.QueueDeclare:
		if k.entity != "" {
			return []any{ok, k.entity, none, none}
		}
	case frame.QueuePurge, frame.QueueDelete:
		return []any{ok, none}
	case frame.ExchangeUnbind:
		return []any{frame.ExchangeUnbindOk}
	case frame.ExchangeDeclare, frame.ExchangeDelete, frame.ExchangeBind, frame.QueueBind, frame.QueueUnbind, frame.BasicQos, frame.TxCommit:
		return []any{ok}
	}
	return nil
}

func (s *session) fake(ch *channel, k *call, g gate) {
	if !k.oneWay {
		s.observeForged(k.event(wire.Reply))
		answer := k.fakeAnswerFields()
		s.toClient.send(ch.id, g, frame.Build(ch.id, answer[0].(frame.Method), answer[1:]...))
	}
	if k.method == frame.BasicConsume {
		s.startConsumer(ch, k)
	}
}
