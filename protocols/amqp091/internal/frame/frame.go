// Package frame reads and writes the frames of AMQP 0-9-1, as RabbitMQ speaks it.
// What it reads aliases its input.
package frame

import (
	"encoding/binary"
	"fmt"
)

// Greeting opens a connection, and is a server's answer to any other.
const Greeting = "AMQP\x00\x00\x09\x01"

// The types of frame.
const (
	TypeMethod    = 1
	TypeHeader    = 2
	TypeBody      = 3
	TypeHeartbeat = 8
)

const (
	// PrefixSize is the length of a frame's type, channel and size.
	PrefixSize = 7
	end        = 0xCE
)

// Frame is one whole frame.
type Frame []byte

// Heartbeat is the heartbeat frame.
var Heartbeat = New(TypeHeartbeat, 0, nil)

// Malformed says why bytes can't be read as AMQP. It never quotes them.
type Malformed string

func (m Malformed) Error() string { return string(m) }

// Size returns the length of the frame that starts with prefix, whose payload
// may be at most limit bytes.
func Size(prefix []byte, limit int) (int, error) {
	if t := prefix[0]; t != TypeMethod && t != TypeHeader && t != TypeBody && t != TypeHeartbeat {
		return 0, Malformed(fmt.Sprintf("a frame has the unknown type %d", t))
	}
	size := binary.BigEndian.Uint32(prefix[3:])
	if int64(size) > int64(limit) {
		return 0, Malformed(fmt.Sprintf("a frame of %d bytes passes the limit of %d", size, limit))
	}
	return PrefixSize + int(size) + 1, nil
}

// Check verifies a frame of the length that Size gave.
func (f Frame) Check() error {
	if f[len(f)-1] != end {
		return Malformed("a frame lacks its end marker")
	}
	return nil
}

// Type returns one of the types of frame.
func (f Frame) Type() byte { return f[0] }

// Channel returns the frame's channel, which is 0 for the connection itself.
func (f Frame) Channel() uint16 { return binary.BigEndian.Uint16(f[1:]) }

// Payload returns the bytes between the prefix and the end marker.
func (f Frame) Payload() []byte { return f[PrefixSize : len(f)-1] }

// New returns a frame around a payload.
func New(kind byte, channel uint16, payload []byte) Frame {
	f := append(make([]byte, 0, PrefixSize+len(payload)+1), kind)
	f = binary.BigEndian.AppendUint16(f, channel)
	f = binary.BigEndian.AppendUint32(f, uint32(len(payload)))
	return append(append(f, payload...), end)
}

// Build returns a method frame. Each field is an unsigned integer of its size on
// the wire, a string for a short string, or a []byte for a long string or a table.
func Build(channel uint16, m Method, fields ...any) Frame {
	b := binary.BigEndian.AppendUint32(nil, uint32(m))
	for _, field := range fields {
		switch v := field.(type) {
		case string:
			v = v[:min(len(v), 255)]
			b = append(append(b, byte(len(v))), v...)
		case []byte:
			b = append(binary.BigEndian.AppendUint32(b, uint32(len(v))), v...)
		default:
			var err error
			if b, err = binary.Append(b, binary.BigEndian, v); err != nil {
				panic(err)
			}
		}
	}
	return New(TypeMethod, channel, b)
}
