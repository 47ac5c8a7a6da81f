//go:build !race

package rawtcp

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// raw moves bytes with system calls that the scheduler is not told of. They never
// block, and telling it wakes its monitor thread whenever the process has been
// idle, which a proxy is before each frame of a round trip.
type raw struct {
	tcp     *net.TCPConn
	poller  syscall.RawConn
	in, out transfer
}

func mover(tcp *net.TCPConn) io.ReadWriter {
	poller, err := tcp.SyscallConn()
	if err != nil {
		return tcp
	}
	r := &raw{tcp: tcp, poller: poller}
	r.in.try, r.out.try = r.in.read, r.out.write
	return r
}

// transfer is one direction's current call. It is reused so that a call allocates nothing.
type transfer struct {
	mu    sync.Mutex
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

func (r *raw) Read(p []byte) (int, error) {
	n, err := r.move(&r.in, "read", syscall.RawConn.Read, p)
	if n == 0 && len(p) > 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (r *raw) Write(p []byte) (int, error) { return r.move(&r.out, "write", syscall.RawConn.Write, p) }

func (r *raw) move(t *transfer, op string, poll func(syscall.RawConn, func(uintptr) bool) error, p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.p, t.n = p, 0
	err := poll(r.poller, t.try)
	t.p = nil
	switch {
	case err != nil:
		err = errors.Unwrap(err)
	case t.errno != 0:
		err = os.NewSyscallError(op, t.errno)
	default:
		return t.n, nil
	}
	return t.n, &net.OpError{Op: op, Net: "tcp", Source: r.tcp.LocalAddr(), Addr: r.tcp.RemoteAddr(), Err: err}
}
