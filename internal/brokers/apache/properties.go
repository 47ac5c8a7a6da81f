package apache

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// user is the name and the password of the one SASL user. It guards nothing:
// it is there so that a client's SASL code runs.
const user = "skewproxy"

// node is one broker's place in the cluster.
type node struct {
	id int
	// Clients connect to clientAddr. The other nodes and skewproxy itself connect
	// to internalAddr, which never asks for SASL.
	clientAddr, internalAddr string
	// controllerAddr is node 0's, the only controller. No node is ever stopped
	// alone, so a quorum of three would only be slower.
	controllerAddr string
	dataDir        string
}

// nodeProperties returns the content of a node's server.properties.
func (c Config) nodeProperties(n node) map[string]string {
	p := c.sharedProperties()
	advertised := fmt.Sprintf("CLIENT://%s,INTERNAL://%s", n.clientAddr, n.internalAddr)
	maps.Copy(p, map[string]string{
		"node.id": strconv.Itoa(n.id), "process.roles": "broker", "log.dirs": n.dataDir,
		"listeners": advertised, "advertised.listeners": advertised, "controller.quorum.voters": "0@" + n.controllerAddr,
	})
	if n.id == 0 {
		p["process.roles"], p["listeners"] = "broker,controller", advertised+",CONTROLLER://"+n.controllerAddr
	}
	return p
}

// sharedProperties returns the properties that every node has.
func (c Config) sharedProperties() map[string]string {
	replicas, inSync := strconv.Itoa(c.Nodes), strconv.Itoa(c.Nodes/2+1)
	p := map[string]string{
		"controller.listener.names":      "CONTROLLER",
		"inter.broker.listener.name":     "INTERNAL",
		"listener.security.protocol.map": "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"num.partitions":                 strconv.Itoa(c.Partitions),

		"default.replication.factor":                       replicas,
		"offsets.topic.replication.factor":                 replicas,
		"transaction.state.log.replication.factor":         replicas,
		"share.coordinator.state.topic.replication.factor": replicas,
		"min.insync.replicas":                              inSync,
		"transaction.state.log.min.isr":                    inSync,
		"share.coordinator.state.topic.min.isr":            inSync,

		// These only save time and memory.
		"offsets.topic.num.partitions":                 "1",
		"transaction.state.log.num.partitions":         "1",
		"share.coordinator.state.topic.num.partitions": "1",
		"group.initial.rebalance.delay.ms":             "0",
		"log.cleaner.dedupe.buffer.size":               "2097152",
	}
	if c.LogAppendTime {
		p["log.message.timestamp.type"] = "LogAppendTime"
	}
	if c.SASL {
		maps.Copy(p, c.saslProperties())
	}
	maps.Copy(p, c.Properties)
	return p
}

func (c Config) saslProperties() map[string]string {
	const listener, modules = "listener.name.client.", "org.apache.kafka.common.security."
	return map[string]string{
		"listener.security.protocol.map":            "CLIENT:SASL_PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"sasl.enabled.mechanisms":                   "PLAIN,SCRAM-SHA-256",
		"connections.max.reauth.ms":                 strconv.FormatInt(c.Reauthenticate.Milliseconds(), 10),
		listener + "plain.sasl.jaas.config":         fmt.Sprintf("%splain.PlainLoginModule required user_%s=%q;", modules, user, user),
		listener + "scram-sha-256.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
	}
}

// formatFlags returns the flags that put the cluster's first records in its metadata log.
func (c Config) formatFlags() (flags []string) {
	if c.TransactionVersion != nil {
		flags = append(flags, "--feature", fmt.Sprint("transaction.version=", *c.TransactionVersion))
	}
	if c.SASL {
		flags = append(flags, "--add-scram", fmt.Sprintf("SCRAM-SHA-256=[name=%s,password=%s]", user, user))
	}
	return flags
}

// formatProperties writes Java's properties format, which is ASCII with \u escapes.
func formatProperties(properties map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		text.WriteString(name + "=")
		for _, unit := range utf16.Encode([]rune(properties[name])) {
			if unit < ' ' || unit > '~' || unit == '\\' {
				fmt.Fprintf(&text, `\u%04x`, unit)
			} else {
				text.WriteByte(byte(unit))
			}
		}
		text.WriteByte('\n')
	}
	return text.String()
}
