package main

import (
	"github.com/IBM/sarama"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

// configure returns the SDK's configuration for a workload, and what that changes from its defaults.
func configure(d *contract.Driver) (config *sarama.Config, changed map[string]string, err error) {
	config, changed = sarama.NewConfig(), map[string]string{}
	if text := d.Options["timeout"]; text != "" {
		config.Net.ReadTimeout, changed["Net.ReadTimeout"] = d.Duration("timeout"), text
	}
	if d.Role == "produce" {
		return config, changed, configureProducer(d, config, changed)
	}
	config.Consumer.Offsets.Initial, changed["Consumer.Offsets.Initial"] = sarama.OffsetOldest, "OffsetOldest"
	if text := d.Options["max_wait"]; text != "" {
		config.Consumer.MaxWaitTime, changed["Consumer.MaxWaitTime"] = d.Duration("max_wait"), text
	}
	return config, changed, nil
}

func configureProducer(d *contract.Driver, config *sarama.Config, changed map[string]string) error {
	config.Producer.Return.Successes, changed["Producer.Return.Successes"] = true, "true"
	config.Producer.Partitioner, changed["Producer.Partitioner"] = sarama.NewRoundRobinPartitioner, "RoundRobin"
	if d.Options["idempotent"] != "" { // idempotence requires it, and without that it is the documented way to keep order
		config.Net.MaxOpenRequests, changed["Net.MaxOpenRequests"] = 1, "1"
	}
	if d.Options["idempotent"] == "true" {
		config.Producer.Idempotent, changed["Producer.Idempotent"] = true, "true"
		config.Producer.RequiredAcks, changed["Producer.RequiredAcks"] = sarama.WaitForAll, "WaitForAll"
	}
	if name := d.Options["compression"]; name != "" {
		if changed["Producer.Compression"] = name; config.Producer.Compression.UnmarshalText([]byte(name)) != nil {
			return contract.Unsupported("compression " + name)
		}
	}
	return nil
}
