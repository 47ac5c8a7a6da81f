package main

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/skewproxy/skewproxy/drivers/go/contract"
)

const (
	// roundLimit is the time for a whole round, after which it is cancelled.
	roundLimit = 2 * time.Second
	// hastyRetries is how many failed rounds in a row are followed by no pause.
	hastyRetries = 9
	controlBatch = 32
)

// manager claims, renews, asks for and hands over partitions.
type manager struct {
	*worker
	running   context.Context // outlives a round
	listeners map[string]*listener
	sightings map[string]sighting
	gaveUp    bool // on stealing
}

// listener polls one control queue.
type listener struct {
	stopped atomic.Bool
	termEnd atomic.Pointer[time.Time]
	done    chan struct{}
}

// sighting is when a row was first seen with its present expiry.
type sighting struct{ expiry, at time.Time }

func (m *manager) term() time.Duration { return 3 * m.interval }

func (w *worker) managePartitions(ctx context.Context) {
	m := &manager{worker: w, running: ctx, listeners: map[string]*listener{}, sightings: map[string]sighting{}}
	for failures, pause := 0, time.Duration(0); contract.Sleep(ctx, pause); {
		handingOver, err := m.round(ctx)
		m.report(ctx, "claim", err)
		if failures++; err == nil {
			failures = 0
		}
		switch {
		case err != nil && failures <= hastyRetries:
			pause = 0
		case handingOver:
			pause = m.interval / 10
		default:
			pause = m.interval
		}
	}
}

// round reads the table, writes the worker's own rows in order, and asks for others last.
func (m *manager) round(ctx context.Context) (handingOver bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	rows, err := m.queryRows(ctx)
	for i := 0; i < len(rows) && err == nil; i++ {
		err = m.maintain(ctx, &rows[i])
	}
	if err == nil {
		err = m.steal(ctx, rows)
	}
	return slices.ContainsFunc(rows, func(r row) bool { return r.NextOwner == m.id || r.CurrentOwner == m.id && r.IsDraining }), err
}

// maintain claims a row if it is free, and renews, drains or releases it if it is the worker's.
func (m *manager) maintain(ctx context.Context, r *row) error {
	now := time.Now()
	if r.CurrentOwner != m.id {
		m.stopListening(r.RowKey)
		if !m.expired(*r) && (r.CurrentOwner != "" || r.NextOwner != "" && r.NextOwner != m.id) {
			return nil
		}
		r.CurrentOwner, r.NextOwner, r.OwnedSince = m.id, "", now
	}
	wasDraining := r.IsDraining
	r.IsDraining = r.NextOwner != ""
	if r.IsDraining && m.stopListening(r.RowKey) && wasDraining {
		r.CurrentOwner, r.IsDraining = "", false
	} else {
		r.LastRenewal, r.ExpiresAt = now, now.Add(m.term())
	}
	if err := m.replaceRow(ctx, r); err != nil {
		return err
	}
	if r.comingOwner() == m.id {
		m.listen(r.RowKey, now.Add(m.term()-m.interval/5))
	}
	return nil
}

func (m *manager) expired(r row) bool {
	if m.trustsClocks {
		return time.Now().After(r.ExpiresAt)
	}
	if seen, ok := m.sightings[r.RowKey]; !ok || !seen.expiry.Equal(r.ExpiresAt) {
		m.sightings[r.RowKey] = sighting{r.ExpiresAt, time.Now()}
	}
	return time.Since(m.sightings[r.RowKey].at) > m.term()
}

// steal asks for the partitions of workers that have at least two more than this one.
func (m *manager) steal(ctx context.Context, rows []row) error {
	shares := map[string]int{}
	for _, r := range rows {
		shares[r.comingOwner()]++
	}
	for i := range rows {
		r := &rows[i]
		if m.gaveUp || r.NextOwner != "" || shares[r.CurrentOwner] < shares[m.id]+2 {
			continue
		}
		shares[r.CurrentOwner]--
		shares[m.id]++
		r.NextOwner = m.id
		if err := m.replaceRow(ctx, r); err != nil {
			m.gaveUp = m.stopsStealing
			return err
		}
	}
	return nil
}

// listen polls a queue until termEnd, or goes on doing so.
func (m *manager) listen(queue string, termEnd time.Time) {
	if l := m.listeners[queue]; l != nil && !l.stopped.Load() {
		l.termEnd.Store(&termEnd)
		return
	}
	l := &listener{done: make(chan struct{})}
	l.termEnd.Store(&termEnd)
	m.listeners[queue] = l
	go func() {
		defer close(l.done)
		m.poll(m.running, queue, controlBatch, func() bool {
			if !m.pollsUntilTold && time.Now().After(*l.termEnd.Load()) {
				l.stopped.Store(true)
			}
			return !l.stopped.Load()
		})
	}()
}

// stopListening ends the polls of a queue, and reports whether the work from them is finished.
func (m *manager) stopListening(queue string) (drained bool) {
	l := m.listeners[queue]
	if l == nil {
		return true
	}
	l.stopped.Store(true)
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}
