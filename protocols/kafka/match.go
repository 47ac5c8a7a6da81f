package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// checkMatch refuses a match that asks for a topic or a partition where none of
// its APIs has one. side is 0 when either side will do.
func checkMatch(natives []string, side wire.Side, entity, partition string) error {
	if _, err := strconv.ParseUint(partition, 10, 31); err != nil && partition != "" && !strings.ContainsAny(partition, "*?") {
		return fmt.Errorf("partition: %q is not a Kafka partition; write its number", partition)
	}
	var first error
	for _, native := range natives {
		err := checkAPIMatch(native, side, entity, partition)
		if err == nil {
			return nil
		}
		if first == nil {
			first = err
		}
	}
	return first
}

func checkAPIMatch(native string, side wire.Side, entity, partition string) error {
	all := knownAPIs()
	key := slices.IndexFunc(all[:], func(versions []api) bool { return len(versions) > 0 && strings.EqualFold(versions[0].name, native) })
	if key < 0 || entity == "" && partition == "" {
		return nil
	}
	switch kmsg.Key(key) {
	case kmsg.Metadata:
		if partition != "" && side == wire.Request {
			return errors.New("partition: a Metadata request names only topics; give the fault side: reply")
		}
	case kmsg.SyncGroup:
		if side == wire.Request {
			return errors.New("a SyncGroup request names no topic or partition; give the fault side: reply")
		}
	case kmsg.JoinGroup:
		if partition != "" && side == wire.Reply {
			return errors.New("partition: a JoinGroup reply names none; SyncGroup's has the assignment")
		}
	default:
		if !shape.HasPartitions(kmsg.Key(key).Request()) {
			return fmt.Errorf("%s names no topic or partition, so this could never match; leave entity and partition out", all[key][0].name)
		}
	}
	return nil
}
