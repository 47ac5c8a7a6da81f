package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// describeResponse makes e the event of a response. body is nil for one that could not be decoded.
func (l *link) describeResponse(e *wire.Event, x *exchange, body kmsg.Response) {
	*e = wire.Event{Can: anyFrame}
	switch resp := body.(type) {
	case nil:
		e.Note = l.notUnderstood(x.api, "response")
	case *kmsg.ProduceResponse:
		describeStored(e, x, resp)
	case *kmsg.FetchResponse:
		describeFetched(e, x, resp)
	case *kmsg.MetadataResponse:
		describeTopics(e, x, resp)
	default:
		describeErrors(e, x, resp)
		l.describeAssignment(x, resp)
	}
	x.describe(e, wire.Reply)
	e.Forged = x.override != nil && x.override.whole
	if x.refusable && body != nil && x.override == nil {
		e.Can |= wire.CanRefuse
	}
	if resp, ok := body.(kmsg.ThrottleResponse); ok && x.api.throttles && body.GetVersion() == x.api.version {
		throttle, binding := resp.Throttle()
		e.Throttle, e.Binding = millis(throttle), binding
		e.Can |= wire.CanThrottle
	}
}

func describeStored(e *wire.Event, x *exchange, resp *kmsg.ProduceResponse) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			items := x.itemsOf(shape.Partition{Topic: t.Topic, ID: t.TopicID, Index: p.Partition})
			setError(items, p.ErrorCode)
			for i := range items {
				if items[i].Offset = 0; p.ErrorCode == 0 && p.BaseOffset >= 0 {
					items[i].Offset = p.BaseOffset + int64(i)
				}
			}
			if p.LogAppendTime > 0 {
				e.Can |= wire.CanShift
			}
		}
	}
}

func describeFetched(e *wire.Event, x *exchange, resp *kmsg.FetchResponse) {
	e.Refusal, e.Code = refusalOf(resp.ErrorCode)
	for f := range fetchedIn(resp, x) {
		setError(f.asked, f.ErrorCode)
		count, _ := f.span()
		e.Count += count
	}
}

func describeTopics(e *wire.Event, x *exchange, resp *kmsg.MetadataResponse) {
	e.Refusal, e.Code = refusalOf(resp.ErrorCode)
	all := len(x.parts) == 0 // the request named no topic
	for _, t := range resp.Topics {
		switch {
		case t.Topic == nil || x.full():
		case all:
			x.addTopic(shape.Partition{Topic: *t.Topic}, *t.Topic)
			setError(x.items[len(x.items)-1:], t.ErrorCode)
			x.refusable = true
		default:
			setError(x.itemsOf(shape.Partition{Topic: *t.Topic}), t.ErrorCode)
		}
	}
}

// describeErrors finds the errors of any response, and whether it has times.
func describeErrors(e *wire.Event, x *exchange, resp kmsg.Response) {
	for p, n := range shape.Partitions(resp) {
		setError(x.itemsOf(p), shape.Get[int16](n, "ErrorCode"))
	}
	for n := range shape.Nodes(resp) {
		if e.Refusal == wire.Accepted && shape.Field[int32](n, "Partition") == nil {
			e.Refusal, e.Code = refusalOf(shape.Get[int16](n, "ErrorCode"))
		}
	}
	for range brokerTimes(resp) {
		e.Can |= wire.CanShift
	}
}

func setError(items []wire.Item, code int16) {
	for i := range items {
		items[i].Refusal, items[i].Code = refusalOf(code)
	}
}

// describeAssignment lists the partitions that a member is given on joining.
func (l *link) describeAssignment(x *exchange, body kmsg.Response) {
	switch resp := body.(type) {
	case *kmsg.SyncGroupResponse:
		x.items = x.items[:0]
		if assignment := new(kmsg.ConsumerMemberAssignment); assignment.ReadFrom(resp.MemberAssignment) == nil {
			l.listAssigned(x, assignment)
		}
	case *kmsg.ConsumerGroupHeartbeatResponse:
		if x.items = x.items[:0]; resp.Assignment != nil && x.op == wire.Subscribe {
			l.listAssigned(x, resp.Assignment)
		}
	}
}

// observeAssignment shows an assignment that came with a heartbeat as a subscription of its own.
func (l *link) observeAssignment(x *exchange, assignment *kmsg.ConsumerGroupHeartbeatResponseAssignment) {
	var e wire.Event
	x.op, x.seq = wire.Subscribe, 0
	l.listAssigned(x, assignment)
	x.describe(&e, wire.Reply)
	l.client.Observe(&e)
}

func (l *link) listAssigned(x *exchange, assignment any) {
	for p := range shape.Partitions(assignment) {
		x.items = append(x.items, x.item(l.topicOf(p), p.Index))
	}
}
