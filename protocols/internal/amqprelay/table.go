package amqprelay

import "iter"

// maxSlots bounds a table's ring; a map takes what doesn't fit.
const maxSlots = 1 << 14

// table holds deliveries by the id that their receiver knows. Those ids run in
// sequence, so a ring holds all but the ones that stay unsettled for long.
type table struct {
	ring  []*delivery // its length is a power of two
	older map[uint32]*delivery
	len   int
}

func (t *table) slot(id uint32) **delivery { return &t.ring[id&uint32(len(t.ring)-1)] }

func (t *table) get(id uint32) *delivery {
	if t.len == 0 {
		return nil
	}
	if d := *t.slot(id); d != nil && d.receiverID == id {
		return d
	}
	return t.older[id]
}

// put adds d, in place of any delivery with its id.
func (t *table) put(d *delivery) {
	if same := t.get(d.receiverID); same != nil {
		t.remove(same)
	}
	if t.len-len(t.older) >= len(t.ring) && len(t.ring) < maxSlots {
		t.grow()
	}
	slot := t.slot(d.receiverID)
	if old := *slot; old != nil {
		if t.older == nil {
			t.older = map[uint32]*delivery{}
		}
		t.older[old.receiverID] = old
	}
	*slot = d
	t.len++
}

func (t *table) grow() {
	old := t.ring
	t.ring = make([]*delivery, max(8, 2*len(old)))
	for _, d := range old {
		if d != nil {
			*t.slot(d.receiverID) = d
		}
	}
}

func (t *table) remove(d *delivery) {
	if t.get(d.receiverID) != d {
		return
	}
	if slot := t.slot(d.receiverID); *slot == d {
		*slot = nil
	} else {
		delete(t.older, d.receiverID)
	}
	t.len--
}

// all yields the deliveries in no order. They may be removed meanwhile.
func (t *table) all() iter.Seq[*delivery] {
	return func(yield func(*delivery) bool) {
		for _, d := range t.ring {
			if d != nil && !yield(d) {
				return
			}
		}
		for _, d := range t.older {
			if !yield(d) {
				return
			}
		}
	}
}
