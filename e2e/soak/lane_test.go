package soak

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"
)

const (
	lock        = 2 * time.Second // of a message, on both queues
	callTimeout = 2 * time.Second
	longestStay = 20 // rounds on one connection
)

// lane sends messages to one entity, reads them back, and keeps their fates.
type lane struct {
	proxy, entity string
	dial          dialer
	pace          time.Duration // of its rounds
	burst         int           // messages in a round

	fates       []fate
	corrupt     int
	visits      int
	lastArrival time.Time
}

type fate struct {
	arrivals int
	touched  bool // its send or a settlement failed
}

// body is message n. Its length and its letters follow from n.
func (l *lane) body(n int) []byte {
	body, random := fmt.Appendf(nil, "%d %s %s ", n, l.proxy, l.entity), rand.New(rand.NewPCG(uint64(n), 0))
	for range random.IntN(1 << random.IntN(12)) {
		body = append(body, byte('a'+random.IntN(26)))
	}
	return body
}

func (l *lane) record(body []byte, arrivals int, ok bool) {
	number, _, _ := bytes.Cut(body, []byte(" "))
	n, err := strconv.Atoi(string(number))
	if err != nil || n < 0 || n >= len(l.fates) || !bytes.Equal(body, l.body(n)) {
		l.corrupt++
		return
	}
	l.fates[n].arrivals += arrivals
	l.fates[n].touched = l.fates[n].touched || !ok
}

// run makes rounds of that many messages while more holds. It connects anew every few rounds, and after an error.
func (l *lane) run(burst int, more func() bool) {
	tick := time.Tick(l.pace)
	for ; more(); <-tick {
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		c, err := l.dial(ctx)
		if cancel(); err != nil {
			continue
		}
		l.visits++
		for stay := 1 + l.visits*7%longestStay; stay > 0 && more() && l.round(c, burst) == nil; stay-- {
			<-tick
		}
		c.close()
	}
}

func (l *lane) round(c client, burst int) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	var bodies [][]byte
	for range burst {
		bodies, l.fates = append(bodies, l.body(len(l.fates))), append(l.fates, fate{})
	}
	if err := c.send(ctx, bodies, func(body []byte) { l.record(body, 0, false) }); err != nil {
		return err
	}
	return c.receive(ctx, func(body []byte, settled bool) {
		l.lastArrival = time.Now()
		l.record(body, 1, settled)
	})
}

// tally counts the messages that were not seen to be touched, by what became of them.
func (l *lane) tally() (once, lost, repeated int) {
	for _, f := range l.fates {
		switch {
		case f.touched:
		case f.arrivals == 0:
			lost++
		case f.arrivals == 1:
			once++
		default:
			repeated++
		}
	}
	return once, lost, repeated
}
