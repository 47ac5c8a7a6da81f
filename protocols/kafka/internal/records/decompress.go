package records

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"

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

func decompress(data []byte, codec byte) ([]byte, error) {
	switch codec {
	case codecNone:
		return data, nil
	case codecGzip:
		r, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, errMalformed
		}
		return readAll(r)
	case codecSnappy:
		return unsnap(data)
	case codecLZ4:
		return readAll(lz4.NewReader(bytes.NewReader(data)))
	case codecZstd:
		r, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*MaxSize))
		if err != nil {
			return nil, errMalformed
		}
		defer r.Close()
		return readAll(r)
	default:
		return nil, fmt.Errorf("a batch has the unknown compression codec %d", codec)
	}
}

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, errMalformed
	}
	if len(data) > MaxSize {
		return nil, errTooLarge
	}
	return data, nil
}

// unsnap reads one snappy block, or several in the Java client's framing.
func unsnap(data []byte) (out []byte, err error) {
	const xerialMagic, xerialHeader = "\x82SNAPPY\x00", 16
	if len(data) < xerialHeader || !bytes.HasPrefix(data, []byte(xerialMagic)) {
		return appendSnappy(nil, data)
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
	if size > MaxSize-len(out) {
		return nil, errTooLarge
	}
	out = slices.Grow(out, size)
	if _, err := snappy.Decode(out[len(out):len(out)+size], block); err != nil {
		return nil, errMalformed
	}
	return out[:len(out)+size], nil
}
