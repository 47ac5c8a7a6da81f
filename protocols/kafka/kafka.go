// Package kafka relays the Kafka protocol, for a whole cluster from one address.
//
// Each connection has a goroutine for requests and one for responses, with a queue of the
// unanswered requests between them. Each frame is decoded with kmsg and observed as an event.
// Produce is a Publish, Fetch is a Poll, and the records in its response are a Deliver. An
// offset commit is a Settle, and joining a group is a Subscribe. apis.go has the full table.
//
// Kafka answers in order, so a delayed frame holds up those behind it, and a dropped frame
// takes them with it. To refuse or fake a request, the relay usually withholds it, or some of
// its partitions, from the broker and writes the result into the response. A frame is encoded
// again only when it changes: for a fault, to put the proxy's listeners in place of the
// brokers' addresses, or to cap the API versions.
//
// The connections of one client share a cluster, which tracks what a single frame does not
// say: the brokers' listeners, the names of topic IDs, fetch sessions, and the group member
// behind each client id.
package kafka

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

// Protocol describes Kafka.
var Protocol = protocols.Protocol{
	Name:    "kafka",
	Summary: "Apache Kafka and the brokers that speak its protocol. One bootstrap address leads to the whole cluster.",
	Support: wire.Support{
		Features: wire.Operations | wire.Throttles | wire.Digests | wire.Transactions | wire.Tokens | wire.Leases,
		Requests: map[wire.Op]wire.Ability{
			wire.Other:     anyRequest,
			wire.Auth:      anyRequest,
			wire.List:      anyRequest,
			wire.Transact:  anyRequest,
			wire.Subscribe: anyRequest | wire.CanMove,
			wire.Poll:      anyRequest | wire.CanMove | wire.CanHurry,
			wire.Heartbeat: anyRequest | wire.CanMove | wire.CanFake,
			wire.Close:     anyRequest | wire.CanMove | wire.CanFake,
			wire.Publish:   anyRequest | wire.CanMove | wire.CanFake | wire.CanDuplicate,
			wire.Settle:    anyRequest | wire.CanMove | wire.CanFake | wire.CanDuplicate,
		},
		Replies: map[wire.Op]wire.Ability{
			wire.Other:     anyReply | wire.CanShift,
			wire.Auth:      anyFrame | wire.CanRefuse | wire.CanChange,
			wire.List:      anyReply | wire.CanChange,
			wire.Transact:  anyReply,
			wire.Subscribe: anyReply | wire.CanChange,
			wire.Poll:      anyReply | wire.CanChange,
			wire.Heartbeat: anyReply | wire.CanChange,
			wire.Close:     anyReply | wire.CanChange,
			wire.Publish:   anyReply | wire.CanShift,
			wire.Settle:    anyReply,
			wire.Deliver:   anyDelivery | wire.CanShift,
		},
		Scopes: []wire.Scope{wire.ScopeGroup, wire.ScopePartition},
	},
	Port:       9092,
	TLSPort:    9093,
	CheckCode:  checkCode,
	CheckMatch: checkMatch,
	CheckEdit:  checkEdit,
	Codes:      transientCodes,
	New:        func() protocols.Settings { return &settings{} },
}

const (
	anyFrame    = wire.CanDrop | wire.CanDisconnect | wire.CanDelay
	anyRequest  = anyFrame | wire.CanRefuse | wire.CanOutlive
	anyReply    = anyFrame | wire.CanRefuse | wire.CanThrottle
	anyDelivery = anyFrame | wire.CanRefuse | wire.CanDuplicate
)

type settings struct {
	Advertise   string        `yaml:"advertise" doc:"The host that clients are told to reach the brokers at. Left out, the one that the proxy listens on, or 127.0.0.1 for every interface."`
	Ports       portRange     `yaml:"ports" doc:"The ports for the brokers' listeners, as 19093..19099. Left out, any free ones."`
	IdleTimeout time.Duration `yaml:"idle_timeout" doc:"Closes a connection that has been idle this long, as a broker does after connections.max.idle.ms. Left out, never."`
}

// Validate refuses an advertised host that is more than a host.
func (s *settings) Validate() error {
	if host := strings.Trim(s.Advertise, "[]"); strings.ContainsAny(host, ":/ ") && net.ParseIP(host) == nil {
		return fmt.Errorf("advertise: %q is not a host name or an IP address; give the brokers' ports with the key ports", s.Advertise)
	}
	return nil
}

// Open makes the relay for one client.
func (s *settings) Open(hop protocols.Hop) (protocols.Relay, error) { return newCluster(hop, *s) }

// portRange is the ports from first to last. The zero range is port 0, which is any.
type portRange struct{ first, last uint64 }

// MarshalText writes the range as a scenario would.
func (r portRange) MarshalText() ([]byte, error) {
	if r.first == 0 {
		return nil, nil
	}
	return fmt.Appendf(nil, "%d..%d", r.first, r.last), nil
}

// UnmarshalText reads a port, or a range written with two dots or a dash.
func (r *portRange) UnmarshalText(text []byte) error {
	low, high, ranged := strings.Cut(strings.Replace(string(text), "-", "..", 1), "..")
	if !ranged {
		high = low
	}
	first, lowErr := strconv.ParseUint(strings.TrimSpace(low), 10, 16)
	last, highErr := strconv.ParseUint(strings.TrimSpace(high), 10, 16)
	if errors.Join(lowErr, highErr) != nil || first == 0 || first > last {
		return fmt.Errorf("%q is not a range of ports; write one like 19093..19099", text)
	}
	*r = portRange{first, last}
	return nil
}
