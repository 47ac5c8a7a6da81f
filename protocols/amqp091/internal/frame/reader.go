package frame

import "encoding/binary"

// reader reads fields from a payload. A read past the end sets truncated, and returns zeros.
type reader struct {
	rest      []byte
	truncated bool
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.truncated = nil, true
		return nil
	}
	field := r.rest[:n]
	r.rest = r.rest[n:]
	return field
}

func (r *reader) uint(size uint64) uint64 { return number(r.take(size)) }
func (r *reader) shortString() []byte     { return r.take(r.uint(1)) }
func (r *reader) longString() []byte      { return r.take(r.uint(4)) }

func number(b []byte) (n uint64) {
	for _, digit := range b {
		n = n<<8 | uint64(digit)
	}
	return n
}

// Counter is a 64-bit field that can be changed in place. A nil Counter is an absent field.
type Counter []byte

// Get returns the field's value.
func (c Counter) Get() uint64 { return number(c) }

// Set writes n into the frame that holds the field.
func (c Counter) Set(n uint64) { binary.BigEndian.PutUint64(c, n) }

// Table is the entries of a field table. Nested tables are skipped, not entered.
type Table []byte

// Table returns the table under key, or an empty one.
func (t Table) Table(key string) Table {
	if kind, value := t.find(key); kind == 'F' {
		return value
	}
	return nil
}

// Uint returns the integer or the boolean under key, or 0.
func (t Table) Uint(key string) uint64 {
	switch kind, value := t.find(key); kind {
	case 't', 'b', 'B', 's', 'u', 'I', 'i', 'l':
		return number(value)
	}
	return 0
}

// find knows RabbitMQ's field types, which differ from the specification's. It
// gives up at any other.
func (t Table) find(key string) (kind byte, value []byte) {
	for r := (reader{rest: t}); len(r.rest) > 0; {
		name, kind := r.shortString(), byte(r.uint(1))
		var size uint64
		switch kind {
		case 'V':
		case 't', 'b', 'B':
			size = 1
		case 's', 'u':
			size = 2
		case 'I', 'i', 'f':
			size = 4
		case 'D':
			size = 5
		case 'l', 'L', 'd', 'T':
			size = 8
		case 'S', 'x', 'A', 'F':
			size = r.uint(4)
		default:
			return 0, nil
		}
		if value := r.take(size); string(name) == key && !r.truncated {
			return kind, value
		}
	}
	return 0, nil
}

// Content is what the proxy reads of a content header.
type Content struct {
	Size      uint64 // of the body
	Headers   Table
	MessageID []byte
	Timestamp Counter // in seconds
}

// properties lays out the basic class's properties, as far as the timestamp:
// s is a short string, o an octet, and a capital one that Content keeps.
const properties = "ssHoosssIT"

// ReadContent reads the payload of a content header.
func ReadContent(payload []byte) (c Content, err error) {
	r := reader{rest: payload}
	r.take(4) // class and weight
	c.Size = r.uint(8)
	present := r.uint(2)
	for i := range len(properties) {
		if present&(0x8000>>i) == 0 {
			continue
		}
		switch properties[i] {
		case 's':
			r.shortString()
		case 'o':
			r.take(1)
		case 'H':
			c.Headers = r.longString()
		case 'I':
			c.MessageID = r.shortString()
		case 'T':
			c.Timestamp = r.take(8)
		}
	}
	if r.truncated {
		return c, Malformed("a content header is cut short")
	}
	return c, nil
}
