package kafka

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

// override is an error, or a success, that a fault puts in a response.
type override struct {
	code       int16
	whole      bool
	listsAll   bool              // as in its exchange
	partitions []shape.Partition // those it is for; in Metadata, also whole topics
	forged     kmsg.Response     // the whole response, when the broker was not asked

	chosen map[shape.Partition]bool // partitions as a set, made when first needed
}

// sessionErrors are about a Fetch as a whole, and not about its partitions.
var sessionErrors = []int16{kerr.FetchSessionIDNotFound.Code, kerr.InvalidFetchSessionEpoch.Code, kerr.FetchSessionTopicIDError.Code}

// offsetErrors are about the partitions of an OffsetFetch. Any other is about its group.
var offsetErrors = []int16{kerr.UnknownTopicOrPartition.Code, kerr.UnknownTopicID.Code, kerr.TopicAuthorizationFailed.Code, kerr.UnstableOffsetCommit.Code}

// afterAppendErrors come with the offset that the leader gave the batch.
var afterAppendErrors = []int16{kerr.RequestTimedOut.Code, kerr.NotEnoughReplicasAfterAppend.Code}

func newOverride(a *wire.Action, x *exchange) *override {
	o := &override{code: codeFor(a, x), partitions: x.covered(a), listsAll: x.listsAll}
	o.whole = len(o.partitions) == len(x.parts) || !x.api.partitioned && x.api.key != kmsg.Metadata && (x.api.key != kmsg.OffsetFetch || !slices.Contains(offsetErrors, o.code))
	return o
}

// answersAll reports whether the override replaces the whole response. o may be nil.
func (o *override) answersAll() bool { return o != nil && o.whole }

// answers reports whether the override replaces what the broker says of p. o may be nil.
func (o *override) answers(p shape.Partition) bool {
	if o == nil {
		return false
	}
	if o.chosen == nil {
		o.chosen = setOf(o.partitions)
	}
	return o.whole || o.chosen[p]
}

// apply returns resp with the override in it. about is the message that says what
// a response must list: the request, or resp itself.
func (o *override) apply(a *api, resp kmsg.Response, about any) kmsg.Response {
	switch r := resp.(type) {
	case *kmsg.MetadataResponse:
		o.refuseTopics(r)
		return r
	case *kmsg.ProduceResponse:
		if about == any(r) && slices.Contains(afterAppendErrors, o.code) {
			o.refuseAppended(r)
			return r
		}
	case *kmsg.OffsetFetchResponse:
		o.refuseOffsets(r)
		return r
	case *kmsg.LeaveGroupResponse:
		if o.code != 0 && o.code != kerr.UnknownMemberID.Code && o.code != kerr.FencedInstanceID.Code || a.version < 3 {
			return &kmsg.LeaveGroupResponse{Version: a.version, ErrorCode: o.code}
		}
		r = responseWithCode(a, about, o.code).(*kmsg.LeaveGroupResponse)
		r.ErrorCode = 0 // these two errors are given for each member
		return r
	case *kmsg.FetchResponse:
		if a.version >= 7 && slices.Contains(sessionErrors, o.code) {
			return &kmsg.FetchResponse{Version: a.version, ErrorCode: o.code}
		}
	}
	if a.partitioned {
		shape.Answer(resp, o.partitions, o.code)
		return resp
	}
	return responseWithCode(a, about, o.code)
}

// refuseAppended changes nothing but the code of batches that the broker has appended.
func (o *override) refuseAppended(resp *kmsg.ProduceResponse) {
	chosen := setOf(o.partitions)
	for p, n := range shape.Partitions(resp) {
		if chosen[p] {
			shape.Set(n, "ErrorCode", o.code)
			delete(chosen, p)
		}
	}
	shape.Answer(resp, slices.DeleteFunc(slices.Clone(o.partitions), func(p shape.Partition) bool { return !chosen[p] }), o.code) // those withheld from the broker
}

// refuseOffsets puts the error on a group, or on partitions. Before v2 only partitions have one.
func (o *override) refuseOffsets(resp *kmsg.OffsetFetchResponse) {
	if resp.Version >= 2 && !slices.Contains(offsetErrors, o.code) {
		refuseGroups(resp, o.code)
		return
	}
	chosen := setOf(o.partitions)
	for p, n := range shape.Partitions(resp) {
		if o.whole || chosen[p] {
			shape.Set(n, "ErrorCode", o.code)
			shape.Set(n, "Offset", int64(-1))
			shape.Set(n, "LeaderEpoch", int32(-1))
			shape.Set(n, "Metadata", new(string))
		}
	}
}

func refuseGroups(resp *kmsg.OffsetFetchResponse, code int16) {
	resp.ErrorCode, resp.Topics = code, nil
	for i := range resp.Groups {
		resp.Groups[i].ErrorCode, resp.Groups[i].Topics = code, nil
	}
}

func responseWithCode(a *api, about any, code int16) kmsg.Response {
	resp := a.newResponse()
	shape.Mirror(resp, about, code)
	if a.key == kmsg.ApiVersions && code == kerr.UnsupportedVersion.Code {
		resp.SetVersion(0)
	}
	return resp
}

// canCarryError reports whether the response to a request has a place for an error.
func canCarryError(x *exchange, req kmsg.Request) bool {
	switch {
	case x.api.partitioned || x.api.key == kmsg.Metadata:
		return len(x.parts) > 0
	case x.op != wire.Other && x.op != wire.List:
		return true
	default:
		return !bytes.Equal(responseWithCode(x.api, req, 0).AppendTo(nil), responseWithCode(x.api, req, 1).AppendTo(nil))
	}
}
