package kafka

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	scenario "github.com/skewproxy/skewproxy/internal/scenario/settings"
	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// editable is a field of a response that the fault edit can change.
type editable struct {
	// in gives the first version of each API whose response has the field.
	in map[kmsg.Key]int16
	// parse reads a value, and returns the change that sets it.
	parse func(value string) (change, error)
}

// change edits a response. A field of a partition changes only in those that are chosen.
type change func(resp kmsg.Response, chosen map[shape.Partition]bool)

// editables are keyed by the names in Kafka's protocol guide.
var editables = map[string]editable{
	"leader_id":     {map[kmsg.Key]int16{kmsg.Metadata: 0}, parseLeader},
	"leader_epoch":  {map[kmsg.Key]int16{kmsg.Metadata: 7}, parseLeaderEpoch},
	"brokers":       {map[kmsg.Key]int16{kmsg.Metadata: 0}, parseBrokers},
	"controller_id": {map[kmsg.Key]int16{kmsg.Metadata: 1}, topLevel[int32]("ControllerID", -1)},
	"cluster_id":    {map[kmsg.Key]int16{kmsg.Metadata: 2}, parseClusterID},
	"error_code": {map[kmsg.Key]int16{
		kmsg.Metadata: 13, kmsg.Fetch: 7, kmsg.OffsetFetch: 2, kmsg.LeaveGroup: 0, kmsg.DescribeCluster: 0,
	}, parseTopLevelError},
	"heartbeat_interval_ms": {map[kmsg.Key]int16{kmsg.ConsumerGroupHeartbeat: 0}, topLevel[int32]("HeartbeatIntervalMillis", 0)},
	sessionLifetime:         {map[kmsg.Key]int16{kmsg.SASLAuthenticate: 1}, topLevel[int64]("SessionLifetimeMillis", 0)},
}

const sessionLifetime = "session_lifetime_ms"

func hasEditableField(key kmsg.Key) bool {
	for _, field := range editables {
		if _, has := field.in[key]; has {
			return true
		}
	}
	return false
}

// checkEdit accepts an edit whose field is in every response that its fault can fire on.
func checkEdit(natives []string, edit wire.Edit) error {
	field, known := editables[edit.Field]
	if !known {
		return fmt.Errorf("%q is not a field of a Kafka reply that can be edited; %s", edit.Field, scenario.Suggest(edit.Field, slices.Sorted(maps.Keys(editables))))
	}
	if edit.Remove {
		return errors.New("a Kafka reply always has all of its fields; give a value instead of remove")
	}
	var replies []string
	for _, key := range slices.Sorted(maps.Keys(field.in)) {
		replies = append(replies, findAPI(key.Int16(), 0).name)
	}
	lacksField := func(native string) bool {
		return !slices.ContainsFunc(replies, func(name string) bool { return strings.EqualFold(name, native) })
	}
	if len(natives) == 0 || slices.ContainsFunc(natives, lacksField) {
		return fmt.Errorf("%s is a field of some replies only; write match.native: %s", edit.Field, strings.Join(replies, " or "))
	}
	if _, err := field.parse(edit.Value); err != nil {
		return fmt.Errorf("%s: %w", edit.Field, err)
	}
	return nil
}

// edit changes a field of a response, and observes what the client is shown.
func (c *connection) edit(action *wire.Action, x *exchange, resp *response) {
	field := editables[action.Edit.Field]
	if since, has := field.in[x.api.key]; !has || x.api.version < since {
		c.reportBlind("an edit was not made, because %s v%d has no field %s", x.api.name, x.api.version, action.Edit.Field)
		return
	}
	apply, err := field.parse(action.Edit.Value)
	if err != nil {
		c.reportBlind("an edit of %s was not made: %v", action.Edit.Field, err)
		return
	}
	apply(resp.body, setOf(x.covered(action)))
	resp.changed = true
	if shown := c.observeForged(x, resp); action.Edit.Field == sessionLifetime {
		c.sessionEnds.Store(int64(shown.Expires))
	}
}

func parseNumber(value string, least int64) (int32, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
	if err != nil || n < least {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", value, least, math.MaxInt32)
	}
	return int32(n), nil
}

// topLevel returns the parser of a number at the top of a response, by its name in kmsg.
func topLevel[T int32 | int64](name string, least int64) func(string) (change, error) {
	return func(value string) (change, error) {
		n, err := parseNumber(value, least)
		return func(resp kmsg.Response, _ map[shape.Partition]bool) { shape.Set(shape.Root(resp), name, T(n)) }, err
	}
}

func inPartitions(set func(*kmsg.MetadataResponseTopicPartition)) change {
	return func(resp kmsg.Response, chosen map[shape.Partition]bool) {
		eachPartition(resp.(*kmsg.MetadataResponse), chosen, set)
	}
}

func parseLeader(value string) (change, error) {
	node, err := parseNumber(value, noLeader)
	if value == "null" || node == noLeader {
		return inPartitions(removeLeader), nil
	}
	return inPartitions(func(p *kmsg.MetadataResponseTopicPartition) { p.Leader = node }), err
}

func parseLeaderEpoch(value string) (change, error) {
	epoch, err := parseNumber(value, -1)
	return inPartitions(func(p *kmsg.MetadataResponseTopicPartition) { p.LeaderEpoch = epoch }), err
}

func parseClusterID(value string) (change, error) {
	id := &value
	if value == "null" {
		id = nil
	}
	return func(resp kmsg.Response, _ map[shape.Partition]bool) { resp.(*kmsg.MetadataResponse).ClusterID = id }, nil
}

// parseBrokers reads the ids of the nodes to list, such as "0, 2".
func parseBrokers(value string) (change, error) {
	var nodes []int32
	if value != "null" && value != "none" {
		for _, text := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("[], ", r) }) {
			node, err := parseNumber(text, 0)
			if err != nil {
				return nil, fmt.Errorf(`%q is not a list of node ids; write one like "0, 2", or none`, value)
			}
			nodes = append(nodes, node)
		}
	}
	return func(resp kmsg.Response, _ map[shape.Partition]bool) {
		listBrokers(resp.(*kmsg.MetadataResponse), nodes)
	}, nil
}

// listBrokers makes a response list these nodes alone. One that the cluster does
// not have is listed as a broker that has gone. A partition whose leader is left
// out has none, as a broker would say.
func listBrokers(resp *kmsg.MetadataResponse, nodes []int32) {
	resp.Brokers = slices.DeleteFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return !slices.Contains(nodes, b.NodeID) })
	for _, node := range nodes {
		if !slices.ContainsFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == node }) {
			resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: node, Host: strconv.Itoa(int(node)) + unreachableDomain, Port: 1})
		}
	}
	if !slices.Contains(nodes, resp.ControllerID) {
		resp.ControllerID = noLeader
	}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			if !slices.Contains(nodes, t.Partitions[i].Leader) {
				removeLeader(&t.Partitions[i])
			}
		}
	}
}

// parseTopLevelError makes a response fail as a whole, with nothing listed under the error.
func parseTopLevelError(value string) (change, error) {
	code, err := parseCode(value)
	return func(resp kmsg.Response, _ map[shape.Partition]bool) {
		switch r := resp.(type) {
		case *kmsg.MetadataResponse:
			r.ErrorCode = code
			if code == kerr.RebootstrapRequired.Code {
				r.Topics = nil
			}
		case *kmsg.FetchResponse:
			r.ErrorCode, r.SessionID, r.Topics = code, 0, nil
		case *kmsg.OffsetFetchResponse:
			refuseGroups(r, code)
		case *kmsg.LeaveGroupResponse:
			r.ErrorCode, r.Members = code, nil
		case *kmsg.DescribeClusterResponse:
			r.ErrorCode, r.Brokers = code, nil
		}
	}, err
}
