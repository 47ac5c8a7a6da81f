package faults

import (
	"github.com/skewproxy/skewproxy/wire"
)

func init() {
	Register(Type{"drop-delete", "A delete, an ack or a commit seems to succeed and never reaches the broker.", func() Fault { return &dropDelete{} }})
}

// dropDelete tells the client that its delete succeeded but does not forward it, so the
// message comes back when its lock ends.
type dropDelete struct{ fakeOK }

func (d *dropDelete) Applies(e *wire.Event) bool {
	return e.Op == wire.Settle && e.Outcome == wire.Complete && d.fakeOK.Applies(e)
}
