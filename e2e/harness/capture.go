package harness

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

// Tap is a TCP relay that records what passes as a pcap file, which needs no
// capture privileges. Wireshark's dissectors can then judge the frames.
type Tap struct {
	// Addr is where clients connect.
	Addr string

	mu   sync.Mutex
	pcap []byte
}

const (
	tapServerPort = 1000 // in the capture; each client gets a port above it
	tcpSYN        = 0x02
	tcpACK        = 0x10
)

// Capture starts a tap in front of target, which need not be listening yet.
func Capture(t testing.TB, target string) *Tap {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	const magic, version, snapLength, rawIP = 0xa1b2c3d4, 2<<16 | 4, 1 << 16, 101
	tap := &Tap{Addr: l.Addr().String(), pcap: words(nil, magic, version, 0, 0, snapLength, rawIP)}
	go func() {
		for port := uint32(40000); ; port++ {
			client, err := l.Accept()
			if err != nil {
				return
			}
			go tap.relay(client.(*net.TCPConn), target, port)
		}
	}()
	return tap
}

// Fields runs tshark on what has passed so far, decoded as protocol ("kafka",
// "amqp", "http"). It returns a row for each packet that the display filter
// picks, with the fields joined by tabs, and several values of one by commas.
func (tap *Tap) Fields(t testing.TB, protocol, filter string, fields ...string) []string {
	t.Helper()
	tap.mu.Lock()
	path := File(t, "capture.pcap", string(tap.pcap))
	tap.mu.Unlock()
	args := []string{"-n", "-r", path, "-d", fmt.Sprintf("tcp.port==%d,%s", tapServerPort, protocol), "-Y", filter, "-T", "fields"}
	for _, field := range fields {
		args = append(args, "-e", field)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), Tool(t, "tshark"), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}

// WellFormed requires that tshark finds the protocol in the capture, and no malformed packet.
func (tap *Tap) WellFormed(t testing.TB, protocol string) {
	t.Helper()
	rows := tap.Fields(t, protocol, protocol+" || _ws.malformed", "_ws.malformed", "frame.number", "_ws.col.Info")
	if len(rows) == 0 {
		t.Errorf("tshark found no %s in the capture", protocol)
	}
	for _, row := range rows {
		if !strings.HasPrefix(row, "\t") {
			t.Errorf("tshark: %s", row)
		}
	}
}

func (tap *Tap) relay(client *net.TCPConn, target string, port uint32) {
	defer client.Close()
	conn, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	server := conn.(*net.TCPConn)
	defer server.Close()
	up, down := &flow{tap: tap, port: port}, &flow{tap: tap, port: tapServerPort}
	up.peer, down.peer = down, up
	up.record(tcpSYN, nil)
	down.record(tcpSYN|tcpACK, nil)
	pump := func(to, from *net.TCPConn, f *flow) {
		_, _ = io.Copy(to, io.TeeReader(from, f)) // either peer may reset
		_ = to.CloseWrite()
	}
	var both sync.WaitGroup
	both.Go(func() { pump(server, client, up) })
	both.Go(func() { pump(client, server, down) })
	both.Wait()
}

// flow is one direction of a recorded connection.
type flow struct {
	tap       *Tap
	peer      *flow
	port, seq uint32
}

// Write records one packet. io.Copy's 32 KiB fit in one.
func (f *flow) Write(payload []byte) (int, error) {
	f.record(tcpACK, payload)
	return len(payload), nil
}

func (f *flow) record(flags uint32, payload []byte) {
	const headers, loopback, ttlAndTCP = 40, 0x7f000001, 64<<24 | 6<<16
	f.tap.mu.Lock()
	defer f.tap.mu.Unlock()
	now, size := time.Now(), uint32(headers+len(payload))
	b := words(f.tap.pcap, uint32(now.Unix()), uint32(now.Nanosecond()/1000), size, size)
	b = words(b, 0x45<<24|size, 0, ttlAndTCP, loopback, loopback)
	b = words(b, f.port<<16|f.peer.port, f.seq, f.peer.seq, 5<<28|flags<<16|0xffff, 0)
	f.tap.pcap = append(b, payload...)
	if f.seq += uint32(len(payload)); flags&tcpSYN != 0 {
		f.seq++
	}
}

func words(b []byte, values ...uint32) []byte {
	for _, v := range values {
		b = binary.BigEndian.AppendUint32(b, v)
	}
	return b
}
