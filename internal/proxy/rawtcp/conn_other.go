//go:build !linux || race

package rawtcp

import "net"

// Conn is the plain connection here. The race detector needs that too: it learns
// from the standard calls that a write comes before its read.
type Conn = net.TCPConn

// Wrap returns tcp.
func Wrap(tcp *net.TCPConn) *Conn { return tcp }
