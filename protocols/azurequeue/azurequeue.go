// Package azurequeue relays Azure Storage queues.
//
// Each request is decoded from its method and URL. PutMessage is a Publish, GetMessages is a
// Poll with a Deliver for each message, and DeleteMessage is a Settle. UpdateMessage is a
// Renew, or a Settle if it gives the message back. A message's lock is its visibility timeout,
// and is named by its pop receipt. The relay remembers only when each lock ends, to tell the
// two kinds of update apart.
//
// Package httprelay carries out the faults. This package forges the successes and shifts the
// times, and azurestorage forges the errors.
package azurequeue

import (
	"context"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/azurestorage"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// Protocol is azure-queue.
var Protocol = protocols.Protocol{
	Name:      "azure-queue",
	Summary:   "Azure Storage queues: visibility timeouts, pop receipts and dequeue counts.",
	Support:   httprelay.QueueSupport(),
	Port:      80,
	TLSPort:   443,
	CheckCode: queueErrors.Check,
	Codes:     azurestorage.Transient,
	New:       func() protocols.Settings { return &settings{} },
}

// queueErrors has both answers to a stale receipt: Azurite's mismatch, and the service's not-found.
var queueErrors = azurestorage.Errors{
	"MessageNotFound":    {Status: http.StatusNotFound, Refusal: wire.LockLost},
	"PopReceiptMismatch": {Status: http.StatusBadRequest, Refusal: wire.LockLost},
	"MessageTooLarge":    {Status: http.StatusBadRequest, Refusal: wire.Failed},
	"QueueNotFound":      {Status: http.StatusNotFound, Refusal: wire.Failed},
	"QueueAlreadyExists": {Status: http.StatusConflict, Refusal: wire.Conflict},
	"QueueBeingDeleted":  {Status: http.StatusConflict, Refusal: wire.Failed},
	"QueueDisabled":      {Status: http.StatusConflict, Refusal: wire.Failed},
}

// maxLocks is how many of a client's locks are remembered. An update of an older
// one counts as a renewal.
const maxLocks = 100_000

type settings struct{}

func (*settings) Open(hop protocols.Hop) (protocols.Relay, error) {
	expiries, err := lru.New[string, time.Duration](maxLocks)
	return &relay{azurestorage.New(hop, azurestorage.Queue, queueErrors), expiries}, err
}

// DefaultEnv gives the endpoints of the services that have no proxy.
func (*settings) DefaultEnv(upstream protocols.Upstream, proxied []string) map[string]string {
	return azurestorage.OtherEndpoints(azurestorage.Queue, upstream, proxied)
}

type relay struct {
	azurestorage.Service
	expiries *lru.Cache[string, time.Duration] // when each lock ends, in run time
}

func (r *relay) Serve(ctx context.Context, conn protocols.Conn) error {
	return httprelay.Serve(ctx, r.Hop, conn, r)
}

// operations gives the service's name for each request, by its shape.
var operations = map[string]string{
	"GET /?list":                 "ListQueues",
	"GET /?properties":           "GetServiceProperties",
	"PUT /?properties":           "SetServiceProperties",
	"GET /?stats":                "GetServiceStats",
	"PUT /queue?":                "CreateQueue",
	"DELETE /queue?":             "DeleteQueue",
	"GET /queue?metadata":        "GetQueueMetadata",
	"HEAD /queue?metadata":       "GetQueueMetadata",
	"PUT /queue?metadata":        "SetQueueMetadata",
	"GET /queue?acl":             "GetQueueACL",
	"HEAD /queue?acl":            "GetQueueACL",
	"PUT /queue?acl":             "SetQueueACL",
	"POST /queue/messages?":      "PutMessage",
	"GET /queue/messages?":       "GetMessages",
	"DELETE /queue/messages?":    "ClearMessages",
	"PUT /queue/messages/id?":    "UpdateMessage",
	"DELETE /queue/messages/id?": "DeleteMessage",
}

// Decode implements httprelay.Service.
func (r *relay) Decode(req *httprelay.Request) httprelay.Call {
	queue, below := r.Resource(req)
	folder, id, _ := strings.Cut(strings.TrimSuffix(below, "/"), "/")
	q := request{relay: r, Request: req, query: lowerKeys(req.URL.Query()), id: id}
	shape := "/"
	if queue != "" {
		shape += "queue"
	}
	if folder != "" {
		shape += "/" + strings.ToLower(folder)
	}
	if id != "" {
		shape += "/id"
	}
	native, known := operations[req.Method+" "+shape+"?"+q.query["comp"]]
	if !known {
		native = httprelay.Name(req.Method)
	}
	call := q.decode(native)
	call.Event.Entity = queue
	if call.Shift == nil {
		call.Shift = azurestorage.ShiftHeaders
	}
	return call
}

// lowerKeys gives the first value of each parameter, whose name may come in any case.
func lowerKeys(query map[string][]string) map[string]string {
	lower := make(map[string]string, len(query))
	for key, values := range query {
		lower[strings.ToLower(key)] = values[0]
	}
	return lower
}
