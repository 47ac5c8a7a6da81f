package main

import (
	"bytes"
	"cmp"
	"slices"
	"time"
)

// The few AMQP 1.0 encodings that the benchmark needs. Numbers have a fixed
// width, so that frames can be patched at known offsets.
const (
	amqpHeader   = "AMQP\x00\x01\x00\x00"
	amqpMaxFrame = 64 << 10
	amqpPlenty   = 1<<31 - 1

	opOpen, opBegin, opAttach, opFlow, opTransfer, opDisposition = 0x10, 0x11, 0x12, 0x13, 0x14, 0x15

	kindAt   = 10 // the performative's code
	fieldsAt = 20 // its first field
)

var null, yes, no = []byte{0x40}, []byte{0x41}, []byte{0x42}

func uint32Value(n uint32) []byte { return be.AppendUint32([]byte{0x70}, n) }

func shortValue(code byte, text string) []byte { return append([]byte{code, byte(len(text))}, text...) }

func compound(descriptor, code byte, fields ...[]byte) []byte {
	body := slices.Concat(fields...)
	head := be.AppendUint32([]byte{0, 0x53, descriptor, code}, uint32(len(body)+4))
	return append(be.AppendUint32(head, uint32(len(fields))), body...)
}

func list(descriptor byte, fields ...[]byte) []byte { return compound(descriptor, 0xd0, fields...) }

func frame(parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(append(be.AppendUint32(nil, uint32(len(body)+8)), 2, 0, 0, 0), body...)
}

func data(size int) []byte {
	return append(be.AppendUint32([]byte{0, 0x53, 0x75, 0xb0}, uint32(size)), make([]byte, size)...)
}

// greeting is one peer's half of a connection with a session and a link.
func greeting(role, remoteChannel []byte) []byte {
	orders, plenty := shortValue(0xa1, "orders"), uint32Value(amqpPlenty)
	return slices.Concat([]byte(amqpHeader),
		frame(list(opOpen, shortValue(0xa1, "bench"), null, uint32Value(amqpMaxFrame))),
		frame(list(opBegin, remoteChannel, uint32Value(0), plenty, plenty)),
		frame(list(opAttach, orders, uint32Value(0), role, null, null, list(0x28, orders), list(0x29, orders), null, null, uint32Value(0))))
}

func credit() []byte {
	zero, plenty := uint32Value(0), uint32Value(amqpPlenty)
	return frame(list(opFlow, zero, plenty, zero, plenty, zero, zero, plenty))
}

// transfer has its delivery id at idAt, its tag at tagAt and its more flag at moreAt.
func transfer(more, payload []byte) []byte {
	return frame(list(opTransfer, uint32Value(0), uint32Value(0), shortValue(0xa0, string(make([]byte, 16))), uint32Value(0), no, more), payload)
}

const (
	idAt   = fieldsAt + 6
	tagAt  = idAt + 6
	moreAt = tagAt + 16 + 6
)

// accepted returns a function that gives the disposition of a delivery.
func accepted() func(id uint32) []byte {
	b := frame(list(opDisposition, yes, uint32Value(0), null, yes, list(0x24)))
	return func(id uint32) []byte {
		be.PutUint32(b[fieldsAt+2:], id)
		return b
	}
}

// nextFrame skips a frame, and copies its start to head.
func nextFrame(p *peer, head *[moreAt + 1]byte) error {
	start, err := p.in.Peek(4)
	if err != nil {
		return err
	}
	size := int(be.Uint32(start))
	start, _ = p.in.Peek(min(size, len(head))) // Discard meets the same error
	copy(head[:], start)
	_, err = p.in.Discard(size)
	return err
}

func awaitFrame(p *peer, kind byte) (head [moreAt + 1]byte, err error) {
	for err == nil && head[kindAt] != kind {
		err = nextFrame(p, &head)
	}
	return head, err
}

func skipHeader(p *peer) error {
	_, err := p.in.Discard(len(amqpHeader))
	return err
}

func amqpOpenSender(p *peer) error {
	err := cmp.Or(p.send(greeting(no, null)), skipHeader(p))
	if err == nil {
		_, err = awaitFrame(p, opFlow)
	}
	return err
}

func amqpRequest(size int) func(uint32) []byte {
	var frames []byte
	var starts []int
	parts := slices.Collect(slices.Chunk(data(size), amqpMaxFrame-128))
	for i, part := range parts {
		more := yes
		if i == len(parts)-1 {
			more = no
		}
		starts, frames = append(starts, len(frames)), append(frames, transfer(more, part)...)
	}
	return func(n uint32) []byte {
		for _, start := range starts {
			be.PutUint32(frames[start+idAt:], n)
			be.PutUint32(frames[start+tagAt:], n)
		}
		makeUnique(frames)
		return frames
	}
}

func amqpReply(p *peer) error {
	_, err := awaitFrame(p, opDisposition)
	return err
}

// amqpServe takes a sender's messages, or gives a receiver locked ones.
func amqpServe(p *peer) error {
	if err := skipHeader(p); err != nil {
		return err
	}
	attach, err := awaitFrame(p, opAttach)
	if err != nil {
		return err
	}
	channel := []byte{0x60, 0, 0}
	if roleAt := fieldsAt + 8 + 5; attach[roleAt] == yes[0] {
		return cmp.Or(p.send(greeting(no, channel)), amqpDeliver(p))
	}
	if err := p.send(append(greeting(yes, channel), credit()...)); err != nil {
		return err
	}
	for accept := accepted(); ; {
		head, err := awaitFrame(p, opTransfer)
		if err == nil && head[moreAt] == no[0] {
			err = p.send(accept(be.Uint32(head[idAt:])))
		}
		if err != nil {
			return err
		}
	}
}

// lockedBatch is how many deliveries are unsettled at a time.
const lockedBatch = 500

func amqpDeliver(p *peer) error {
	if _, err := awaitFrame(p, opFlow); err != nil {
		return err
	}
	const marker = "sequence"
	until := be.AppendUint64([]byte{0x83}, uint64(time.Now().Add(time.Hour).UnixMilli()))
	annotations := compound(0x72, 0xd1, shortValue(0xa3, "x-opt-locked-until"), until, shortValue(0xa3, "x-opt-sequence-number"), []byte("\x81"+marker))
	delivery := transfer(no, append(annotations, data(200)...))
	sequenceAt := bytes.LastIndex(delivery, []byte(marker))
	var batch []byte
	for n := uint32(0); ; batch = batch[:0] {
		for range lockedBatch {
			be.PutUint32(delivery[idAt:], n)
			be.PutUint32(delivery[tagAt:], n)
			be.PutUint64(delivery[sequenceAt:], uint64(n))
			batch, n = append(batch, delivery...), n+1
		}
		err := p.send(batch)
		for i := 0; i < lockedBatch && err == nil; i++ {
			err = amqpReply(p)
		}
		if err != nil {
			return err
		}
	}
}

func amqpOpenReceiver(p *peer) error {
	err := cmp.Or(p.send(greeting(yes, null)), skipHeader(p))
	if err == nil {
		_, err = awaitFrame(p, opAttach)
	}
	return cmp.Or(err, p.send(credit()))
}

// amqpSettle takes and completes n deliveries, which is a multiple of lockedBatch.
func amqpSettle(p *peer, n int) error {
	accept := accepted()
	var batch []byte
	for i := 1; i <= n; i++ {
		head, err := awaitFrame(p, opTransfer)
		if batch = append(batch, accept(be.Uint32(head[idAt:]))...); err == nil && i%lockedBatch == 0 {
			err, batch = p.send(batch), batch[:0]
		}
		if err != nil {
			return err
		}
	}
	return nil
}
