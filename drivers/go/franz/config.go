package main

import (
	"context"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// config is a workload as the SDK's options, and what they change from its defaults.
type config struct {
	opts    []kgo.Opt
	changed map[string]string
	err     error
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func configure(d *contract.Driver) *config {
	c := &config{changed: map[string]string{}}
	c.opts = append(c.opts, kgo.SeedBrokers(strings.Split(os.Getenv("KAFKA_BOOTSTRAP_SERVERS"), ",")...), kgo.DefaultProduceTopic(d.Entity))
	c.set("DisableClientMetrics", "true", kgo.DisableClientMetrics())
	if text := d.Options["timeout"]; text != "" {
		c.set("RequestTimeoutOverhead", text, kgo.RequestTimeoutOverhead(d.Duration("timeout")))
	}
	if d.Role != "consume" {
		c.forProducer(d)
	}
	if d.Role != "produce" {
		c.forConsumer(d)
	}
	return c
}

func (c *config) set(name, value string, opt kgo.Opt) {
	c.opts, c.changed[name] = append(c.opts, opt), value
}

func (c *config) forProducer(d *contract.Driver) {
	c.set("RecordPartitioner", "RoundRobin", kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	if name := d.Options["compression"]; name != "" {
		codec, known := codecs[name]
		if c.set("ProducerBatchCompression", name, kgo.ProducerBatchCompression(codec)); !known {
			c.err = contract.Unsupported("compression " + name)
		}
	}
	if d.Options["idempotent"] == "false" {
		c.set("DisableIdempotentWrite", "true", kgo.DisableIdempotentWrite()) // which leaves one request in flight
	}
	if d.Role == "transform" || d.Options["transactional"] == "true" {
		id := "skewproxy-" + os.Getenv("SKEWPROXY_CLIENT")
		c.set("TransactionalID", id, kgo.TransactionalID(id))
	}
}

func (c *config) forConsumer(d *contract.Driver) {
	c.opts = append(c.opts, kgo.ConsumerGroup(d.Options["group"]), kgo.ConsumeTopics(d.Entity))
	if d.Role == "transform" {
		c.set("FetchIsolationLevel", "ReadCommitted", kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	} else {
		c.set("AutoCommitMarks", "true", kgo.AutoCommitMarks())
		c.set("BlockRebalanceOnPoll", "true", kgo.BlockRebalanceOnPoll())
	}
	if text := d.Options["max_wait"]; text != "" {
		c.set("FetchMaxWait", text, kgo.FetchMaxWait(d.Duration("max_wait")))
	}
	if text := d.Options["session_timeout"]; text != "" {
		c.set("SessionTimeout", text, kgo.SessionTimeout(d.Duration("session_timeout")))
	}
	switch name := d.Options["rebalance"]; name {
	case "", "cooperative":
	case "eager":
		c.set("Balancers", "Range", kgo.Balancers(kgo.RangeBalancer()))
	case "consumer":
		// The option ServerSideBalancer says the same, but the older releases lack it.
		optIn := context.WithValue(context.Background(), "opt_in_kafka_next_gen_balancer_beta", true) //nolint:revive,staticcheck
		c.set("ServerSideBalancer", "true", kgo.WithContext(optIn))
	default:
		c.err = contract.Unsupported("rebalance " + name)
	}
}

func (c *config) connect() (*kgo.Client, error) {
	if c.err != nil {
		return nil, c.err
	}
	return kgo.NewClient(c.opts...)
}
