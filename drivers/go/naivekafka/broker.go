package main

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// broker is one connection, made when it is needed. It speaks no flexible version.
type broker struct {
	addr string
	conn net.Conn
}

var bootstrap = &broker{addr: os.Getenv("KAFKA_BOOTSTRAP_SERVERS")}

func brokerAt(host string, port int32) *broker {
	return &broker{addr: net.JoinHostPort(host, strconv.Itoa(int(port)))}
}

func (b *broker) ask(ctx context.Context, req kmsg.Request) (resp kmsg.Response, err error) {
	if b.conn == nil {
		if b.conn, err = net.Dial("tcp", b.addr); err != nil {
			return nil, err
		}
	}
	conn := b.conn
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if resp, err = exchange(conn, req); err != nil {
		b.conn = nil
		return nil, errors.Join(err, conn.Close())
	}
	throttle, _ := resp.(kmsg.ThrottleResponse).Throttle()
	contract.Sleep(ctx, time.Duration(uint32(throttle))*time.Second)
	return resp, nil
}

func exchange(conn net.Conn, req kmsg.Request) (kmsg.Response, error) {
	if _, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)); err != nil {
		return nil, err
	}
	var header struct{ Size, Correlation int32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(conn, int64(header.Size)-4))
	if err != nil {
		return nil, err
	}
	resp := req.ResponseKind()
	return resp, resp.ReadFrom(body)
}

// leaderOf finds the leader of a topic's partition 0.
func leaderOf(ctx context.Context, topic string) (*broker, error) {
	resp, err := bootstrap.ask(ctx, &kmsg.MetadataRequest{Version: 6, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
	if err != nil {
		return nil, err
	}
	metadata := resp.(*kmsg.MetadataResponse)
	for _, partition := range metadata.Topics[0].Partitions {
		for _, b := range metadata.Brokers {
			if partition.Partition == 0 && b.NodeID == partition.Leader {
				return brokerAt(b.Host, b.Port), nil
			}
		}
	}
	return nil, kerr.LeaderNotAvailable
}

func coordinatorOf(ctx context.Context, group string) (*broker, error) {
	resp, err := bootstrap.ask(ctx, &kmsg.FindCoordinatorRequest{Version: 2, CoordinatorKey: group})
	if err != nil {
		return nil, err
	}
	found := resp.(*kmsg.FindCoordinatorResponse)
	return brokerAt(found.Host, found.Port), kerr.ErrorForCode(found.ErrorCode)
}

func batchOf(value string) []byte {
	const lengthEnd, checkedFrom = 12, 21
	record := kmsg.Record{Value: []byte(value)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil)}
	data := batch.AppendTo(nil)
	batch.Length = int32(len(data) - lengthEnd)
	batch.CRC = int32(crc32.Checksum(data[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}
