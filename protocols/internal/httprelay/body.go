package httprelay

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"
	"slices"
	"sync"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
)

const (
	// MaxHead bounds the start line and headers of a message, and its trailers.
	MaxHead = 1 << 20
	// MaxBody bounds a body that is decoded. One that is only relayed has no limit.
	MaxBody = 32 << 20

	smallBody  = 64 << 10 // read before its message goes on, so that both take one write
	streamSize = 256 << 10
)

var (
	errNotHTTP  = errors.New("the bytes are not HTTP/1.1")
	errLongHead = fmt.Errorf("the headers of a message are over the limit of %d KiB", MaxHead>>10)

	streamBuffers = sync.Pool{New: func() any { return new([streamSize]byte) }}
)

// readHead reads a start line and headers. It does not wait for more after a line
// that can't start a message. It returns what it has read along with any error.
func readHead(in *bufio.Reader) ([]byte, error) {
	return readLines(in, func(first []byte) bool { return bytes.Contains(first, []byte("HTTP/1.")) })
}

// readLines reads up to and including an empty line.
func readLines(in *bufio.Reader, opens func(first []byte) bool) ([]byte, error) {
	lines := make([]byte, 0, min(in.Buffered(), 1<<10))
	for start := 0; ; {
		part, err := in.ReadSlice('\n')
		lines = append(lines, part...)
		switch {
		case len(lines) > MaxHead:
			return lines, errLongHead
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil:
			return lines, err
		case start == 0 && opens != nil && !opens(lines):
			return lines, errNotHTTP
		case len(bytes.TrimRight(lines[start:], "\r\n")) == 0:
			return lines, nil
		}
		start = len(lines)
	}
}

// body is the part of a message's body that has been read, and the source of the rest.
type body struct {
	buffered     []byte
	rest         io.Reader      // nil when the whole body is buffered
	length       int64          // -1 when not known
	chunks       *chunkedReader // nil unless it is chunked
	err          error          // what cut it short
	whyUndecoded string         // why the service could not decode it
	share        *budget.Share  // counts the buffered bytes; may be nil
}

func newBody(in *bufio.Reader, length int64, chunked bool) body {
	switch {
	case chunked:
		c := &chunkedReader{in: in, data: httputil.NewChunkedReader(in)}
		return body{rest: c, length: -1, chunks: c}
	case length < 0:
		return body{rest: in, length: -1}
	default:
		return body{rest: &fixedLengthReader{in, length}, length: length}
	}
}

// buffer reads the body into memory unless it is longer than limit. It reports whether the
// whole body is buffered.
func (b *body) buffer(limit int64) bool {
	if b.rest == nil || b.err != nil || b.length > limit {
		return b.rest == nil
	}
	rest := io.LimitReader(b.rest, limit+1-int64(len(b.buffered)))
	if b.share != nil {
		rest = b.share.Reader(rest)
	}
	held := bytes.NewBuffer(b.buffered)
	if b.length > 0 && b.length <= smallBody {
		held.Grow(int(b.length) + bytes.MinRead) // so that it is never copied to grow
	}
	_, b.err = held.ReadFrom(rest)
	b.buffered = held.Bytes()
	if b.err == nil && int64(len(b.buffered)) <= limit {
		b.rest = nil
	}
	return b.rest == nil
}

// bufferIfSmall reads a body that is known to be small. From now on, share counts what is read.
func (b *body) bufferIfSmall(share *budget.Share) {
	b.share = share
	if b.length >= 0 {
		b.buffer(smallBody)
	}
}

// discard reads past the body.
func (b *body) discard() error {
	if b.rest != nil && b.err == nil {
		_, b.err = io.Copy(io.Discard, b.rest)
		b.rest = nil
	}
	return b.err
}

// writeTo sends head and then the body, framed as it came.
func (b *body) writeTo(w io.Writer, head []byte) error {
	out := b.frame(slices.Clip(head), b.buffered)
	if b.rest != nil {
		if _, err := w.Write(out); err != nil {
			return err
		}
		if err := b.stream(w); err != nil {
			return err
		}
		out = nil
	}
	if b.chunks != nil {
		out = append(append(out, "0\r\n"...), b.chunks.trailers...)
	}
	if len(out) == 0 {
		return nil
	}
	_, err := w.Write(out)
	return err
}

func (b *body) stream(w io.Writer) error {
	buffer := streamBuffers.Get().(*[streamSize]byte)
	defer streamBuffers.Put(buffer)
	var chunk []byte
	for b.err == nil {
		n, err := b.rest.Read(buffer[:])
		out := buffer[:n]
		if b.chunks != nil {
			chunk = b.frame(chunk[:0], out)
			out = chunk
		}
		if n > 0 {
			if _, err := w.Write(out); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		b.err = err
	}
	return b.err
}

// frame appends data to out, as a chunk if the body is chunked.
func (b *body) frame(out, data []byte) []byte {
	if b.chunks == nil || len(data) == 0 {
		return append(out, data...)
	}
	return append(append(fmt.Appendf(out, "%x\r\n", len(data)), data...), "\r\n"...)
}

// fixedLengthReader reads a body of known length.
type fixedLengthReader struct {
	in   io.Reader
	left int64
}

func (c *fixedLengthReader) Read(p []byte) (int, error) {
	if c.left == 0 {
		return 0, io.EOF
	}
	n, err := c.in.Read(p[:min(int64(len(p)), c.left)])
	c.left -= int64(n)
	if errors.Is(err, io.EOF) && c.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// chunkedReader reads a chunked body, and keeps its trailers.
type chunkedReader struct {
	in       *bufio.Reader
	data     io.Reader
	trailers []byte // with the empty line that ends them
}

func (c *chunkedReader) Read(p []byte) (int, error) {
	n, err := c.data.Read(p)
	if errors.Is(err, io.EOF) && c.trailers == nil {
		var cut error
		if c.trailers, cut = readLines(c.in, nil); errors.Is(cut, io.EOF) {
			err = io.ErrUnexpectedEOF
		} else if cut != nil {
			err = cut
		}
	}
	return n, err
}
