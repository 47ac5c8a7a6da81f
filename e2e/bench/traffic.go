package main

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var be = binary.BigEndian

// traffic is both ends of a publish in one protocol, written to cost as little
// as a valid client and broker can.
type traffic struct {
	name, protocol string
	// window is how many requests a client keeps in flight when it pipelines.
	window int
	// usual lists the assertions that the catalogue asks of a publisher in this protocol.
	usual string
	// open greets the broker, where the protocol has a greeting.
	open func(*peer) error
	// request returns a function that gives the bytes of the nth publish of a message of some size.
	request func(size int) func(n uint32) []byte
	// reply reads one acknowledgement.
	reply func(*peer) error
	// serve acknowledges each publish with a write of its own.
	serve func(*peer) error
}

var traffics = []traffic{
	{"Kafka", "kafka", 64, "recovers, no-loss, in-order", func(*peer) error { return nil }, kafkaRequest, kafkaReply, kafkaServe},
	{"AMQP 1.0", "servicebus", 64, "recovers, no-loss", amqpOpenSender, amqpRequest, amqpReply, amqpServe},
	{"HTTP", "azure-blob", 1, "idle-hang", func(*peer) error { return nil }, httpRequest, httpReply, httpServe},
}

// bodies counts the messages that have been made.
var bodies atomic.Uint64

// makeUnique writes a new number over the end of a body, so that no message looks like a retry.
func makeUnique(body []byte) { be.PutUint64(body[len(body)-8:], bodies.Add(1)) }

// peer is a connection with buffered reads.
type peer struct {
	net.Conn
	in *bufio.Reader
}

func newPeer(conn net.Conn, buffer int) *peer { return &peer{conn, bufio.NewReaderSize(conn, buffer)} }

func (p *peer) send(b []byte) error {
	_, err := p.Write(b)
	return err
}

func kafkaRequest(size int) func(uint32) []byte {
	record := kmsg.Record{Value: make([]byte, size)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil)}
	const lengthEnd, crcEnd = 12, 21
	batch.Length = int32(len(batch.AppendTo(nil)) - lengthEnd)
	produce := &kmsg.ProduceRequest{Version: 7, Acks: -1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.AppendTo(nil)}}},
	}}
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench")).AppendRequest(nil, produce, 0)
	// The frame ends with the batch, and that with the value and a count of headers.
	const changing = 8 + 1
	table, checked := crc32.MakeTable(crc32.Castagnoli), len(frame)-len(batch.AppendTo(nil))+crcEnd
	fixed := crc32.Checksum(frame[checked:len(frame)-changing], table)
	return func(n uint32) []byte {
		be.PutUint32(frame[8:], n)
		makeUnique(frame[:len(frame)-1])
		be.PutUint32(frame[checked-4:], crc32.Update(fixed, table, frame[len(frame)-changing:]))
		return frame
	}
}

func kafkaReply(p *peer) error {
	head, err := p.in.Peek(4)
	if err == nil {
		_, err = p.in.Discard(4 + int(be.Uint32(head)))
	}
	return err
}

// stored is the last offset that the Kafka broker has given out.
var stored atomic.Uint64

func kafkaServe(p *peer) error {
	const offsetAt = 8 + 4 + 2 + len("orders") + 4 + 4 + 2
	answer := (&kmsg.ProduceResponse{Version: 7, Topics: []kmsg.ProduceResponseTopic{
		{Topic: "orders", Partitions: []kmsg.ProduceResponseTopicPartition{{LogAppendTime: -1}}},
	}}).AppendTo(make([]byte, 8))
	be.PutUint32(answer, uint32(len(answer)-4))
	for {
		head, err := p.in.Peek(12)
		if err != nil {
			return err
		}
		copy(answer[4:], head[8:])
		be.PutUint64(answer[offsetAt:], stored.Add(1))
		if err := cmp.Or(kafkaReply(p), p.send(answer)); err != nil {
			return err
		}
	}
}

func httpRequest(size int) func(uint32) []byte {
	request := fmt.Appendf(nil, "PUT /devstoreaccount1/orders/m HTTP/1.1\r\nHost: 127.0.0.1\r\nx-ms-version: 2025-01-05\r\n"+
		"x-ms-blob-type: BlockBlob\r\nContent-Length: %d\r\n\r\n%s", size, make([]byte, size))
	return func(uint32) []byte {
		makeUnique(request)
		return request
	}
}

// httpReply reads one message, which serves for requests too.
func httpReply(p *peer) error {
	for length := 0; ; {
		line, err := p.in.ReadSlice('\n')
		if err != nil {
			return err
		}
		if value, ok := strings.CutPrefix(string(line), "Content-Length:"); ok {
			length, _ = strconv.Atoi(strings.TrimSpace(value))
		} else if len(line) <= 2 {
			_, err = p.in.Discard(length)
			return err
		}
	}
}

func httpServe(p *peer) error {
	answer := fmt.Appendf(nil, "HTTP/1.1 %d Created\r\nETag: \"0x1\"\r\nContent-Length: 0\r\n\r\n", http.StatusCreated)
	for {
		if err := httpReply(p); err != nil {
			return err
		}
		if err := p.send(answer); err != nil {
			return err
		}
	}
}
