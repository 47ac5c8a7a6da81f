package sqs

import (
	"context"
	"regexp"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
)

// localBroker is a broker that skewproxy has started.
type localBroker interface {
	// TenantHeader is the header that keeps runs apart.
	TenantHeader() (name, value string)
	// Region is where the run's queues are.
	Region() string
	// EnsureQueue makes a queue unless it exists.
	EnsureQueue(ctx context.Context, name string) error
}

var signedRegion = regexp.MustCompile(`/[\w-]+/sqs/aws4_request`)

// routeToLocal directs a request to this run's queues on the local broker, whichever region
// the client signed it for.
func routeToLocal(req *httprelay.Request, local localBroker) {
	req.SetHeader(local.TenantHeader())
	if signature := req.Header.Get("Authorization"); signature != "" {
		req.SetHeader("Authorization", signedRegion.ReplaceAllLiteralString(signature, "/"+local.Region()+"/sqs/aws4_request"))
	}
}

// ensureQueue makes a queue on the local broker when a client first names it. A
// service expects its queues to exist, unless it creates or deletes them itself.
func (q request) ensureQueue() {
	local, ok := q.hop.Upstream().Local.(localBroker)
	if !ok || q.queue == "" || q.seenQueues.Contains(q.queue) {
		return
	}
	if action := q.action(); action != "CreateQueue" && action != "DeleteQueue" {
		if err := local.EnsureQueue(q.ctx, q.queue); err != nil {
			q.hop.Log().Warn().Str("queue", q.queue).Err(err).Msg("the local broker could not make a queue that the client names")
		}
	}
	q.seenQueues.Add(q.queue, struct{}{})
}
