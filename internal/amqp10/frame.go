package amqp10

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// The protocol headers that begin a connection and each of its layers.
const (
	ProtocolAMQP = "AMQP\x00\x01\x00\x00"
	ProtocolSASL = "AMQP\x03\x01\x00\x00"
)

// Sizes that the specification fixes.
const (
	HeaderSize      = 8   // of a frame header, and of a protocol header
	MinMaxFrameSize = 512 // the frame size that every peer takes
)

// The types of frame.
const (
	FrameAMQP = 0
	FrameSASL = 1
)

// Frame is a view of one frame. The zero Frame is a heartbeat.
type Frame struct {
	Type     uint8
	Channel  uint16
	Extended []byte // the extended header: a multiple of four bytes, nearly always none
	Body     Value  // the performative, absent in a heartbeat
	Payload  []byte
}

// FrameSize returns the size of the frame that b begins with, or 0 if b is
// shorter than a frame header. A size above limit is an error.
func FrameSize(b []byte, limit int) (int, error) {
	if len(b) < HeaderSize {
		return 0, nil
	}
	size, offset := uint64(binary.BigEndian.Uint32(b)), uint64(b[4])*4
	if offset < HeaderSize || offset > size {
		return 0, fmt.Errorf("%w: a frame of %d bytes has its body at %d", ErrMalformed, size, offset)
	}
	if size > uint64(limit) {
		return 0, fmt.Errorf("an AMQP frame of %d bytes is above the limit of %d", size, limit)
	}
	return int(size), nil
}

// ParseFrame reads b, which must be exactly one frame.
func ParseFrame(b []byte) (Frame, error) {
	size, err := FrameSize(b, len(b))
	if err != nil {
		return Frame{}, err
	}
	if size == 0 || size != len(b) {
		return Frame{}, ErrMalformed
	}
	offset := int(b[4]) * 4
	f := Frame{Type: b[5], Channel: binary.BigEndian.Uint16(b[6:]), Extended: b[HeaderSize:offset]}
	if offset < size {
		f.Body, f.Payload, err = Split(b[offset:])
	}
	return f, err
}

// ReadFrame reads a frame of at most limit bytes into a buffer of its own, which
// grows as the bytes arrive. The error is io.EOF only between frames.
func ReadFrame(r io.Reader, limit int) (Frame, error) {
	head := make([]byte, HeaderSize, 2*bytes.MinRead)
	if _, err := io.ReadFull(r, head); err != nil {
		return Frame{}, err
	}
	size, err := FrameSize(head, limit)
	if err != nil {
		return Frame{}, err
	}
	frame := bytes.NewBuffer(head)
	if _, err := io.CopyN(frame, r, int64(size-HeaderSize)); errors.Is(err, io.EOF) {
		return Frame{}, io.ErrUnexpectedEOF
	} else if err != nil {
		return Frame{}, err
	}
	return ParseFrame(frame.Bytes())
}

// Append appends f's encoding to b.
func (f Frame) Append(b []byte) []byte {
	start := len(b)
	b = append(b, 0, 0, 0, 0, byte((HeaderSize+len(f.Extended))/4), f.Type, byte(f.Channel>>8), byte(f.Channel))
	b = append(b, f.Extended...)
	if !f.Body.absent() {
		b = append(f.Body.Append(b), f.Payload...)
	}
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start))
	return b
}

// Transfers cuts a message into transfer frames of at most maxFrame bytes, which
// counts as MinMaxFrameSize if it is less. Each frame has the given fields, and
// all but the last have more set.
func Transfers(channel uint16, fields Fields, message []byte, maxFrame int) []Frame {
	last := Compose(Transfer, fields)
	fields[TransferMore] = Bool(true)
	more := Compose(Transfer, fields)
	room := max(1, max(maxFrame, MinMaxFrameSize)-HeaderSize-max(more.Size(), last.Size()))
	var frames []Frame
	for ; len(message) > room; message = message[room:] {
		frames = append(frames, Frame{Channel: channel, Body: more, Payload: message[:room]})
	}
	return append(frames, Frame{Channel: channel, Body: last, Payload: message})
}
