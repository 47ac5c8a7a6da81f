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

	"github.com/twmb/franz-go/pkg/kmsg"
)

var be = binary.BigEndian

// traffic is both ends of a publish in one protocol, written to cost as little
// as a valid client and broker can.
type traffic struct {
	name, protocol string
	// window is how many requests a client keeps in flight when it pipelines.
	window int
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
	{"Kafka", "kafka", 64, func(*peer) error { return nil }, kafkaRequest, kafkaReply, kafkaServe},
	{"AMQP 1.0", "servicebus", 64, amqpOpenSender, amqpRequest, amqpReply, amqpServe},
	{"HTTP", "azure-blob", 1, func(*peer) error { return nil }, httpRequest, httpReply, httpServe},
}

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
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	produce := &kmsg.ProduceRequest{Version: 7, Acks: -1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.AppendTo(nil)}}},
	}}
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench")).AppendRequest(nil, produce, 0)
	return func(n uint32) []byte {
		be.PutUint32(frame[8:], n)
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

func kafkaServe(p *peer) error {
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
		if err := cmp.Or(kafkaReply(p), p.send(answer)); err != nil {
			return err
		}
	}
}

func httpRequest(size int) func(uint32) []byte {
	request := fmt.Appendf(nil, "PUT /devstoreaccount1/orders/m HTTP/1.1\r\nHost: 127.0.0.1\r\nx-ms-version: 2025-01-05\r\n"+
		"x-ms-blob-type: BlockBlob\r\nContent-Length: %d\r\n\r\n%s", size, make([]byte, size))
	return func(uint32) []byte { return request }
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
