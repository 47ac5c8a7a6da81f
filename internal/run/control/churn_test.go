package control

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// TestChurn adds and removes 1,000 faults and toxics under traffic. TestMain looks for leaked goroutines.
func TestChurn(t *testing.T) {
	f := open(t, fmt.Sprintf("proxies: {echo: {protocol: tcp, upstream: %q}, log: {protocol: kafka}}", echo(t)), Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	traffic, ctx := errgroup.WithContext(ctx)
	var done atomic.Bool
	rounds := make(chan struct{}, 1)
	round := func() (more bool) {
		select {
		case rounds <- struct{}{}:
		default:
		}
		return !done.Load()
	}
	plain, kafka := f.addr("echo"), f.addr("log")
	traffic.Go(func() error { return echoStream(ctx, plain, round) })
	traffic.Go(func() error { return kafkaStream(ctx, kafka, round) })

	rng := rand.New(rand.NewPCG(1, 2))
	var removals []string
	for i := 0; i < 1000 && ctx.Err() == nil; i++ {
		removals = append(removals, f.addHarmless(rng, strconv.Itoa(i)))
		select {
		case <-rounds:
		case <-time.After(5 * time.Millisecond): // what was just added may hold all traffic
		}
		for len(removals) > rng.IntN(6) {
			at := rng.IntN(len(removals))
			f.expect(removals[at], "", 204)
			removals = append(removals[:at], removals[at+1:]...)
		}
	}
	for _, removal := range removals {
		f.expect(removal, "", 204)
	}
	done.Store(true)
	must(t, traffic.Wait())
	fired := map[string]int{}
	for _, tally := range f.live.Verdict().Faults {
		fired[tally.Type] += tally.Fired
	}
	if fired["delay"] == 0 || fired["throttle"] == 0 || fired["latency"] == 0 {
		t.Fatalf("the changes missed the traffic: %v", fired)
	}
}

// addHarmless adds something that may hold data up but loses none, and returns the call that removes it.
func (f fixture) addHarmless(rng *rand.Rand, name string) (removal string) {
	stream := []string{"upstream", "downstream"}[rng.IntN(2)]
	if rng.IntN(2) == 0 {
		faults := []string{
			"type: delay, by: 0ms..3ms", "type: delay, by: 1h, side: reply, match: {op: publish}", "type: throttle, time: 1ms",
			"type: hold, at_most: 1h, until: {op: drain}", "type: latency, latency: 1, stream: " + stream,
		}
		f.expect("POST /v1/faults", fmt.Sprintf("{name: %q, %s}", name, faults[rng.IntN(len(faults))]), 201)
		return "DELETE /v1/faults/" + name
	}
	toxics := []string{
		`"latency", "attributes": {"latency": 1, "jitter": 1}`, `"latency", "attributes": {"latency": 3600000}`,
		`"bandwidth", "attributes": {"rate": 5000}`, `"bandwidth"`, `"slicer", "attributes": {"average_size": 500, "size_variation": 400}`,
		`"slow_close", "attributes": {"delay": 3600000}`, `"limit_data", "attributes": {"bytes": 1000000000000}`,
		`"reset_peer", "attributes": {"timeout": 3600000}`, `"noop"`,
	}
	path := "/proxies/" + []string{"echo", "log"}[rng.IntN(2)] + "/toxics"
	f.expect("POST "+path, fmt.Sprintf(`{"name": %q, "stream": %q, "type": %s}`, name, stream, toxics[rng.IntN(len(toxics))]), 200)
	return "DELETE " + path + "/" + name
}

// echoStream requires that one connection gives back every byte, in order, and then its end.
func echoStream(ctx context.Context, addr string, round func() bool) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	source, sent, got := rand.NewChaCha8([32]byte{}), make([]byte, 5000), make([]byte, 5000)
	for round() {
		_, _ = source.Read(sent)
		if _, err := conn.Write(sent); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(sent, got) {
			return fmt.Errorf("the echo differs: %w", err)
		}
	}
	_ = conn.(*net.TCPConn).CloseWrite()
	if n, err := io.Copy(io.Discard, conn); n > 0 || err != nil {
		return fmt.Errorf("%d more bytes came: %w", n, err)
	}
	return nil
}

// kafkaStream requires that each record is read back once, in order.
func kafkaStream(ctx context.Context, addr string, round func() bool) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DefaultProduceTopic("skewproxy"), kgo.ConsumeTopics("skewproxy"), kgo.ProducerLinger(0))
	if err != nil {
		return err
	}
	defer client.Close()
	for i := 0; round(); i++ {
		if err := client.ProduceSync(ctx, kgo.StringRecord(strconv.Itoa(i))).FirstErr(); err != nil {
			return err
		}
		fetches := client.PollFetches(ctx)
		if records := fetches.Records(); len(records) != 1 || string(records[0].Value) != strconv.Itoa(i) {
			return fmt.Errorf("record %d came back as %d records: %w", i, len(records), fetches.Err())
		}
	}
	return nil
}
