package amqp10

import "time"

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
