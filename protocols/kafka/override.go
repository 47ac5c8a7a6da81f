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
	partitions []shape.Partition // those it is for; in Metadata, whole topics
	forged     kmsg.Response     // the whole response, when the broker was not asked
}

// sessionErrors are about a Fetch as a whole, and not about its partitions.
var sessionErrors = []int16{kerr.FetchSessionIDNotFound.Code, kerr.InvalidFetchSessionEpoch.Code, kerr.FetchSessionTopicIDError.Code}

func newOverride(a *wire.Action, x *exchange) *override {
	o := &override{code: codeFor(a, x), partitions: x.covered(a)}
	o.whole = len(o.partitions) == len(x.parts) || !x.api.partitioned && x.api.key != kmsg.Metadata
	return o
}

// apply returns resp with the override in it. about is the message that says what
// a response must list: the request, or resp itself.
func (o *override) apply(a *api, resp kmsg.Response, about any) kmsg.Response {
	switch r := resp.(type) {
	case *kmsg.MetadataResponse:
		o.refuseTopics(r)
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
	return mirror(a, about, o.code)
}

// refuseTopics leaves the brokers in a Metadata response, as a broker does.
func (o *override) refuseTopics(resp *kmsg.MetadataResponse) {
	if o.code == kerr.RebootstrapRequired.Code && resp.Version >= 13 {
		resp.ErrorCode = o.code
		return
	}
	for i := range resp.Topics {
		t := &resp.Topics[i]
		if o.whole || t.Topic != nil && slices.Contains(o.partitions, shape.Partition{Topic: *t.Topic}) {
			t.ErrorCode, t.Partitions = o.code, nil
		}
	}
}

func mirror(a *api, about any, code int16) kmsg.Response {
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
		return !bytes.Equal(mirror(x.api, req, 0).AppendTo(nil), mirror(x.api, req, 1).AppendTo(nil))
	}
}
