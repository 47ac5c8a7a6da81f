package amqp091

import "context"

// maxHeld is how many bytes one direction keeps back before it stops reading.
const maxHeld = 64 << 20

// waitCost is what one wait counts for toward maxHeld.
const waitCost = 4 << 10

// gate is closed when what it keeps may go on. A nil gate keeps nothing.
type gate = <-chan struct{}

// lane is what waits to be written on one channel, in order. It has a goroutine
// for as long as it exists. Other channels overtake it.
type lane struct {
	parcels []parcel
	done    chan struct{}
}

type parcel struct {
	gate  gate
	bytes []byte
}

func (p *parcel) cost() int {
	if p.gate != nil {
		return len(p.bytes) + waitCost
	}
	return len(p.bytes)
}

// forward sends on a command that d has read. Like send and later, it needs session.mu.
func (d *direction) forward(c *command, g gate) {
	if c.passed = g == nil && d.lanes[c.channel] == nil; !c.passed {
		d.send(c.channel, g, c.bytes())
	}
}

// send queues frames behind all that is under way on their channel, and takes
// them over. Either direction may call it.
func (d *direction) send(channel uint16, g gate, frames []byte) {
	l := d.lanes[channel]
	if l == nil {
		l = d.openLane(channel)
	}
	p := parcel{g, frames}
	d.held += p.cost()
	if last := len(l.parcels) - 1; g == nil && last >= 0 {
		l.parcels[last].bytes = append(l.parcels[last].bytes, frames...)
	} else {
		l.parcels = append(l.parcels, p)
	}
}

// sendLast queues frames on channel 0, behind all that is under way on any channel.
func (d *direction) sendLast(g gate, frames []byte) {
	for channel, l := range d.lanes {
		if channel != 0 {
			d.send(0, l.done, nil)
		}
	}
	d.send(0, g, frames)
}

func (d *direction) openLane(channel uint16) *lane {
	if d.lanes == nil {
		d.lanes = map[uint16]*lane{}
	}
	l := &lane{done: make(chan struct{})}
	d.lanes[channel] = l
	if r := d.rests[channel]; r != nil {
		d.send(channel, r.done, nil) // a method within a message would break the connection
	}
	go func() {
		for p := (parcel{}); d.advance(channel, &p) && d.s.waitFor(p.gate); {
			if len(p.bytes) > 0 {
				d.turn.Lock()
				_, _ = d.Write(p.bytes) // a peer that has gone shows in its own direction
				d.turn.Unlock()
			}
		}
	}()
	return l
}

// advance swaps a parcel that is written for the next, or ends the lane.
func (d *direction) advance(channel uint16, p *parcel) bool {
	d.s.mu.Lock()
	defer d.s.mu.Unlock()
	d.release(p.cost())
	l := d.lanes[channel]
	if len(l.parcels) == 0 {
		delete(d.lanes, channel)
		close(l.done)
		return false
	}
	*p, l.parcels[0] = l.parcels[0], parcel{}
	l.parcels = l.parcels[1:]
	return true
}

func (d *direction) release(cost int) {
	d.held -= cost
	select {
	case d.moved <- struct{}{}:
	default:
	}
}

// later calls do, with session.mu, when g opens. Nothing waits behind it.
func (d *direction) later(g gate, do func()) {
	if g == nil {
		do()
		return
	}
	d.held += waitCost
	go func() {
		if d.s.waitFor(g) {
			d.s.mu.Lock()
			defer d.s.mu.Unlock()
			d.release(waitCost)
			do()
		}
	}()
}

// drain waits until the lanes are empty.
func (d *direction) drain(ctx context.Context) error {
	return d.await(ctx, func() bool { return len(d.lanes) == 0 })
}

// await stalls the reader until the lanes have moved far enough. Within a
// scattered message it does not, because a lane may be waiting for the reader.
func (d *direction) await(ctx context.Context, enough func() bool) error {
	for len(d.rests) == 0 {
		d.s.mu.Lock()
		done := enough()
		d.s.mu.Unlock()
		if done {
			break
		}
		if err := d.stall(ctx, d.moved); err != nil {
			return err
		}
	}
	return nil
}
