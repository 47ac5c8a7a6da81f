package testbed

import (
	"context"
	"errors"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/judge/account"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	auditTimeout = time.Minute
	// auditChunk is how many messages one Audit event lists.
	auditChunk = 1000
	// oneWayGrace is how long a publish that gets no reply has to be stored.
	oneWayGrace = 500 * time.Millisecond
)

// audit reads back what the clients published to, where a local broker can show
// it. A queue that they also consume is left alone: reading would compete with them.
func (s *Testbed) audit(ctx context.Context) {
	if !s.Engine.Needs().Has(wire.Digests) {
		return
	}
	var targets []wire.Event
	var oneWay bool
	s.Engine.Inspect(func(a *account.Account, seq uint64) {
		for _, n := range a.Entities() {
			if n.Written && (n.Log || !n.Consumed) {
				targets = append(targets, wire.Event{Kind: wire.Audit, Proxy: n.Proxy, Entity: n.Name, Log: n.Log, Ref: seq})
			}
		}
		oneWay = a.OneWay
	})
	if oneWay && len(targets) > 0 {
		time.Sleep(oneWayGrace)
	}
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	for _, target := range targets {
		if auditor, ok := s.brokerOf(target.Proxy).(brokers.Auditor); ok && ctx.Err() == nil {
			if err := s.readBack(ctx, auditor, target); err != nil && !errors.Is(err, brokers.ErrNoAudit) {
				s.options.Log.Warn().Err(err).Msg("could not read the broker back")
			}
		}
	}
}

// readBack records an entity's messages, unless it can't read them all.
func (s *Testbed) readBack(ctx context.Context, auditor brokers.Auditor, target wire.Event) error {
	var items []wire.Item
	err := auditor.Audit(ctx, target.Entity, func(m brokers.Stored) {
		if len(items) > account.MaxOpen {
			return
		}
		item := wire.Item{Partition: m.Partition, Offset: m.Offset, Digest: s.Engine.Digest(m.Body)}
		if m.Key != nil {
			item.Key = s.Engine.Digest(m.Key)
		}
		items = append(items, item)
	})
	if err != nil || len(items) > account.MaxOpen {
		return err
	}
	for from := 0; from == 0 || from < len(items); from += auditChunk {
		e := target
		e.Items = items[from:min(from+auditChunk, len(items))]
		e.Count = len(e.Items)
		s.Engine.Observe(&e)
	}
	return nil
}
