package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/internal/amqp10"
)

const (
	minHeartbeat = 50 * time.Millisecond
	acceptPause  = 50 * time.Millisecond
	// closeGrace is how long a connection's last frames may take to be written.
	closeGrace = 5 * time.Second
)

// errClosed ends a connection that the peer closed in good order.
var errClosed = errors.New("closed by the peer")

type conn struct {
	server *Server
	socket net.Conn
	in     *bufio.Reader

	changed   *sync.Cond // unsent or over
	unsent    []byte
	over      bool
	opened    bool
	maxFrame  int
	heartbeat *time.Timer
	sessions  map[uint16]*session // a session has the same channel in both directions
}

func newConn(s *Server, socket net.Conn) *conn {
	return &conn{
		server: s, socket: socket, in: bufio.NewReader(socket),
		changed: sync.NewCond(s.Lock), sessions: map[uint16]*session{},
	}
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(acceptPause):
	}
}

func (c *conn) serve(ctx context.Context) {
	defer c.socket.Close()
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	if c.greet() != nil {
		return
	}
	var writer sync.WaitGroup
	writer.Go(c.write)
	c.finish(c.read())
	_ = c.socket.SetWriteDeadline(time.Now().Add(closeGrace))
	writer.Wait()
}

// greet exchanges protocol headers, with SASL between them if the peer wants it.
func (c *conn) greet() error {
	header := make([]byte, amqp10.HeaderSize)
	_, err := io.ReadFull(c.in, header)
	if err == nil && string(header) == amqp10.ProtocolSASL {
		if err = c.authenticate(); err == nil {
			_, err = io.ReadFull(c.in, header)
		}
	}
	if err != nil {
		return err
	}
	if _, err = io.WriteString(c.socket, amqp10.ProtocolAMQP); string(header) != amqp10.ProtocolAMQP {
		return errors.New("the peer does not speak AMQP 1.0")
	}
	return err
}

func (c *conn) authenticate() error {
	sasl := func(kind amqp10.Kind, field amqp10.Value) amqp10.Frame {
		return amqp10.Frame{Type: amqp10.FrameSASL, Body: amqp10.Compose(kind, amqp10.Fields{field})}
	}
	mechanisms := amqp10.Array(amqp10.Symbol("MSSBCBS"), amqp10.Symbol("PLAIN"), amqp10.Symbol("ANONYMOUS"), amqp10.Symbol("EXTERNAL"))
	if _, err := c.socket.Write(sasl(amqp10.SASLMechanisms, mechanisms).Append([]byte(amqp10.ProtocolSASL))); err != nil {
		return err
	}
	if _, err := amqp10.ReadFrame(c.in, maxFrameSize); err != nil {
		return err
	}
	_, err := c.socket.Write(sasl(amqp10.SASLOutcome, amqp10.Ubyte(0)).Append(nil))
	return err
}

// read handles frames until one ends the connection, and returns the reason.
func (c *conn) read() error {
	for {
		frame, err := amqp10.ReadFrame(c.in, maxFrameSize)
		if err != nil {
			return err
		}
		if frame.Body.IsNull() {
			continue
		}
		if err := c.handle(frame); err != nil {
			return err
		}
	}
}

func (c *conn) handle(frame amqp10.Frame) error {
	var f amqp10.Fields
	if err := errors.Join(frame.Body.Check(), f.Read(frame.Body)); err != nil {
		return err
	}
	c.server.Lock.Lock()
	defer c.server.Lock.Unlock()
	for c.congested() && !c.over {
		c.changed.Wait()
	}
	s, kind := c.sessions[frame.Channel], frame.Body.Kind()
	switch {
	case kind == amqp10.Open && !c.opened:
		c.open(&f)
	case !c.opened:
		return Errorf(NotAllowed, "%s came before open", kind)
	case kind == amqp10.Close:
		return errClosed
	case frame.Channel > maxChannel:
		return Errorf(LimitExceeded, "channel %d is above the limit of %d", frame.Channel, maxChannel)
	case kind == amqp10.Begin && s == nil:
		c.sessions[frame.Channel] = begin(c, frame.Channel, &f)
	case s == nil && kind == amqp10.Detach: // Python's SDK detaches links after it has ended their session
	case s == nil:
		return Errorf(NotAllowed, "%s came on channel %d, which has no session", kind, frame.Channel)
	default:
		return s.handle(kind, &f, frame.Payload)
	}
	return nil
}

func (c *conn) open(f *amqp10.Fields) {
	c.opened, c.maxFrame = true, maxFrameSize
	if size := f[amqp10.OpenMaxFrameSize]; !size.IsNull() {
		c.maxFrame = int(min(size.Uint(), maxFrameSize))
	}
	c.send(0, amqp10.Open, amqp10.Fields{
		amqp10.OpenContainerID:  amqp10.String("skewproxy"),
		amqp10.OpenMaxFrameSize: amqp10.Uint(maxFrameSize),
		amqp10.OpenChannelMax:   amqp10.Ushort(maxChannel),
	})
	if idle := time.Duration(f[amqp10.OpenIdleTimeout].Uint()) * time.Millisecond; idle > 0 {
		c.beat(max(idle/2, minHeartbeat))
	}
}

func (c *conn) beat(every time.Duration) {
	c.heartbeat = time.AfterFunc(every, func() {
		c.server.Lock.Lock()
		defer c.server.Lock.Unlock()
		if !c.over {
			c.sendFrame(amqp10.Frame{})
			c.beat(every)
		}
	})
}

// finish ends the connection's links, and tells the peer why if it can still be told.
func (c *conn) finish(reason error) {
	c.server.Lock.Lock()
	defer c.server.Lock.Unlock()
	if !c.opened {
		c.open(&amqp10.Fields{})
	}
	orderly := errors.Is(reason, errClosed)
	if orderly {
		reason = nil
	}
	if !errors.Is(reason, io.EOF) {
		c.send(0, amqp10.Close, amqp10.Fields{amqp10.CloseError: errorField(reason)})
	}
	c.over = true
	c.changed.Broadcast()
	if c.heartbeat != nil {
		c.heartbeat.Stop()
	}
	for _, s := range c.sessions {
		s.finish()
	}
	c.server.Disconnected(ConnectionID{c}, !orderly)
}

func (c *conn) congested() bool { return len(c.unsent) > maxUnsent }

func (c *conn) send(channel uint16, kind amqp10.Kind, f amqp10.Fields) {
	c.sendFrame(amqp10.Frame{Channel: channel, Body: amqp10.Compose(kind, f)})
}

func (c *conn) sendFrame(frame amqp10.Frame) {
	if !c.over {
		c.unsent = frame.Append(c.unsent)
		c.changed.Broadcast()
	}
}

// write passes frames to the socket until the connection is over and they are all out.
func (c *conn) write() {
	var batch []byte
	for {
		if batch = c.take(batch[:0]); len(batch) == 0 {
			return
		}
		if _, err := c.socket.Write(batch); err != nil {
			_ = c.socket.Close() // the reader finishes the connection; until then output is discarded
		}
	}
}

// take waits for output and swaps it for spare.
func (c *conn) take(spare []byte) []byte {
	c.server.Lock.Lock()
	defer c.server.Lock.Unlock()
	for len(c.unsent) == 0 && !c.over {
		c.changed.Wait()
	}
	batch, wasCongested := c.unsent, c.congested()
	c.unsent = spare
	if wasCongested {
		c.changed.Broadcast()
		for _, s := range c.sessions {
			s.pump()
		}
	}
	return batch
}
