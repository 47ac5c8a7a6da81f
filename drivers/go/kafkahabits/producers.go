package main

import (
	"context"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

func publishEach(ctx context.Context, d *contract.Driver, opts ...kgo.Opt) error {
	return withClient(d, func(client *kgo.Client) error {
		for id := range d.IDs(ctx) {
			send := func() error { return client.ProduceSync(ctx, kgo.StringRecord(id)).FirstErr() }
			_ = d.Do(contract.Call{Op: "publish", Name: "ProduceSync", ID: id}, send)
		}
		return nil
	}, append(opts, kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0))...)
}

// publishWithoutAcks is flawed. It calls a message sent as soon as it is written to the socket.
func publishWithoutAcks(ctx context.Context, d *contract.Driver) error {
	return publishEach(ctx, d, kgo.RequiredAcks(kgo.NoAck()), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
}

// publishOnce is sound. It sends many messages, and none of them twice.
func publishOnce(ctx context.Context, d *contract.Driver) error {
	return publishEach(ctx, d, kgo.RecordRetries(0))
}

// publishTombstones is sound. It deletes several keys, with records whose values are all null.
func publishTombstones(ctx context.Context, d *contract.Driver) error {
	return withClient(d, func(client *kgo.Client) error {
		for id := range d.IDs(ctx) {
			client.Produce(ctx, &kgo.Record{Key: []byte(id)}, nil)
		}
		return client.Flush(ctx)
	}, kgo.ProducerLinger(0))
}

// redial is sound. It backs off from each broker separately, as the Java client does.
func redial(ctx context.Context, d *contract.Driver) error {
	return withClient(d, func(client *kgo.Client) error {
		cluster, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
		if err != nil {
			return err
		}
		var dialling sync.WaitGroup
		for _, broker := range cluster.Brokers {
			dialling.Go(func() {
				for backOff := 50 * time.Millisecond; backOff < 2*time.Second && contract.Sleep(ctx, backOff); backOff *= 2 {
					greet(net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
				}
			})
		}
		dialling.Wait()
		return nil
	})
}

// greet connects, sends an ApiVersions request, and waits for the answer or for the connection's end.
func greet(addr string) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer conn.Close()
	if _, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 1)); err == nil {
		_, _ = conn.Read(make([]byte, 1))
	}
}
