package amqp10

import (
	"strconv"
	"time"
)

// PartitionKey is the annotation that picks a message's partition.
const PartitionKey = "x-opt-partition-key"

// Key returns what tells m from another message with the same body: its message
// id, or else its partition key. It is nil if m has neither.
func (m Message) Key() []byte {
	id := m.Properties.Field(PropertiesMessageID)
	switch {
	case id.IsNull():
		return m.Annotations.Get(PartitionKey).Bytes()
	case id.isInt():
		return strconv.AppendInt(nil, id.Int(), 10)
	}
	return id.Bytes()
}

// InBatch returns m with the partition key of its batch, if that has one.
func (m Message) InBatch(batch Message) Message {
	if key := batch.Annotations.Get(PartitionKey); !key.IsNull() {
		m.Annotations = m.Annotations.Put(Symbol(PartitionKey), key)
	}
	return m
}

// ticksAtEpoch is 1970 in .NET ticks, which count 100 ns from the year 1.
const (
	ticksAtEpoch  = 621355968000000000
	ticksPerMilli = 10000
)

// Ticks returns t in .NET ticks, as Service Bus gives a session lock's end on attach.
func Ticks(t time.Time) int64 { return t.UnixMilli()*ticksPerMilli + ticksAtEpoch }

// FromTicks undoes Ticks.
func FromTicks(ticks int64) time.Time { return time.UnixMilli((ticks - ticksAtEpoch) / ticksPerMilli) }

// SwapGUID turns a Service Bus delivery tag, a GUID in .NET's byte order, into
// the UUID that names its lock in management requests, and back.
func SwapGUID(g [16]byte) [16]byte {
	g[0], g[1], g[2], g[3], g[4], g[5], g[6], g[7] = g[3], g[2], g[1], g[0], g[5], g[4], g[7], g[6]
	return g
}
