package apache

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Settings are the keys under a proxy's broker that only Apache Kafka has.
type Settings struct {
	TransactionVersion *int              `yaml:"transaction_version" doc:"Apache Kafka's feature transaction.version: 0, 1 or 2. Left out, the release's default."`
	SASL               bool              `yaml:"sasl" doc:"Apache Kafka asks clients for SASL: PLAIN or SCRAM-SHA-256, with skewproxy as both user and password."`
	Reauthenticate     time.Duration     `yaml:"reauthenticate" doc:"How long Apache Kafka lets a SASL session last before the client must authenticate again. Left out, for ever."`
	Properties         map[string]string `yaml:"properties" doc:"More of Apache Kafka's broker properties, such as message.max.bytes."`
}

var (
	propertyName = regexp.MustCompile(`^[a-z][a-z0-9._-]*$`)
	// reservedProperty matches what says who a node is, where it listens and where it writes.
	reservedProperty = regexp.MustCompile(`^(process\.roles|(node|broker)\.id|(advertised\.)?listeners|listener\.security\.protocol\.map|` +
		`(controller|inter\.broker)\.listener\.names?|controller\.quorum\.(voters|bootstrap\.servers)|(metadata\.)?log\.dirs?)$`)
)

// FirstSet returns the key of a setting that was given, or "" if none was.
func (s Settings) FirstSet() string {
	switch {
	case s.TransactionVersion != nil:
		return "transaction_version"
	case s.SASL:
		return "sasl"
	case s.Reauthenticate != 0:
		return "reauthenticate"
	case len(s.Properties) > 0:
		return "properties"
	}
	return ""
}

// Config is all that sets one cluster apart from another.
type Config struct {
	Nodes, Partitions int
	LogAppendTime     bool
	Settings
}

// Validate names the key that is wrong, and the cure.
func (c Config) Validate() error {
	switch {
	case c.Nodes != 1 && c.Nodes != 3:
		return errors.New("nodes: a local Apache Kafka has 1 node or 3")
	case c.TransactionVersion != nil && *c.TransactionVersion > 2:
		return errors.New("transaction_version: write 0, 1 or 2")
	case c.Reauthenticate != 0 && !c.SASL:
		return errors.New("reauthenticate: only a SASL session expires; add sasl: true")
	case c.Reauthenticate != 0 && c.Reauthenticate < time.Millisecond:
		return errors.New("reauthenticate: write 1ms or more")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Properties)) {
		switch {
		case !propertyName.MatchString(name):
			return fmt.Errorf("properties: %q is not the name of a property; write one like message.max.bytes", name)
		case reservedProperty.MatchString(name):
			return fmt.Errorf("properties: skewproxy sets %s itself; to choose it, start your own broker and give it as the upstream", name)
		}
	}
	return nil
}

// key is the same for configurations that can share a cluster.
func (c Config) key() string {
	return "apache-kafka\n" + formatProperties(c.sharedProperties()) + strings.Join(c.formatFlags(), " ")
}
