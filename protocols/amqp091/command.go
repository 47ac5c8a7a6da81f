package amqp091

import (
	"fmt"
	"slices"
	"time"

	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
)

// maxMessage bounds what is read ahead to complete one message. RabbitMQ takes
// 16 MiB by default, and took 128 MiB before 4.0.
const maxMessage = 256 << 20

var errTooLarge = frame.Malformed(fmt.Sprintf("a message passes the limit of %d MiB", maxMessage>>20))

// command is a frame, and the content that follows if it is a method with
// content. It aliases the pipe's buffer.
type command struct {
	frame.Args
	frame.Content
	kind    byte
	channel uint16
	frames  []frame.Frame
	body    [][]byte
	// interleaved says that frames of other channels arrived between its frames.
	interleaved bool
	// inPlace says that it is forwarded straight from the pipe, without a copy.
	inPlace bool
}

// frameAt returns the frame at an offset into the unread bytes, when all of it has come.
func frameAt(in *pipe.Pipe, offset, limit int) (frame.Frame, error) {
	b, err := in.Peek(offset + frame.PrefixSize)
	if err != nil {
		return nil, err
	}
	size, err := frame.Size(b[offset:], limit)
	if err != nil {
		return nil, err
	}
	if offset+size > maxMessage {
		return nil, errTooLarge
	}
	if b, err = in.Peek(offset + size); err != nil {
		return nil, err
	}
	f := frame.Frame(b[offset:])
	return f, f.Check()
}

// read parses the command that starts with the pipe's next frame. It consumes nothing.
func (c *command) read(in *pipe.Pipe, first frame.Frame, limit int) (err error) {
	c.kind, c.channel, c.frames = first.Type(), first.Channel(), append(c.frames, first)
	if c.kind != frame.TypeMethod {
		return nil
	}
	if c.Args, err = frame.ReadMethod(first.Payload()); err != nil || c.Role != frame.Carrier {
		return err
	}
	if c.channel == 0 {
		return frame.Malformed("a message is sent on channel 0")
	}
	for {
		arrived := len(in.Buffered())
		if err := c.readContent(in, limit); err != nil || len(in.Buffered()) == arrived {
			return err
		}
		// Reading has moved the buffer. All is there now, so the next round reads nothing.
		first = in.Buffered()[:len(first)]
		c.Args, _ = frame.ReadMethod(first.Payload())
		c.frames, c.body = append(c.frames[:0], first), c.body[:0]
	}
}

// readContent finds the header and the body that follow the first frame.
func (c *command) readContent(in *pipe.Pipe, limit int) error {
	offset, got := len(c.frames[0]), uint64(0)
	for len(c.frames) == 1 || got < c.Size {
		f, err := frameAt(in, offset, limit)
		if err != nil {
			return err
		}
		offset += len(f)
		switch {
		case f.Channel() != c.channel:
			c.interleaved = true
			continue
		case f.Type() == frame.TypeHeader && len(c.frames) == 1:
			if c.Content, err = frame.ReadContent(f.Payload()); err != nil {
				return err
			} else if c.Size > maxMessage {
				return errTooLarge
			}
		case f.Type() == frame.TypeBody && len(c.frames) > 1 && len(f.Payload()) > 0:
			c.body = append(c.body, f.Payload())
			got += uint64(len(f.Payload()))
		default:
			return frame.Malformed("the content of a " + c.Name + " is broken off by another frame")
		}
		c.frames = append(c.frames, f)
	}
	return nil
}

// reset drops the references to the pipe's buffer.
func (c *command) reset() {
	clear(c.frames)
	clear(c.body)
	*c = command{frames: c.frames[:0], body: c.body[:0]}
}

// bytes returns a copy of its frames, with nothing between them.
func (c *command) bytes() []byte { return slices.Concat(c.frames...) }

// shift moves the message's timestamp, which counts whole seconds.
func (c *command) shift(by time.Duration) {
	if by != 0 && c.Timestamp != nil {
		c.Timestamp.Set(uint64(max(0, int64(c.Timestamp.Get())+int64(by.Round(time.Second)/time.Second))))
	}
}
