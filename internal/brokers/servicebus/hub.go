package servicebus

import (
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

// hub is an event hub. It keeps every event for as long as the broker runs.
type hub struct {
	created    time.Time
	partitions []*partition
	turn       int
}

type partition struct {
	ns      *namespace
	events  []event // an event's index is its sequence number
	size    int64
	readers []*reader
}

type event struct {
	amqp10.Message
	offset   int64
	enqueued time.Time
}

// hub returns an event hub, and makes it on first use. A sender does not show
// what it takes an entity for, so a new hub gets what was sent to its name before.
func (ns *namespace) hub(name string, partitions int) (*hub, error) {
	if h := ns.hubs[name]; h != nil {
		return h, nil
	}
	if partitions > maxPartitions {
		return nil, server.Errorf(server.LimitExceeded, "%d partitions are above the limit of %d", partitions, maxPartitions)
	}
	if err := ns.admitEntity(); err != nil {
		return nil, err
	}
	h := &hub{created: time.Now()}
	for range partitions {
		h.partitions = append(h.partitions, &partition{ns: ns})
	}
	ns.hubs[name] = h
	if q := ns.queues[queueName{entity: name}]; q != nil {
		for m := q.take(nil); m != nil; m = q.take(nil) {
			q.remove(m)
			h.publish(m.sent())
		}
	}
	return h, nil
}

func (ns *namespace) partition(name, id string) (*partition, error) {
	h, err := ns.hub(name, ns.Partitions)
	if err != nil {
		return nil, err
	}
	i, err := strconv.Atoi(id)
	if err != nil || i < 0 || i >= len(h.partitions) {
		return nil, server.Errorf(outOfRange, "%q has partitions 0 to %d, and no partition %q", name, len(h.partitions)-1, id)
	}
	return h.partitions[i], nil
}

// publish puts a batch in the partition that its key picks, or else in each in turn.
func (h *hub) publish(batch ...amqp10.Message) {
	if key := batch[0].Annotations.Get(amqp10.PartitionKey); key.IsNull() {
		h.nextPartition().append(batch...)
	} else {
		h.partitions[crc32.ChecksumIEEE(key.Bytes())%uint32(len(h.partitions))].append(batch...)
	}
}

func (h *hub) nextPartition() *partition {
	p := h.partitions[h.turn]
	h.turn = (h.turn + 1) % len(h.partitions)
	return p
}

func (p *partition) append(batch ...amqp10.Message) {
	for _, m := range batch {
		p.events = append(p.events, event{m, p.size, time.Now()})
		p.size += int64(footprint(m))
		p.ns.stored += footprint(m)
	}
	for _, r := range p.readers {
		r.pump()
	}
}

// last returns the newest event and its sequence number. In an empty partition
// that and the offset are -1.
func (p *partition) last() (event, int64) {
	if len(p.events) == 0 {
		return event{offset: -1, enqueued: time.UnixMilli(0)}, -1
	}
	return p.events[len(p.events)-1], int64(len(p.events) - 1)
}

func (e event) offsetValue() amqp10.Value { return amqp10.String(strconv.FormatInt(e.offset, 10)) }

// read answers a READ of a hub's or a partition's properties.
func (ns *namespace) read(request amqp10.Value) (reply, error) {
	name, kind, id := request.Get("name"), request.Get("type"), request.Get("partition")
	entity := strings.ToLower(name.Text())
	switch kind.Text() {
	case "com.microsoft:eventhub":
		h, err := ns.hub(entity, ns.Partitions)
		if err != nil {
			return nil, err
		}
		return h.describe(reply{"name": name, "type": kind}), nil
	case "com.microsoft:partition":
		p, err := ns.partition(entity, id.Text())
		if err != nil {
			return nil, err
		}
		return p.describe(reply{"name": name, "type": kind, "partition": id}), nil
	}
	return nil, server.Errorf(server.NotImplemented, "skewproxy's local broker can't READ a %q", kind.Text())
}

func (h *hub) describe(r reply) reply {
	var ids []amqp10.Value
	for i := range h.partitions {
		ids = append(ids, amqp10.String(strconv.Itoa(i)))
	}
	r["created_at"] = amqp10.Timestamp(h.created)
	r["partition_count"] = amqp10.Int(int32(len(ids)))
	r["partition_ids"] = amqp10.Array(ids...)
	r["georeplication_factor"] = amqp10.Int(1)
	return r
}

func (p *partition) describe(r reply) reply {
	last, sequence := p.last()
	r["begin_sequence_number"] = amqp10.Long(min(0, sequence))
	r["last_enqueued_sequence_number"] = amqp10.Long(sequence)
	r["last_enqueued_offset"] = last.offsetValue()
	r["last_enqueued_time_utc"] = amqp10.Timestamp(last.enqueued)
	r["is_partition_empty"] = amqp10.Bool(sequence < 0)
	return r
}
