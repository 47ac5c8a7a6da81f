package amqp10

import (
	"encoding/binary"
	"math"
	"time"
)

// Bool returns a boolean.
func Bool(b bool) Value {
	if b {
		return Value{code: codeTrue}
	}
	return Value{code: codeFalse}
}

// Ubyte returns a ubyte.
func Ubyte(n uint8) Value { return Value{codeUbyte, []byte{n}} }

// Ushort returns a ushort.
func Ushort(n uint16) Value { return Value{codeUshort, binary.BigEndian.AppendUint16(nil, n)} }

// Uint returns a uint. Like the other integers it has its full width, so Patch
// can give it any other value.
func Uint(n uint32) Value { return Value{codeUint, binary.BigEndian.AppendUint32(nil, n)} }

// Ulong returns a ulong.
func Ulong(n uint64) Value { return Value{codeUlong, binary.BigEndian.AppendUint64(nil, n)} }

// Int returns an int.
func Int(n int32) Value { return Value{codeInt, Uint(uint32(n)).data} }

// Long returns a long.
func Long(n int64) Value { return Value{codeLong, Ulong(uint64(n)).data} }

// Timestamp returns a timestamp, which counts whole milliseconds.
func Timestamp(t time.Time) Value { return Value{codeTimestamp, Long(t.UnixMilli()).data} }

// UUID returns a uuid.
func UUID(id [16]byte) Value { return Value{codeUUID, id[:]} }

// Binary returns a binary that holds a copy of b.
func Binary(b []byte) Value { return variable(codeBinary, b) }

// String returns a string.
func String(s string) Value { return variable(codeString, s) }

// Symbol returns a symbol.
func Symbol(s string) Value { return variable(codeSymbol, s) }

func variable[T string | []byte](code byte, content T) Value {
	if len(content) > math.MaxUint8 {
		code |= wide
	}
	data := appendSize(make([]byte, 0, 4+len(content)), code, len(content))
	return Value{code, append(data, content...)}
}

func appendSize(b []byte, code byte, n int) []byte {
	if sizeWidth(code) == 1 {
		return append(b, byte(n))
	}
	return binary.BigEndian.AppendUint32(b, uint32(n))
}

// List returns a list.
func List(items ...Value) Value {
	if len(items) == 0 {
		return Value{code: codeList0}
	}
	return sequence(codeList, items)
}

// Map returns a map of keys and values in turn.
func Map(pairs ...Value) Value { return sequence(codeMap, pairs) }

func sequence(code byte, items []Value) Value {
	size := 0
	for _, item := range items {
		size += item.Size()
	}
	v := compound(code, len(items), size)
	for _, item := range items {
		v.data = item.Append(v.data)
	}
	return v
}

// compound returns the head of a value whose count elements take size bytes.
func compound(code byte, count, size int) Value {
	if max(size+1, count) > math.MaxUint8 {
		code |= wide
	}
	width := sizeWidth(code)
	data := appendSize(make([]byte, 0, 2*width+size), code, width+size)
	return Value{code, appendSize(data, code, count)}
}

// Array returns an array. Its items must have one type, and be made by this
// package's functions for numbers, timestamps, UUIDs, binaries, strings or symbols.
func Array(items ...Value) Value {
	content := []byte{codeNull}
	for _, item := range items {
		if content[0] = item.code; sizeWidth(item.code) == 0 {
			content = append(content, item.data...)
			continue
		}
		content[0] |= wide
		content = append(appendSize(content, content[0], len(item.Bytes())), item.Bytes()...)
	}
	v := compound(codeArray, len(items), len(content))
	v.data = append(v.data, content...)
	return v
}

// DescribedBy returns inner under any descriptor.
func DescribedBy(descriptor, inner Value) Value {
	data := make([]byte, 0, descriptor.Size()+inner.Size())
	return Value{codeDescribed, inner.Append(descriptor.Append(data))}
}

// Describe returns inner as a described type of the specification, such as a section.
func Describe(kind Kind, inner Value) Value {
	return DescribedBy(Value{codeSmallUlong, []byte{byte(kind)}}, inner)
}

// fullLengths gives the number of fields of the composites that Compose writes
// whole. The specification lets trailing nulls be left out, but the AMQP stack of
// Python's Azure SDKs reads these by position.
var fullLengths = [...]int{
	Open: OpenProperties + 1, Begin: BeginProperties + 1, Attach: AttachProperties + 1, Flow: FlowProperties + 1,
	Transfer: TransferBatchable + 1, Disposition: DispositionBatchable + 1, Detach: DetachError + 1,
	End: EndError + 1, Close: CloseError + 1, Error: ErrorInfo + 1, Rejected: RejectedError + 1,
	SASLInit: SASLInitHostname + 1, SASLOutcome: SASLOutcomeData + 1,
	math.MaxUint8: 0, // so that any Kind is an index
}

// Compose returns a composite. A performative or an error has all its fields, and
// any other loses its trailing nulls.
func Compose(kind Kind, f Fields) Value {
	n := len(f)
	for n > fullLengths[kind] && f[n-1].IsNull() {
		n--
	}
	return Describe(kind, List(f[:n]...))
}

// Confirmation returns the state with which Service Bus confirms a settlement: the
// outcome that was asked for, and a rejection without its error. SDKs take any
// other for a failure.
func Confirmation(asked Value) Value {
	switch kind := asked.Kind(); kind {
	case Modified, Released, TransactionalState:
		return asked
	case Rejected:
		return Compose(kind, Fields{})
	}
	return Compose(Accepted, Fields{})
}

// NewError returns the error field of a detach, an end, a close or a rejection.
func NewError(condition, description string) Value {
	return Compose(Error, Fields{ErrorCondition: Symbol(condition), ErrorDescription: String(description)})
}
