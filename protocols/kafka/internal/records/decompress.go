package records

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"weak"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kbin"
)

// MaxSize is the most that one batch may decompress to.
const MaxSize = 64 << 20

// The codecs.
const (
	codecNone = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

var errTooLarge = fmt.Errorf("a batch decompresses to over the limit of %d MiB", MaxSize>>20)

// smallSize is the size of the buffer that is tried first. Most batches are far smaller.
const smallSize = 2 << 20

// A small batch can decompress to a very large one, so the memory for decompression is bounded
// for the whole process: a few small buffers, and one of MaxSize.
var (
	small = newBufferPool(8, smallSize)
	large = newBufferPool(1, MaxSize)
)

// bufferPool lends buffers of one size to a limited number of callers at a time.
type bufferPool struct {
	size  int
	slots chan weak.Pointer[[]byte] // each keeps its buffer until the collector takes it
}

func newBufferPool(places, size int) *bufferPool {
	r := &bufferPool{size, make(chan weak.Pointer[[]byte], places)}
	for range places {
		r.slots <- weak.Pointer[[]byte]{}
	}
	return r
}

// decompress calls use with the plain bytes, which last only for that call.
func decompress(data []byte, codec byte, use func([]byte) error) error {
	if codec == codecNone {
		return use(data)
	}
	err := small.decompress(data, codec, use)
	if errors.Is(err, errTooLarge) {
		return large.decompress(data, codec, use)
	}
	return err
}

func (r *bufferPool) decompress(data []byte, codec byte, use func([]byte) error) error {
	buffer := (<-r.slots).Value()
	if buffer == nil {
		buffer = new(make([]byte, r.size+1)) // one byte more shows that a batch does not fit
	}
	defer func() { r.slots <- weak.Make(buffer) }()
	plain, err := decode(*buffer, data, codec)
	switch {
	case err != nil:
		return err
	case len(plain) > r.size:
		return errTooLarge
	default:
		return use(plain)
	}
}

// decode decompresses data into buffer, as far as it fits.
func decode(buffer, data []byte, codec byte) ([]byte, error) {
	switch codec {
	case codecGzip:
		r, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, errMalformed
		}
		return fill(buffer, r)
	case codecSnappy:
		return decodeSnappy(buffer, data)
	case codecLZ4:
		return fill(buffer, lz4.NewReader(bytes.NewReader(data)))
	case codecZstd:
		return decodeZstd(buffer, data)
	default:
		return nil, fmt.Errorf("a batch has the unknown compression codec %d", codec)
	}
}

func fill(buffer []byte, r io.Reader) ([]byte, error) {
	filled := 0
	for filled < len(buffer) {
		n, err := r.Read(buffer[filled:])
		switch filled += n; {
		case errors.Is(err, io.EOF):
			return buffer[:filled], nil
		case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
			return nil, errTooLarge
		case err != nil:
			return nil, errMalformed
		}
	}
	return buffer, nil
}

func decodeZstd(buffer, data []byte) ([]byte, error) {
	// The decoder allocates the window that a frame asks for, so that is bounded too.
	r, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*uint64(len(buffer))))
	if err != nil {
		return nil, errMalformed
	}
	defer r.Close()
	return fill(buffer, r)
}

// decodeSnappy reads one snappy block, or several in the Java client's framing.
func decodeSnappy(buffer, data []byte) (out []byte, err error) {
	out = buffer[:0]
	const xerialMagic, xerialHeader = "\x82SNAPPY\x00", 16
	if len(data) < xerialHeader || !bytes.HasPrefix(data, []byte(xerialMagic)) {
		return appendSnappy(out, data)
	}
	for r := (kbin.Reader{Src: data[xerialHeader:]}); len(r.Src) > 0 && err == nil; {
		out, err = appendSnappy(out, r.Bytes())
	}
	return out, err
}

func appendSnappy(out, block []byte) ([]byte, error) {
	const bestRatio = 22 // three bytes of a block copy at most 64
	size, err := snappy.DecodedLen(block)
	if err != nil || size/bestRatio > len(block) {
		return nil, errMalformed
	}
	if size > cap(out)-len(out) {
		return nil, errTooLarge
	}
	if _, err := snappy.Decode(out[len(out):len(out)+size], block); err != nil {
		return nil, errMalformed
	}
	return out[:len(out)+size], nil
}
