package kafka

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxRequest is a real broker's socket.request.max.bytes.
const maxRequest = 100 << 20

var errBadRequest = errors.New("a request that no broker would read")

// listen opens a listener whose connections end at a request of an unknown API or
// an impossible size, as a real broker's do. kfake would panic at the first, and
// allocate for the second.
func (o *Options) listen(network, addr string) (net.Listener, error) {
	l, err := net.Listen(network, addr)
	return listener{l, o.LogAppendTime}, err
}

type listener struct {
	net.Listener
	stamped bool
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &checkedConn{Conn: conn, in: bufio.NewReader(conn), stamped: l.stamped}, nil
}

type checkedConn struct {
	net.Conn
	in   *bufio.Reader
	left int // of the present frame

	stamped bool
	toMend  sync.Map // an empty response for each that must be mended, by its correlation id
}

func (c *checkedConn) Read(p []byte) (int, error) {
	if c.left == 0 {
		const lengthSize, headerSize = 4, 8
		start, err := c.in.Peek(lengthSize + headerSize)
		if err != nil {
			return 0, err
		}
		size, key := binary.BigEndian.Uint32(start), int16(binary.BigEndian.Uint16(start[lengthSize:]))
		if size < headerSize || size > maxRequest || kmsg.RequestForKey(key) == nil {
			return 0, errBadRequest
		}
		if slices.Contains(alwaysMended, kmsg.Key(key)) || key == kmsg.Fetch.Int16() && c.stamped {
			resp := kmsg.ResponseForKey(key)
			resp.SetVersion(int16(binary.BigEndian.Uint16(start[6:])))
			c.toMend.Store([4]byte(start[8:]), resp)
		}
		c.left = lengthSize + int(size)
	}
	n, err := c.in.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

// Write is given one whole response at a time.
func (c *checkedConn) Write(frame []byte) (int, error) {
	resp, ok := c.toMend.LoadAndDelete([4]byte(frame[4:]))
	if !ok {
		return c.Conn.Write(frame)
	}
	if _, err := c.Conn.Write(mend(frame, resp.(kmsg.Response))); err != nil {
		return 0, err
	}
	return len(frame), nil
}
