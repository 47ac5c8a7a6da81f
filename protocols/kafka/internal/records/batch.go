// Package records reads the batches that Produce and Fetch carry: record batches
// (magic 2) and the message sets before them.
package records

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"

	"github.com/twmb/franz-go/pkg/kbin"
)

// The byte positions of the fields. Every format begins with an offset and a length, and has
// its magic byte at the same position.
const (
	lengthAt = 8
	magicAt  = 16

	legacyCRCAt        = 12
	legacyAttributesAt = 17
	legacyTimestampAt  = 18
	legacyMinSize      = 26

	crcAt          = 17
	attributesAt   = 21
	lastDeltaAt    = 23
	maxTimestampAt = 35
	producerAt     = 43
	epochAt        = 51
	sequenceAt     = 53
	countAt        = 57
	headerSize     = 61
)

// The attributes.
const (
	codecMask     = 0x07
	logAppendTime = 0x08
	transactional = 0x10
	control       = 0x20
)

var (
	be           = binary.BigEndian
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errMalformed = errors.New("a record is malformed")
)

// Batch is one whole batch, or one message of an old message set.
type Batch []byte

// Batches yields the whole batches at the start of data. A Fetch response may end
// with part of another.
func Batches(data []byte) iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		for len(data) >= legacyMinSize {
			size, least := int64(be.Uint32(data[lengthAt:]))+lengthAt+4, int64(headerSize)
			if Batch(data).legacy() {
				least = legacyMinSize
			}
			if size < least || size > int64(len(data)) || !yield(data[:size]) {
				return
			}
			data = data[size:]
		}
	}
}

func (b Batch) legacy() bool { return b[magicAt] < 2 }

func (b Batch) attributes() byte {
	if b.legacy() {
		return b[legacyAttributesAt]
	}
	return b[attributesAt+1]
}

func (b Batch) offset() int64 { return int64(be.Uint64(b)) }

// End returns the offset after the batch's last.
func (b Batch) End() int64 {
	if b.legacy() {
		return b.offset() + 1
	}
	return b.offset() + int64(int32(be.Uint32(b[lastDeltaAt:]))) + 1
}

// Count returns how many messages the batch holds, without reading them. A
// transaction's marker holds none, and an old compressed message counts as one.
func (b Batch) Count() int {
	switch {
	case b.legacy():
		return 1
	case b.Marker():
		return 0
	default:
		return max(0, int(int32(be.Uint32(b[countAt:]))))
	}
}

// Marker reports whether the batch is the commit or the abort of a transaction.
func (b Batch) Marker() bool { return !b.legacy() && b.attributes()&control != 0 }

// Transactional reports whether the batch belongs to a transaction.
func (b Batch) Transactional() bool { return !b.legacy() && b.attributes()&transactional != 0 }

// Producer returns what a broker deduplicates the batch by, if anything.
func (b Batch) Producer() (id int64, epoch int16, sequence int32, ok bool) {
	if b.legacy() {
		return 0, 0, 0, false
	}
	id = int64(be.Uint64(b[producerAt:]))
	return id, int16(be.Uint16(b[epochAt:])), int32(be.Uint32(b[sequenceAt:])), id >= 0
}

// Stamped reports whether the batch's time is the broker's, and not its producer's.
func (b Batch) Stamped() bool { return b[magicAt] > 0 && b.attributes()&logAppendTime != 0 }

// Shift adds to the time of a Stamped batch, in place, and corrects its checksum.
func (b Batch) Shift(millis int64) {
	add := func(at int) { be.PutUint64(b[at:], be.Uint64(b[at:])+uint64(millis)) }
	if b.legacy() {
		add(legacyTimestampAt)
		be.PutUint32(b[legacyCRCAt:], crc32.ChecksumIEEE(b[magicAt:]))
		return
	}
	add(maxTimestampAt)
	be.PutUint32(b[crcAt:], crc32.Checksum(b[attributesAt:], castagnoli))
}

// Record is one message. Its bytes last only for the call that is given them. A
// null key or value is nil.
type Record struct {
	Offset     int64
	Key, Value []byte
}

// Records calls each with every message in the batch.
func (b Batch) Records(each func(Record)) error {
	switch {
	case b.legacy():
		return b.legacyRecords(each)
	case b.Count() == 0:
		return nil
	default:
		return decompress(b[headerSize:], b.attributes()&codecMask, func(data []byte) error { return b.read(data, each) })
	}
}

func (b Batch) read(data []byte, each func(Record)) error {
	all := kbin.Reader{Src: data}
	for range b.Count() {
		r := kbin.Reader{Src: all.VarintBytes()}
		r.Int8()    // attributes
		r.Varlong() // time
		record := Record{Offset: b.offset() + int64(r.Varint()), Key: r.VarintBytes(), Value: r.VarintBytes()}
		if !r.Ok() {
			return errMalformed
		}
		each(record)
	}
	return nil
}

func (b Batch) legacyRecords(each func(Record)) error {
	wrapper, err := b.legacyRecord(0)
	codec := b.attributes() & codecMask
	if err != nil {
		return err
	} else if codec == codecNone {
		each(wrapper)
		return nil
	}
	return decompress(wrapper.Value, codec, func(set []byte) error {
		var base int64 // a wrapper has the offset of its last message, whose own may be relative
		for inner := range Batches(set) {
			base = b.offset() - inner.offset()
		}
		for inner := range Batches(set) {
			record, err := inner.legacyRecord(base)
			if err != nil {
				return err
			}
			each(record)
		}
		return nil
	})
}

func (b Batch) legacyRecord(base int64) (Record, error) {
	r := kbin.Reader{Src: b[legacyTimestampAt:]}
	if b[magicAt] == 1 {
		r.Int64()
	}
	record := Record{Offset: base + b.offset(), Key: r.NullableBytes(), Value: r.NullableBytes()}
	if !r.Ok() {
		return Record{}, errMalformed
	}
	return record, nil
}
