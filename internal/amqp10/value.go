// Package amqp10 reads and writes AMQP 1.0 values, frames and messages.
//
// Nothing is decoded into Go types: a Value is a view of the bytes it was read
// from. Reading allocates nothing, and what is read encodes to the same bytes.
package amqp10

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
)

// MaxDepth is how deeply values may be nested.
const MaxDepth = 100

// The ways in which bytes fail to be a value, a frame or a message.
var (
	ErrShort     = errors.New("AMQP data ends early")
	ErrMalformed = errors.New("malformed AMQP data")
	ErrTooDeep   = fmt.Errorf("AMQP values are nested deeper than the limit of %d", MaxDepth)
)

// Format codes, from part 1 of the specification.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBool       = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeUlong      = 0x80
	codeLong       = 0x81
	codeTimestamp  = 0x83
	codeUUID       = 0x98
	codeBinary     = 0xa0
	codeString     = 0xa1
	codeSymbol     = 0xa3
	codeList       = 0xc0
	codeMap        = 0xc1
	codeArray      = 0xe0
	// wide turns a code with a one-byte size into the one with four.
	wide = 0x10
)

// Value is one encoded value. The zero Value is an absent one, and encodes as null.
//
// Its readers look through a descriptor, and give their zero result for a value
// of another type, so that calls can be chained without checks.
type Value struct {
	code byte
	data []byte // what follows the code, size included
}

// Split takes the first value off b. It checks only the value's extent; see Check.
func Split(b []byte) (v Value, rest []byte, err error) { return split(b, 0) }

func split(b []byte, depth int) (Value, []byte, error) {
	switch {
	case len(b) == 0:
		return Value{}, nil, ErrShort
	case b[0] != codeDescribed:
		return splitAs(b[0], b[1:])
	case depth >= MaxDepth:
		return Value{}, nil, ErrTooDeep
	}
	_, rest, err := split(b[1:], depth+1)
	if err == nil {
		_, rest, err = split(rest, depth+1)
	}
	if err != nil {
		return Value{}, nil, err
	}
	n := len(b) - len(rest)
	return Value{codeDescribed, b[1:n:n]}, rest, nil
}

// splitAs takes off b the data of a value with the given code.
func splitAs(code byte, b []byte) (Value, []byte, error) {
	var n uint64
	switch width := sizeWidth(code); {
	case code < codeNull:
		return Value{}, nil, ErrMalformed
	case width == 0:
		n = 1 << (code>>4 - 4) >> 1 // 0, 1, 2, 4, 8 or 16
	case len(b) < width:
		return Value{}, nil, ErrShort
	default:
		n = uint64(width) + unsigned(b[:width])
	}
	if n > uint64(len(b)) {
		return Value{}, nil, ErrShort
	}
	return Value{code, b[:n:n]}, b[n:], nil
}

// sizeWidth is the length of a code's size field: 0 for fixed-width types.
func sizeWidth(code byte) int {
	switch {
	case code < codeBinary:
		return 0
	case code&wide == 0:
		return 1
	}
	return 4
}

func unsigned(b []byte) (n uint64) {
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}

// IsNull reports whether v is null or absent.
func (v Value) IsNull() bool { return v.code == codeNull || v.absent() }

func (v Value) absent() bool { return v.code == codeDescribed && len(v.data) == 0 }

// Append appends v's encoding to b.
func (v Value) Append(b []byte) []byte {
	if v.absent() {
		return append(b, codeNull)
	}
	return append(append(b, v.code), v.data...)
}

// Size is the length of v's encoding.
func (v Value) Size() int { return 1 + len(v.data) }

// Clone returns a copy of v that outlives the buffer it was read from.
func (v Value) Clone() Value { return Value{v.code, append([]byte(nil), v.data...)} }

// Described returns v's descriptor and the value that it describes. Without a
// descriptor, they are the absent value and v.
func (v Value) Described() (descriptor, inner Value) {
	if v.code != codeDescribed || len(v.data) == 0 {
		return Value{}, v
	}
	descriptor, rest, _ := Split(v.data)
	inner, _, _ = Split(rest)
	return descriptor, inner
}

func (v Value) inner() Value {
	if v.code == codeDescribed {
		_, v = v.Described()
	}
	return v
}

// Bool reports whether v is true.
func (v Value) Bool() bool {
	v = v.inner()
	return v.code == codeTrue || v.code == codeBool && v.data[0] != 0
}

// Int returns an integer of any width or sign, or a timestamp's milliseconds.
func (v Value) Int() int64 {
	switch v = v.inner(); v.code {
	case codeUbyte, codeSmallUint, codeSmallUlong, codeUshort, codeUint, codeUlong:
		return int64(unsigned(v.data))
	case codeByte, codeSmallInt, codeSmallLong, codeShort, codeInt, codeLong, codeTimestamp:
		unused := 64 - 8*len(v.data)
		return int64(unsigned(v.data)) << unused >> unused
	}
	return 0
}

// Uint is Int for the handles, ids and counts of performatives.
func (v Value) Uint() uint32 { return uint32(v.Int()) }

// Time returns a timestamp, and whether v is one.
func (v Value) Time() (time.Time, bool) {
	if v.inner().code != codeTimestamp {
		return time.Time{}, false
	}
	return time.UnixMilli(v.Int()), true
}

// Bytes returns the content of a binary, a string, a symbol or a UUID, uncopied.
func (v Value) Bytes() []byte {
	switch v = v.inner(); {
	case v.code == codeUUID:
		return v.data
	case v.code >= codeBinary && v.code < codeList:
		return v.data[sizeWidth(v.code):]
	}
	return nil
}

// Text is a copy of Bytes, as a string.
func (v Value) Text() string { return string(v.Bytes()) }

// Is reports whether Text is s, without allocating.
func (v Value) Is(s string) bool { return string(v.Bytes()) == s }

// Patch overwrites an integer or a timestamp in the buffer that v was read from.
// If v is neither, or its encoding is too narrow for n, Patch changes nothing and
// returns false.
func (v Value) Patch(n int64) bool {
	v = v.inner()
	if v.code == codeUint0 || v.code == codeUlong0 {
		return n == 0
	}
	if len(v.data) > 8 {
		return false
	}
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], uint64(n))
	if !v.isInt() || (Value{v.code, b[8-len(v.data):]}).Int() != n {
		return false
	}
	copy(v.data, b[8-len(v.data):])
	return true
}

func (v Value) isInt() bool {
	switch v.code {
	case codeUbyte, codeSmallUint, codeSmallUlong, codeUshort, codeUint, codeUlong,
		codeByte, codeSmallInt, codeSmallLong, codeShort, codeInt, codeLong, codeTimestamp:
		return true
	}
	return false
}
