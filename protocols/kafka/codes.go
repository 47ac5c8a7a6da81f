package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/wire"
)

// notLeader is Kafka's present name for error 6. kerr has the older one.
const notLeader = "NOT_LEADER_OR_FOLLOWER"

// codesByName maps names, as normalizeName returns them, to error codes.
var codesByName = sync.OnceValue(func() map[string]int16 {
	const pastTheLast = 1000
	codes := map[string]int16{normalizeName(notLeader): kerr.NotLeaderForPartition.Code}
	for code := int16(-1); code < pastTheLast; code++ {
		if err := kerr.TypedErrorForCode(code); err != nil {
			codes[normalizeName(err.Message)] = err.Code
		}
	}
	return codes
})

// normalizeName makes IllegalGeneration and illegal-generation mean ILLEGAL_GENERATION.
func normalizeName(name string) string {
	return strings.ToUpper(strings.NewReplacer("_", "", "-", "", " ", "").Replace(name))
}

func parseCode(text string) (int16, error) {
	if code, ok := codesByName()[normalizeName(text)]; ok {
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

// transientCodes lists what a healthy cluster answers now and then, the most usual first.
func transientCodes(op wire.Op, native string) []string {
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
	case "JoinGroup":
		return []string{unavailable, moved, loading}
	case "ConsumerGroupHeartbeat":
		return []string{unavailable, moved, loading, "FENCED_MEMBER_EPOCH", "UNKNOWN_MEMBER_ID"}
	case "TxnOffsetCommit":
		return []string{unavailable, moved, loading, "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID"}
	case "InitProducerId":
		if op != wire.Transact {
			return []string{unavailable, loading}
		}
	case "AddPartitionsToTxn", "AddOffsetsToTxn":
		op = wire.Transact
	}
	switch op {
	case wire.Publish:
		return []string{notLeader, "NOT_ENOUGH_REPLICAS", "REQUEST_TIMED_OUT"}
	case wire.Poll:
		return []string{notLeader, "UNKNOWN_TOPIC_OR_PARTITION"}
	case wire.Subscribe, wire.Heartbeat, wire.Settle:
		return []string{unavailable, "REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID", moved}
	case wire.Transact:
		return []string{unavailable, moved, loading, "CONCURRENT_TRANSACTIONS"}
	case wire.Close:
		return []string{unavailable, moved}
	default:
		return nil
	}
}

// codeFor returns the code that an action puts in the response to x. A number is sent as it
// is. A name is replaced by its equivalent in x's API and version.
func codeFor(a *wire.Action, x *exchange) int16 {
	if a.Verb == wire.Fake {
		return 0
	}
	for _, text := range append([]string{a.Code}, transientCodes(x.op, x.api.name)...) {
		if code, named := codesByName()[normalizeName(text)]; named {
			return codeForVersion(code, x)
		}
		if code, err := parseCode(text); err == nil {
			return code
		}
	}
	return kerr.RequestTimedOut.Code
}

// codeForVersion replaces a code that brokers never send in x's API and version with the
// equivalent that they do send.
func codeForVersion(code int16, x *exchange) int16 {
	key, version := x.api.key, x.api.version
	switch err := kerr.TypedErrorForCode(code); err {
	case kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.FencedMemberEpoch, kerr.StaleMemberEpoch:
		return staleMemberError(err, x).Code
	case kerr.ProducerFenced:
		if key == kmsg.Produce || key == kmsg.TxnOffsetCommit || key == kmsg.InitProducerID && version < 4 || x.txn != "" && version < 2 {
			return kerr.InvalidProducerEpoch.Code
		}
	case kerr.KafkaStorageError:
		if key == kmsg.Produce && version < 4 || key == kmsg.Fetch && version < 6 {
			return kerr.NotLeaderForPartition.Code
		}
	}
	return code
}

// staleMemberError returns the error that tells a member, in x's API, that its generation or
// epoch is out of date.
func staleMemberError(asked *kerr.Error, x *exchange) *kerr.Error {
	switch {
	case x.api.key == kmsg.ConsumerGroupHeartbeat:
		return kerr.FencedMemberEpoch
	case x.groupKind == kip848Group && (x.api.key == kmsg.OffsetCommit || x.api.key == kmsg.TxnOffsetCommit && x.api.version >= 6):
		return kerr.StaleMemberEpoch
	case x.api.key == kmsg.TxnOffsetCommit, x.member != "" && (asked == kerr.FencedMemberEpoch || asked == kerr.StaleMemberEpoch):
		return kerr.IllegalGeneration
	default:
		return asked
	}
}

// uncertainErrors lists, for each operation, the errors after which the broker may have done the work.
var uncertainErrors = map[wire.Op][]*kerr.Error{
	wire.Publish: {
		kerr.RequestTimedOut, kerr.NotEnoughReplicasAfterAppend, kerr.NetworkException,
		kerr.DuplicateSequenceNumber, kerr.KafkaStorageError, kerr.UnknownServerError,
	},
	wire.Settle: {kerr.RequestTimedOut, kerr.CoordinatorNotAvailable, kerr.UnknownServerError},
	wire.Transact: {
		kerr.RequestTimedOut, kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable,
		kerr.NotCoordinator, kerr.ConcurrentTransactions, kerr.UnknownServerError,
	},
}

// mayHaveWorked reports whether an error from the broker leaves the outcome of x open. One that
// the proxy made up never does, since the proxy knows what the broker got.
func (x *exchange) mayHaveWorked(code int16) bool {
	return code != 0 && slices.ContainsFunc(uncertainErrors[x.op], func(err *kerr.Error) bool { return err.Code == code })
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
	case refusals[err] != wire.Accepted:
		return refusals[err], err.Message
	case err.Retriable:
		return wire.Busy, err.Message
	default:
		return wire.Failed, err.Message
	}
}

// refusals holds the errors that mean more than "try again" or "no".
var refusals = map[*kerr.Error]wire.Refusal{
	kerr.FencedLeaderEpoch: wire.Moved, kerr.NotCoordinator: wire.Moved, kerr.NotController: wire.Moved,
	kerr.RebalanceInProgress: wire.Moved, kerr.IllegalGeneration: wire.Moved, kerr.UnknownMemberID: wire.Moved,
	kerr.MemberIDRequired: wire.Moved, kerr.FencedMemberEpoch: wire.Moved, kerr.StaleMemberEpoch: wire.Moved,

	kerr.ProducerFenced: wire.Conflict, kerr.InvalidProducerEpoch: wire.Conflict, kerr.FencedInstanceID: wire.Conflict,
	kerr.ConcurrentTransactions: wire.Busy,

	kerr.TopicAuthorizationFailed: wire.Unauthorized, kerr.GroupAuthorizationFailed: wire.Unauthorized,
	kerr.ClusterAuthorizationFailed: wire.Unauthorized, kerr.TransactionalIDAuthorizationFailed: wire.Unauthorized,
	kerr.SaslAuthenticationFailed: wire.Unauthorized,
}
