package records

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

func sized(b []byte) Batch {
	be.PutUint32(b[lengthAt:], uint32(len(b)-lengthAt-4))
	return b
}

func batchOf(offset int64, codec int16, compress func([]byte) []byte, values ...string) Batch {
	var data []byte
	for i, value := range values {
		r := kmsg.Record{OffsetDelta: int32(i), Value: []byte(value)}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		data = r.AppendTo(data)
	}
	b := kmsg.RecordBatch{
		FirstOffset: offset, Magic: 2, Attributes: codec, LastOffsetDelta: int32(len(values) - 1), NumRecords: int32(len(values)), Records: compress(data),
	}
	return sized(b.AppendTo(nil))
}

func messageOf(offset int64, attributes int8, value []byte) Batch {
	return sized((&kmsg.MessageV1{Offset: offset, Magic: 1, Attributes: attributes, Timestamp: 1000, Value: value}).AppendTo(nil))
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func javaSnappy(data []byte) []byte { return xerial.Encode(nil, data) }

func read(data []byte) (got []string, err error) {
	for b := range Batches(data) {
		err = errors.Join(err, b.Records(func(r Record) { got = append(got, fmt.Sprintf("%d=%s", r.Offset, r.Value)) }))
	}
	return got, err
}

var formats = map[string][]byte{
	"plain":        batchOf(7, codecNone, bytes.Clone, "a", "b"),
	"java snappy":  batchOf(7, codecSnappy, javaSnappy, "a", "b"),
	"messages":     slices.Concat(sized((&kmsg.MessageV0{Offset: 7, Value: []byte("a")}).AppendTo(nil)), messageOf(8, 0, []byte("b"))),
	"wrapper":      messageOf(8, codecGzip, gzipped(slices.Concat(messageOf(0, 0, []byte("a")), messageOf(1, 0, []byte("b"))))),
	"and a marker": slices.Concat(batchOf(7, codecGzip, gzipped, "a", "b"), batchOf(9, control, bytes.Clone, "commit")),
}

func TestEveryFormatGivesItsValues(t *testing.T) {
	for name, data := range formats {
		if got, err := read(data); err != nil || !slices.Equal(got, []string{"7=a", "8=b"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAPartialBatchIsLeftOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringN(0, 10, 40), 1, 5).Draw(t, "values")
		batch := batchOf(0, codecNone, bytes.Clone, values...)
		got, err := read(slices.Concat(batch, batch[:rapid.IntRange(0, len(batch)-1).Draw(t, "cut")]))
		if err != nil || len(got) != len(values) || batch.End() != int64(len(values)) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestShiftCorrectsAnOldMessage(t *testing.T) {
	b := messageOf(0, logAppendTime, []byte("a"))
	b.Shift(-400)
	var m kmsg.MessageV1
	if err := m.ReadFrom(b); err != nil || !b.Stamped() || m.Timestamp != 600 || uint32(m.CRC) != crc32.ChecksumIEEE(b[magicAt:]) {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestDecompressionIsBounded(t *testing.T) {
	size := 0
	measure := func(plain []byte) error { size = len(plain); return nil }
	for codec, compress := range map[byte]func([]byte) []byte{codecGzip: gzipped, codecSnappy: javaSnappy} {
		for _, want := range []int{smallSize, smallSize + 1, smallSize + 2} {
			if err := decompress(compress(make([]byte, want)), codec, measure); err != nil || size != want {
				t.Errorf("codec %d gave %d of %d bytes: %v", codec, size, want, err)
			}
		}
	}
	if err := decompress(gzipped(make([]byte, MaxSize+1)), codecGzip, measure); !errors.Is(err, errTooLarge) {
		t.Errorf("a bomb: %v", err)
	}
	if err := decompress([]byte("\xff\xff\xff\x0f"), codecSnappy, measure); !errors.Is(err, errMalformed) {
		t.Errorf("a length that lies: %v", err)
	}
}

func FuzzBatches(f *testing.F) {
	for _, data := range formats {
		f.Add(data)
	}
	f.Fuzz(func(_ *testing.T, data []byte) {
		_, _ = read(data)
		for b := range Batches(bytes.Clone(data)) {
			if b.Producer(); b.Stamped() {
				b.Shift(b.End() + int64(b.Count()))
			}
		}
	})
}
