package assertions

import "github.com/skewproxy/skewproxy/wire"

type callKey struct {
	client int
	digest string
}

// publishCall is what a driver reported of one message.
type publishCall struct {
	id         string
	start, end uint64
	open       int
	failed     bool // its caller was told of a failure or of an unknown outcome, or was killed
	warned     bool // since its latest call began, outside of that call
	succeeded  bool
}

// callFor returns what a driver reported of m, or nil.
func (o *outbox) callFor(m *outMessage) *publishCall { return o.calls[callKey{m.client, m.digest}] }

// report takes in a driver's word on a publish.
func (o *outbox) report(e *wire.Event) {
	for i := range e.Items {
		key := callKey{e.Client, e.Items[i].Digest}
		c := o.calls[key]
		if c == nil {
			if key.digest == "" || e.Side != wire.Request || !o.room(len(o.calls), "calls") {
				continue
			}
			c = &publishCall{id: e.Items[i].Message, start: e.Seq}
			o.calls[key] = c
		}
		if e.Side == wire.Request {
			c.open, c.warned = c.open+1, false
			continue
		}
		if e.Ref != 0 {
			c.open--
		} else {
			c.warned = e.Code != ""
		}
		c.end, c.failed, c.succeeded = e.Seq, c.failed || e.Code != "", e.Code == "" && !c.warned
	}
}

// endCalls is for a client that a fault has ended. Its open calls promised nothing.
func (o *outbox) endCalls(client int) {
	for key, c := range o.calls {
		if key.client == client && c.open > 0 {
			c.open, c.failed = 0, true
		}
	}
}

// endsClient reports whether e says that a client's process was ended, and is to be started again.
func endsClient(e *wire.Event) bool {
	return e.Kind == wire.Exited && e.Supervised || e.Kind == wire.Signalled && e.Action.Signal == wire.SignalKill
}
