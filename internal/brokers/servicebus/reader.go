package servicebus

import (
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

// reader is a link that reads a partition of an event hub.
type reader struct {
	link      *server.Link
	partition *partition
	group     string
	epoch     amqp10.Value // the owner level; null for a reader that shares
	start     position
	next      int
}

// position is the least value that one of an event's annotations must have.
type position struct {
	annotation string
	least      int64
}

func (ns *namespace) attachReader(l *server.Link, a address) error {
	p, err := ns.partition(a.entity, a.partition)
	if err != nil {
		return err
	}
	r := &reader{link: l, partition: p, group: a.group, epoch: l.Properties.Get("com.microsoft:epoch")}
	if r.start, err = p.parsePosition(l.Filter.Get("apache.org:selector-filter:string").Text()); err != nil {
		return err
	}
	if err := p.makeWayFor(r); err != nil {
		return err
	}
	p.readers = append(p.readers, r)
	l.Handler = server.Handler{Pump: r.pump, Closed: func() { p.readers = without(p.readers, r) }}
	l.Accept(amqp10.Value{})
	return nil
}

// selector reads a start position. The .NET SDK puts no quotes round the value.
var selector = regexp.MustCompile(`^amqp\.annotation\.(x-opt-(?:offset|sequence-number|enqueued-time)) *(>=?) *'?([^']*)'?$`)

func (p *partition) parsePosition(filter string) (position, error) {
	if filter == "" {
		return position{sequenceNumber, 0}, nil
	}
	if match := selector.FindStringSubmatch(filter); match != nil {
		if match[3] == "@latest" {
			return position{sequenceNumber, int64(len(p.events))}, nil
		}
		if least, err := strconv.ParseInt(match[3], 10, 63); err == nil {
			if match[2] == ">" {
				least++
			}
			return position{match[1], least}, nil
		}
	}
	return position{}, server.Errorf(argumentError, "the filter %q is no offset, sequence number or time to start from", filter)
}

func (p position) admits(e event, sequence int) bool {
	switch p.annotation {
	case eventOffset:
		return e.offset >= p.least
	case enqueuedTime:
		return e.enqueued.UnixMilli() >= p.least
	}
	return int64(sequence) >= p.least
}

// makeWayFor applies owner levels within a consumer group: a reader with one
// detaches the others, and keeps out those with a lower one or none.
func (p *partition) makeWayFor(r *reader) error {
	for _, other := range slices.Clone(p.readers) {
		switch {
		case other.group != r.group:
		case !other.epoch.IsNull() && (r.epoch.IsNull() || r.epoch.Int() < other.epoch.Int()):
			return server.Errorf(server.Stolen, "A receiver with the higher epoch %d is reading this partition.", other.epoch.Int())
		case !r.epoch.IsNull():
			other.link.Detach(server.Errorf(server.Stolen, "A new receiver with epoch %d has taken this partition.", r.epoch.Int()))
		}
	}
	return nil
}

func (r *reader) pump() {
	for ; r.next < len(r.partition.events) && r.link.Ready(); r.next++ {
		if r.start.admits(r.partition.events[r.next], r.next) {
			r.link.Send(newToken(), r.partition.encode(r.next), nil)
		}
	}
}

// encode returns an event with its place in the partition, and the place of the newest.
func (p *partition) encode(sequence int) []byte {
	e := p.events[sequence]
	e.Annotations = e.Annotations.
		Put(amqp10.Symbol(sequenceNumber), amqp10.Long(int64(sequence))).
		Put(amqp10.Symbol(eventOffset), e.offsetValue()).
		Put(amqp10.Symbol(enqueuedTime), amqp10.Timestamp(e.enqueued))
	last, lastSequence := p.last()
	e.DeliveryAnnotations = amqp10.Map(
		amqp10.Symbol("last_enqueued_sequence_number"), amqp10.Long(lastSequence),
		amqp10.Symbol("last_enqueued_offset"), last.offsetValue(),
		amqp10.Symbol("last_enqueued_time_utc"), amqp10.Timestamp(last.enqueued),
		amqp10.Symbol("runtime_info_retrieval_time_utc"), amqp10.Timestamp(time.Now()),
	)
	return e.Append(nil)
}
