package assertions

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/wire"
)

// A pipeline follows a client that consumes and then publishes, for forwards and
// exactly-once. It tracks each input from its delivery to its completion, and ties
// outputs to inputs by the ids in their bodies, or by their bodies being equal.
type pipeline struct {
	*outbox
	inputs      []*input
	byName      map[inputName]*input
	uncommitted map[partitionID][]*input // in the order of their offsets
	completing  map[uint64][]*input      // by the settlement that awaits its reply
	outputs     map[string][]*outMessage // by id
	// redeliveries holds the events at which an input came again, in order.
	redeliveries []uint64
}

type partitionID struct {
	destination
	partition string
}

// inputName is one way in which deliveries and settlements identify a message.
type inputName struct {
	partitionID
	message, lock string
	offset        int64
}

type input struct {
	partitionID
	label      string
	offset     int64
	carries    string
	digest     string
	deliveries []uint64 // the first, and the latest ones
	completion *completion
}

// completion is a request that removes an input from its queue, or commits past it.
type completion struct {
	seq              uint64
	at               time.Duration
	client, restarts int
	txn              *transaction
	automatic        bool // the delivery itself, which needed no settlement
}

// rememberedDeliveries is how many of one input's deliveries are remembered.
const rememberedDeliveries = 16

func newPipeline() *pipeline {
	p := &pipeline{
		outbox: newOutbox(), byName: map[inputName]*input{}, uncommitted: map[partitionID][]*input{},
		completing: map[uint64][]*input{}, outputs: map[string][]*outMessage{},
	}
	p.onAttempt = p.addOutput
	return p
}

// idsOf returns the keys that match outputs to inputs: the fed ids in the body, or else the body's
// digest.
func idsOf(carries, digest string) []string {
	if carries == "" {
		return []string{digest}
	}
	return strings.Fields(carries)
}

func (p *pipeline) addOutput(a *attempt) {
	if m := a.message; len(m.attempts) == 1 && p.room(len(p.outputs), "outputs") {
		for _, id := range idsOf(m.carries, m.digest) {
			p.outputs[id] = append(p.outputs[id], m)
		}
	}
}

func (p *pipeline) observe(e *wire.Event) {
	p.outbox.observe(e)
	switch {
	case e.Is(wire.Deliver, wire.Reply) && e.Reaches():
		for i := range e.Items {
			p.receive(e, &e.Items[i])
		}
	case e.Is(wire.Settle, wire.Request) && (e.Outcome == wire.Complete || e.Log):
		p.settle(e)
	case e.Is(wire.Settle, wire.Reply):
		p.settled(e)
	}
}

func partitionOf(e *wire.Event, item *wire.Item) partitionID {
	return partitionID{destination{e.Proxy, e.EntityOf(item)}, item.Partition}
}

func inputNames(e *wire.Event, item *wire.Item) (names []inputName) {
	if e.Log {
		return []inputName{{partitionID: partitionOf(e, item), offset: item.Offset}}
	}
	if item.Message != "" {
		names = append(names, inputName{partitionID: partitionID{destination: destination{e.Proxy, e.EntityOf(item)}}, message: item.Message})
	}
	if item.Lock != "" {
		names = append(names, inputName{partitionID: partitionID{destination: destination{proxy: e.Proxy}}, lock: item.Lock})
	}
	return names
}

func (p *pipeline) find(e *wire.Event, item *wire.Item) *input {
	for _, name := range inputNames(e, item) {
		if in := p.byName[name]; in != nil && (item.Digest == "" || item.Digest == in.digest) {
			return in
		}
	}
	return nil
}

func (p *pipeline) receive(e *wire.Event, item *wire.Item) {
	if item.Digest == "" || !p.room(len(p.byName), "inputs") {
		return
	}
	in := p.find(e, item)
	if in == nil {
		in = &input{partitionID: partitionOf(e, item), label: e.Label(item), offset: item.Offset, carries: item.Carries, digest: item.Digest}
		if e.Log {
			in.label += " at offset " + strconv.FormatInt(item.Offset, 10)
		}
		p.inputs = append(p.inputs, in)
	} else if !slices.Contains(p.redeliveries[max(0, len(p.redeliveries)-1):], e.Seq) && p.room(len(p.redeliveries), "redeliveries") {
		p.redeliveries = append(p.redeliveries, e.Seq)
	}
	if len(in.deliveries) == rememberedDeliveries {
		in.deliveries = slices.Delete(in.deliveries, 1, 2)
	}
	in.deliveries, in.completion = append(in.deliveries, e.Seq), nil
	for _, name := range inputNames(e, item) {
		p.byName[name] = in
	}
	switch {
	case e.Log:
		p.awaitCommit(in)
	case e.OneWay:
		in.completion = &completion{seq: e.Seq, at: e.At, client: e.Client, restarts: p.restarts[e.Client], automatic: true}
	}
}

func byOffset(in *input, offset int64) int { return cmp.Compare(in.offset, offset) }

func (p *pipeline) awaitCommit(in *input) {
	waiting := p.uncommitted[in.partitionID]
	if i, there := slices.BinarySearchFunc(waiting, in.offset, byOffset); !there {
		p.uncommitted[in.partitionID] = slices.Insert(waiting, i, in)
	}
}

func (p *pipeline) settle(e *wire.Event) {
	done := &completion{seq: e.Seq, at: e.At, client: e.Client, restarts: p.restarts[e.Client], txn: p.txns.join(e)}
	var completed []*input
	for i := range e.Items {
		if itemReaches(e, i) {
			completed = append(completed, p.completedBy(e, &e.Items[i])...)
		}
	}
	for _, in := range completed {
		in.completion = done
	}
	if len(completed) > 0 && !e.OneWay && p.room(len(p.completing), "settlements") {
		p.completing[e.Seq] = completed
	}
}

// completedBy returns the inputs that an item of a settlement completes.
func (p *pipeline) completedBy(e *wire.Event, item *wire.Item) []*input {
	if !e.Log {
		if in := p.find(e, item); in != nil {
			return []*input{in}
		}
		return nil
	}
	// An input stays on the list until its commit is confirmed, so that a later commit can cover it
	// if that one fails.
	waiting := p.uncommitted[partitionOf(e, item)]
	for len(waiting) > 0 && waiting[0].completed() && p.completing[waiting[0].completion.seq] == nil {
		waiting = waiting[1:]
	}
	p.uncommitted[partitionOf(e, item)] = waiting
	n, _ := slices.BinarySearchFunc(waiting, item.Offset, byOffset)
	return waiting[:n]
}

// settled undoes the completions that the broker refused.
func (p *pipeline) settled(e *wire.Event) {
	completed := p.completing[e.Ref]
	if e.Forged && len(e.Items) > 0 && e.Origin != nil && len(e.Items) < len(e.Origin.Items) {
		return // the broker's answer for the rest of the batch follows
	}
	delete(p.completing, e.Ref)
	if !e.Refused() {
		return
	}
	for _, in := range completed {
		refused := e.Refusal != wire.Accepted || slices.ContainsFunc(e.Items, func(item wire.Item) bool {
			return item.Refusal != wire.Accepted && (e.Log && partitionOf(e, &item) == in.partitionID || !e.Log && p.find(e, &item) == in)
		})
		if refused && in.completion != nil && in.completion.seq == e.Ref {
			in.completion = nil
		}
	}
}

// completed reports whether the broker will not deliver the input again.
func (in *input) completed() bool {
	return in.completion != nil && (in.completion.txn == nil || in.completion.txn.state == txnCommitted)
}

// name says which message in is, for a finding.
func (in *input) name() string {
	if in.carries != "" {
		return in.carries + " from " + in.entity
	}
	return in.label
}

// outputsOf returns the messages that carry in's ids, and were published since it was first delivered.
func (p *pipeline) outputsOf(in *input) (outputs []*outMessage) {
	for _, id := range idsOf(in.carries, in.digest) {
		for _, m := range p.outputs[id] {
			if m.last().seq > in.deliveries[0] && !slices.Contains(outputs, m) {
				outputs = append(outputs, m)
			}
		}
	}
	return outputs
}
