package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// describeResponse makes e the event of a response. body is nil for one that could not be decoded.
func (c *connection) describeResponse(e *wire.Event, x *exchange, body kmsg.Response) {
	*e = wire.Event{Can: anyFrame}
	switch resp := body.(type) {
	case nil:
		e.Note = c.notUnderstood(x.api, wire.Reply)
	case *kmsg.ProduceResponse:
		describeProduceResponse(e, x, resp)
	case *kmsg.FetchResponse:
		describeFetchResponse(e, x, resp)
	case *kmsg.MetadataResponse:
		c.describeTopics(e, x, resp)
	default:
		describeErrors(e, x, resp)
		c.describeMemberReply(e, x, resp)
		describeTransactionReply(e, x, resp)
	}
	if auth, ok := body.(*kmsg.SASLAuthenticateResponse); ok && auth.SessionLifetimeMillis > 0 {
		e.Expires = c.hop.Now() + time.Duration(min(auth.SessionLifetimeMillis, wire.Forever.Milliseconds()))*time.Millisecond
	}
	if x.api.editable && body != nil && x.override == nil {
		e.Can |= wire.CanChange
	}
	x.describe(e, wire.Reply)
	e.Forged = x.override.answersAll()
	if x.refusable && body != nil && x.override == nil {
		e.Can |= wire.CanRefuse
	}
	if resp, ok := body.(kmsg.ThrottleResponse); ok && x.api.throttles && body.GetVersion() == x.api.version {
		throttle, binding := resp.Throttle()
		e.Throttle, e.Binding = millis(throttle), binding
		e.Can |= wire.CanThrottle
	}
}

func describeProduceResponse(e *wire.Event, x *exchange, resp *kmsg.ProduceResponse) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			partition := shape.Partition{Topic: t.Topic, ID: t.TopicID, Index: p.Partition}
			items := x.itemsOf(partition)
			setError(items, p.ErrorCode)
			uncertain := p.ErrorCode != 0 && (wasAppended(p) || x.mayHaveWorked(p.ErrorCode)) && !x.override.answers(partition)
			for i := range items {
				items[i].Uncertain = uncertain
				items[i].Offset = 0
				if p.ErrorCode == 0 && p.BaseOffset >= 0 {
					items[i].Offset = p.BaseOffset + int64(i)
				}
			}
			if p.LogAppendTime > 0 {
				e.Can |= wire.CanShift
			}
		}
	}
}

// wasAppended reports whether a batch was given an offset. Kafka sends -1 for one that was not,
// but the local broker sends 0, so 0 counts only if the start of the log is given too.
func wasAppended(p *kmsg.ProduceResponseTopicPartition) bool {
	return p.BaseOffset > 0 || p.BaseOffset == 0 && p.LogStartOffset == 0
}

func describeFetchResponse(e *wire.Event, x *exchange, resp *kmsg.FetchResponse) {
	e.Refusal, e.Code = refusalOf(resp.ErrorCode)
	for f := range fetchedPartitions(resp, x) {
		setError(f.requestItems, f.ErrorCode)
		count, _ := f.span()
		e.Count += count
	}
}

// describeErrors finds the errors of any response, and whether it has times.
func describeErrors(e *wire.Event, x *exchange, resp kmsg.Response) {
	for p, n := range shape.Partitions(resp) {
		items, code := x.itemsOf(p), shape.Get[int16](n, "ErrorCode")
		setError(items, code)
		for i := range items {
			items[i].Uncertain = x.mayHaveWorked(code) && !x.override.answers(p)
		}
	}
	for n := range shape.Nodes(resp) {
		if e.Refusal == wire.Accepted && shape.Field[int32](n, "Partition") == nil {
			code := shape.Get[int16](n, "ErrorCode")
			e.Refusal, e.Code = refusalOf(code)
			e.Uncertain = x.mayHaveWorked(code) && !x.override.answersAll()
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
