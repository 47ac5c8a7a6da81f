//go:build !race

package rawtcp

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// Conn moves bytes with system calls that the scheduler is not told of. They never
// block, and telling it wakes its monitor thread whenever the process has been
// idle, which a proxy is before each frame of a round trip.
type Conn struct {
	control
	poller  syscall.RawConn
	in, out transfer
}

// control is a TCP connection without the means to move bytes.
type control interface {
	io.Closer
	CloseWrite() error
	SetLinger(seconds int) error
	LocalAddr() net.Addr
	RemoteAddr() net.Addr
	SetDeadline(time.Time) error
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// Wrap takes over tcp's reads and writes.
func Wrap(tcp *net.TCPConn) *Conn {
	c := &Conn{control: tcp}
	c.poller, _ = tcp.SyscallConn() // it fails only for a nil connection
	c.in.op, c.in.try = "read", c.in.read
	c.out.op, c.out.try = "write", c.out.write
	return c
}

// transfer is one direction's current call. It is reused so that a call allocates nothing.
type transfer struct {
	mu    sync.Mutex
	op    string
	try   func(fd uintptr) (done bool)
	p     []byte
	n     int
	errno syscall.Errno
}

func (t *transfer) call(trap, fd uintptr) {
	rest := t.p[t.n:]
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		var n uintptr
		if n, _, t.errno = syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest))); t.errno == 0 {
			t.n += int(n)
		}
	}
}

func (t *transfer) read(fd uintptr) bool {
	t.call(syscall.SYS_READ, fd)
	return t.errno != syscall.EAGAIN
}

func (t *transfer) write(fd uintptr) bool {
	for t.errno = 0; t.errno == 0 && t.n < len(t.p); {
		t.call(syscall.SYS_WRITE, fd)
	}
	return t.errno != syscall.EAGAIN
}

// Read keeps its frame small and calls no helper while it waits, since an idle
// connection's stack is shrunk only if it is shallow.
func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.in.begin(p)
	return c.end(&c.in, c.poller.Read(c.in.try))
}

func (c *Conn) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.out.begin(p)
	return c.end(&c.out, c.poller.Write(c.out.try))
}

func (t *transfer) begin(p []byte) {
	t.mu.Lock()
	t.p, t.n = p, 0
}

// end gives a call's result as the net package would, from the poller's error.
func (c *Conn) end(t *transfer, err error) (int, error) {
	defer t.mu.Unlock()
	t.p = nil
	switch {
	case err != nil:
		err = errors.Unwrap(err)
	case t.errno != 0:
		err = os.NewSyscallError(t.op, t.errno)
	case t.n == 0:
		return 0, io.EOF
	default:
		return t.n, nil
	}
	return t.n, &net.OpError{Op: t.op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}
