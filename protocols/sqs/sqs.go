// Package sqs relays Amazon SQS, in its JSON and its query form.
//
// Each request becomes one event, or one for each entry of a batch. A send is a Publish, a
// receive is a Poll with a Deliver for each message, and a delete is a Settle. A change of
// visibility is a Renew, or a Settle if it gives the message back. A delivery's lock is its
// receipt handle, and lasts for the visibility timeout. The relay remembers each receipt's
// message, so that later events can name it.
//
// Package httprelay carries out the faults. This package forges the errors and the successes,
// edits batches, and signs requests again when it has credentials.
package sqs

import (
	"cmp"
	"context"
	"os"
	"strings"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// Protocol is sqs.
var Protocol = protocols.Protocol{
	Name:      "sqs",
	Summary:   "Amazon SQS, JSON and query: visibility timeouts, long polls, batches and FIFO groups.",
	Support:   support(),
	Port:      80,
	TLSPort:   443,
	CheckCode: checkCode,
	Codes: func(wire.Op, string) []string {
		return []string{"InternalError", "ServiceUnavailable", "RequestThrottled"}
	},
	New: func() protocols.Settings { return &settings{} },
}

// defaultAccount is the account in the queue URLs of emulators.
const defaultAccount = "123456789012"

func support() wire.Support {
	s := httprelay.QueueSupport()
	s.Requests[wire.Poll] |= wire.CanHurry
	return s
}

type settings struct {
	Region      string       `yaml:"region" doc:"The upstream's region. Left out, it is read from the upstream's host name, or is us-east-1."`
	Credentials *credentials `yaml:"credentials" doc:"The environment variables that hold the credentials to sign requests with. Left out, the client's own signature is passed on."`

	// queueChanges counts the times that any client has changed or deleted a queue.
	queueChanges atomic.Uint64
}

// maxRemembered is how many receipts or queues a relay keeps. It is above the
// 120,000 messages that SQS lets be in flight.
const maxRemembered = 250_000

func (s *settings) Open(hop protocols.Hop) (protocols.Relay, error) {
	r := &relay{hop: hop, region: cmp.Or(s.Region, regionOf(hop.Upstream().Addr), "us-east-1"), queueChanges: &s.queueChanges}
	// Only a size below 1 is an error.
	r.receipts, _ = lru.New[string, receipt](maxRemembered)
	r.visibility, _ = lru.New[string, visibilityLookup](maxRemembered)
	r.seenQueues, _ = lru.New[string, struct{}](maxRemembered)
	var err error
	r.signer, err = newSigner(hop.Upstream(), s.Credentials, r.region)
	return r, err
}

type relay struct {
	hop        protocols.Hop
	region     string
	signer     *signer // nil when the client's signature is passed on
	receipts   *lru.Cache[string, receipt]
	visibility *lru.Cache[string, visibilityLookup] // by queue
	seenQueues *lru.Cache[string, struct{}]         // the queues that the client has named
	copies     waitingCopies
	// duplicated says that a duplicate has been made, so requests may hold its receipt.
	duplicated atomic.Bool
	// queueChanges is shared with the relays of the other clients.
	queueChanges *atomic.Uint64
}

func (r *relay) Serve(ctx context.Context, conn protocols.Conn) error {
	return httprelay.Serve(ctx, r.hop, conn, &service{relay: r, ctx: ctx, conn: conn})
}

func (r *relay) origin() string {
	if r.hop.TLS() {
		return "https://" + r.hop.Addr()
	}
	return "http://" + r.hop.Addr()
}

// Env keeps an SDK from looking for credentials on the network. It leaves the
// user's own only where they are what the upstream will see.
func (r *relay) Env() map[string]string {
	upstream := r.hop.Upstream()
	account, queue, _ := strings.Cut(strings.Trim(upstream.URL.Path, "/"), "/")
	env := map[string]string{
		"AWS_ENDPOINT_URL_SQS":      r.origin(),
		"SQS_QUEUE_URL":             r.origin() + "/" + cmp.Or(account, defaultAccount) + "/" + cmp.Or(queue, r.hop.Entity()),
		"AWS_EC2_METADATA_DISABLED": "true",
	}
	passedOn := upstream.Local == nil && r.signer == nil
	if !passedOn || os.Getenv("AWS_ACCESS_KEY_ID") == "" {
		env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"], env["AWS_SESSION_TOKEN"] = "skewproxy", "skewproxy", ""
	}
	if !passedOn || os.Getenv("AWS_REGION") == "" {
		env["AWS_REGION"], env["AWS_DEFAULT_REGION"] = r.region, r.region
	}
	return env
}

// service is the relay, on one connection.
type service struct {
	*relay
	ctx  context.Context // ends with the connection
	conn protocols.Conn
}

// Forward implements httprelay.Service.
func (s *service) Forward(req *httprelay.Request) error {
	if local, ok := s.hop.Upstream().Local.(localBroker); ok {
		routeToLocal(req, local)
	}
	if s.duplicated.Load() {
		restoreReceipts(req)
	}
	if s.signer == nil {
		return nil
	}
	return s.signer.sign(req)
}

// Received implements httprelay.Service. Locks are durations, so no clock is needed.
func (*service) Received(*httprelay.Response) {}
