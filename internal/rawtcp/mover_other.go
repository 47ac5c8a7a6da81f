//go:build !linux || race

package rawtcp

import (
	"io"
	"net"
)

// mover is also the race detector's, which learns from the standard calls that a write comes before its read.
func mover(tcp *net.TCPConn) io.ReadWriter { return tcp }
