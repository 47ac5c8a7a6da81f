// Package rawtcp makes a TCP connection's reads and writes cheaper.
package rawtcp

import (
	"io"
	"net"
	"time"
)

// Conn is a TCP connection that behaves as the one it wraps.
type Conn struct {
	control
	io.ReadWriter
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
func Wrap(tcp *net.TCPConn) *Conn { return &Conn{tcp, mover(tcp)} }
