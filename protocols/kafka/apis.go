package kafka

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/wire"
)

// api is what the relay knows of one version of one API.
type api struct {
	traits
	key     kmsg.Key
	version int16
	name    string

	known     bool // kmsg can decode it
	flexible  bool // its headers end with tags
	throttles bool // its response has throttle_time_ms
	editable  bool // its response has a field for the fault edit
}

// traits are the same for every version of an API.
type traits struct {
	op wire.Op
	// partitioned says that both messages list partitions under Topics, and that
	// each partition has its own error.
	partitioned bool
	// alwaysForwarded says that the request is sent to the broker even when a fault refuses
	// it. It changes nothing there but the state of a session.
	alwaysForwarded bool
	namesBrokers    bool // the response may name brokers
}

var traitsOf = map[kmsg.Key]traits{
	kmsg.Produce:                {op: wire.Publish, partitioned: true, namesBrokers: true},
	kmsg.Fetch:                  {op: wire.Poll, partitioned: true, alwaysForwarded: true, namesBrokers: true},
	kmsg.ListOffsets:            {op: wire.List, partitioned: true},
	kmsg.OffsetForLeaderEpoch:   {op: wire.List, partitioned: true},
	kmsg.Metadata:               {op: wire.List, alwaysForwarded: true, namesBrokers: true},
	kmsg.DescribeCluster:        {op: wire.List, namesBrokers: true},
	kmsg.FindCoordinator:        {op: wire.List, namesBrokers: true},
	kmsg.OffsetFetch:            {op: wire.List, alwaysForwarded: true},
	kmsg.InitProducerID:         {op: wire.Transact},
	kmsg.EndTxn:                 {op: wire.Transact},
	kmsg.OffsetCommit:           {op: wire.Settle, partitioned: true},
	kmsg.TxnOffsetCommit:        {op: wire.Settle, partitioned: true},
	kmsg.JoinGroup:              {op: wire.Subscribe},
	kmsg.SyncGroup:              {op: wire.Subscribe},
	kmsg.Heartbeat:              {op: wire.Heartbeat},
	kmsg.ConsumerGroupHeartbeat: {op: wire.Heartbeat},
	kmsg.LeaveGroup:             {op: wire.Close},
	kmsg.SASLHandshake:          {op: wire.Auth, alwaysForwarded: true},
	kmsg.SASLAuthenticate:       {op: wire.Auth, alwaysForwarded: true},
	kmsg.ApiVersions:            {alwaysForwarded: true},
	kmsg.ShareFetch:             {namesBrokers: true},
	kmsg.ShareAcknowledge:       {namesBrokers: true},
}

// kafkaSpelling turns kmsg's names into those of the protocol guide.
var kafkaSpelling = strings.NewReplacer("SASL", "Sasl", "SCRAM", "Scram", "ACL", "Acl", "ISR", "Isr", "ID", "Id")

// knownAPIs lists, by key, every version that kmsg knows.
var knownAPIs = sync.OnceValue(func() (all [kmsg.MaxKey + 1][]api) {
	for key := range kmsg.Key(len(all)) {
		req := key.Request()
		for version := int16(0); req != nil && version <= req.MaxVersion(); version++ {
			req.SetVersion(version)
			all[key] = append(all[key], api{
				traits: traitsOf[key], key: key, version: version, name: kafkaSpelling.Replace(key.Name()),
				known: true, flexible: req.IsFlexible(), throttles: hasThrottle(req.ResponseKind()), editable: hasEditableField(key),
			})
		}
	}
	return all
})

func hasThrottle(resp kmsg.Response) bool {
	without := resp.AppendTo(nil)
	if r, ok := resp.(kmsg.SetThrottleResponse); ok {
		r.SetThrottle(1)
	}
	return !bytes.Equal(without, resp.AppendTo(nil))
}

func versionsOf(key int16) []api {
	if key < 0 || key > kmsg.MaxKey {
		return nil
	}
	return knownAPIs()[key]
}

func findAPI(key, version int16) *api {
	versions := versionsOf(key)
	if version >= 0 && int(version) < len(versions) {
		return &versions[version]
	}
	unknown := &api{key: kmsg.Key(key), version: version, name: fmt.Sprintf("ApiKey%d", key)}
	if len(versions) > 0 {
		unknown.name = versions[0].name
	}
	return unknown
}

func (a *api) newRequest() kmsg.Request {
	req := a.key.Request()
	req.SetVersion(a.version)
	return req
}

func (a *api) newResponse() kmsg.Response {
	resp := a.key.Response()
	resp.SetVersion(a.version)
	return resp
}

// taggedResponse reports whether the response's header has tags. ApiVersions' never
// has, since the client must read it before it knows what the broker speaks.
func (a *api) taggedResponse() bool { return a.flexible && a.key != kmsg.ApiVersions }

// capVersions keeps a client from choosing a version that the relay can't read.
func capVersions(resp *kmsg.ApiVersionsResponse) (changed bool) {
	for i := range resp.ApiKeys {
		offered := &resp.ApiKeys[i]
		if most := int16(len(versionsOf(offered.ApiKey)) - 1); most >= offered.MinVersion && most < offered.MaxVersion {
			offered.MaxVersion, changed = most, true
		}
	}
	return changed
}
