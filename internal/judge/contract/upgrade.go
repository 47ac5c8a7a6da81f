package contract

import "github.com/skewproxy/skewproxy/wire"

// Upgrader fills in the fields that a revision 0 trace lacks, from the older fields that implied
// them. The zero Upgrader is ready.
type Upgrader struct {
	heldBack map[uint64]wire.Event // the release of each event that is delayed or held
}

// Upgrade changes e in place.
func (u *Upgrader) Upgrade(e *wire.Event) {
	switch e.Kind {
	case wire.Traffic:
		upgradeTraffic(e)
		if e.Action.Kept() {
			if u.heldBack == nil {
				u.heldBack = map[uint64]wire.Event{}
			}
			u.heldBack[e.Seq] = Release(e)
		}
	case wire.Released:
		// The later entries of an HTTP batch were released with no Op and no Side.
		if release, ok := u.heldBack[e.Ref]; ok {
			e.Op, e.Side = release.Op, release.Side
			delete(u.heldBack, e.Ref)
		}
		e.Expired = e.Code == "expired"
	case wire.Exited:
		e.Status = e.Code
	case wire.Ready:
		e.Version = e.Code
	}
}

func upgradeTraffic(e *wire.Event) {
	if e.Op == wire.Claim && e.Node != "" {
		e.Namespace, e.Node = e.Node, ""
	}
	e.Ordered, e.Tied = e.Log && e.Node != "", e.Link != ""
	e.Assignment = e.Log && e.Is(wire.Subscribe, wire.Reply) && e.Group != "" && e.Ordered && len(e.Items) > 0
	if e.Op != wire.Publish {
		return
	}
	for i := range e.Items {
		if item := &e.Items[i]; item.Owner != "" {
			e.Txn, item.Owner = item.Owner, ""
		}
	}
}

// UpgradeAssertion sets the defaults that applied when a revision 0 trace was recorded. The run
// ended according to those, so today's longer timeouts could never expire in it.
func UpgradeAssertion(keys map[string]any) {
	unset := func(key string) bool { return keys[key] == nil || keys[key] == "0s" }
	if keys["type"] != "idle-hang" || !unset("after") {
		return
	}
	keys["after"] = "10s"
	if unset("reply_timeout") {
		keys["reply_timeout"] = "70s"
	}
}
