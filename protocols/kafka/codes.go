package kafka

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/skewproxy/skewproxy/wire"
)

// notLeader is Kafka's present name for error 6. kerr has the older one.
const notLeader = "NOT_LEADER_OR_FOLLOWER"

// codesByName is keyed by plainName.
var codesByName = sync.OnceValue(func() map[string]int16 {
	const pastTheLast = 1000
	codes := map[string]int16{plainName(notLeader): kerr.NotLeaderForPartition.Code}
	for code := int16(-1); code < pastTheLast; code++ {
		if err := kerr.TypedErrorForCode(code); err != nil {
			codes[plainName(err.Message)] = err.Code
		}
	}
	return codes
})

// plainName makes IllegalGeneration and illegal-generation mean ILLEGAL_GENERATION.
func plainName(name string) string {
	return strings.ToUpper(strings.NewReplacer("_", "", "-", "", " ", "").Replace(name))
}

func parseCode(text string) (int16, error) {
	if code, ok := codesByName()[plainName(text)]; ok {
		return code, nil
	}
	switch code, err := strconv.ParseInt(strings.TrimSpace(text), 10, 16); {
	case err != nil:
		return 0, fmt.Errorf("%q is not a Kafka error; write a name such as %s, or its number", text, notLeader)
	case code == 0:
		return 0, errors.New("0 is no error; to make a request seem to succeed, use the fault fake-ok")
	default:
		return int16(code), nil
	}
}

func checkCode(text string) error {
	_, err := parseCode(text)
	return err
}

// fairCodes lists what a healthy cluster answers now and then, the most usual first.
func fairCodes(op wire.Op, native string) []string {
	const unavailable, moved, loading = "COORDINATOR_NOT_AVAILABLE", "NOT_COORDINATOR", "COORDINATOR_LOAD_IN_PROGRESS"
	switch native {
	case "ListOffsets", "OffsetForLeaderEpoch":
		return []string{notLeader}
	case "Metadata":
		return []string{"LEADER_NOT_AVAILABLE"}
	case "FindCoordinator":
		return []string{unavailable}
	case "OffsetFetch":
		return []string{loading, moved}
	case "JoinGroup", "InitProducerId", "TxnOffsetCommit", "ConsumerGroupHeartbeat":
		return []string{unavailable, moved, loading}
	}
	switch op {
	case wire.Publish:
		return []string{notLeader, "NOT_ENOUGH_REPLICAS", "REQUEST_TIMED_OUT"}
	case wire.Poll:
		return []string{notLeader, "UNKNOWN_TOPIC_OR_PARTITION"}
	case wire.Subscribe, wire.Heartbeat, wire.Settle:
		return []string{unavailable, "REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID", moved}
	case wire.Close:
		return []string{unavailable, moved}
	default:
		return nil
	}
}

// codeFor returns the code that an action puts in the answer to x.
func codeFor(a *wire.Action, x *exchange) int16 {
	if a.Verb == wire.Fake {
		return 0
	}
	for _, text := range append([]string{a.Code}, fairCodes(x.op, x.api.name)...) {
		if code, err := parseCode(text); err == nil {
			return code
		}
	}
	return kerr.RequestTimedOut.Code
}

// refusalOf says what an error code means, and what it is called.
func refusalOf(code int16) (wire.Refusal, string) {
	if code == 0 {
		return wire.Accepted, ""
	}
	switch err := kerr.TypedErrorForCode(code); {
	case err.Code != code:
		return wire.Failed, strconv.Itoa(int(code))
	case err == kerr.NotLeaderForPartition:
		return wire.Moved, notLeader
	case movedErrors[err]:
		return wire.Moved, err.Message
	case err.Retriable:
		return wire.Busy, err.Message
	default:
		return wire.Failed, err.Message
	}
}

var movedErrors = map[*kerr.Error]bool{
	kerr.FencedLeaderEpoch: true, kerr.NotCoordinator: true, kerr.NotController: true,
	kerr.RebalanceInProgress: true, kerr.IllegalGeneration: true, kerr.UnknownMemberID: true,
	kerr.MemberIDRequired: true, kerr.FencedMemberEpoch: true, kerr.StaleMemberEpoch: true,
}
