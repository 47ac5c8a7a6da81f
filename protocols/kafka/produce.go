package kafka

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Produce is the hot path, and kmsg allocates for every list and name. These readers
// fill a recycled message instead, and leave anything unusual to kmsg: tags,
// transactions and error messages.

var (
	produceRequests  = sync.Pool{New: func() any { return new(kmsg.ProduceRequest) }}
	produceResponses = sync.Pool{New: func() any { return new(kmsg.ProduceResponse) }}
)

// readProduceRequest returns nil for a request that kmsg must read.
func readProduceRequest(src []byte, a *api) *kmsg.ProduceRequest {
	req, r := produceRequests.Get().(*kmsg.ProduceRequest), fastReader{kbin.Reader{Src: src}, a}
	*req = kmsg.ProduceRequest{Version: a.version, Topics: req.Topics}
	if a.version >= 3 {
		r.null()
	}
	req.Acks, req.TimeoutMillis = r.Int16(), r.Int32()
	req.Topics = req.Topics[:0]
	for n := r.length(); n > 0 && r.Ok(); n-- {
		t := extend(&req.Topics)
		t.Topic, t.TopicID = r.topic(t.Topic)
		t.Partitions, t.UnknownTags = t.Partitions[:0], kmsg.Tags{}
		for n := r.length(); n > 0 && r.Ok(); n-- {
			*extend(&t.Partitions) = kmsg.ProduceRequestTopicPartition{Partition: r.Int32(), Records: r.Span(r.length())}
			r.noTags()
		}
		r.noTags()
	}
	r.noTags()
	if !r.Ok() {
		return nil
	}
	return req
}

// readProduceResponse returns nil for a response that kmsg must read.
func readProduceResponse(src []byte, a *api) *kmsg.ProduceResponse {
	resp, r := produceResponses.Get().(*kmsg.ProduceResponse), fastReader{kbin.Reader{Src: src}, a}
	*resp = kmsg.ProduceResponse{Version: a.version, Topics: resp.Topics[:0]}
	for n := r.length(); n > 0 && r.Ok(); n-- {
		t := extend(&resp.Topics)
		t.Topic, t.TopicID = r.topic(t.Topic)
		t.Partitions, t.UnknownTags = t.Partitions[:0], kmsg.Tags{}
		for n := r.length(); n > 0 && r.Ok(); n-- {
			r.partitionResult(extend(&t.Partitions))
		}
		r.noTags()
	}
	if a.version >= 1 {
		resp.ThrottleMillis = r.Int32()
	}
	r.noTags()
	if !r.Ok() {
		return nil
	}
	return resp
}

// recycle gives a message back for the next frame, unless an edit has left its lists sharing memory.
func (m *message[T]) recycle() {
	if m.changed {
		return
	}
	switch body := any(m.body).(type) {
	case *kmsg.ProduceRequest:
		produceRequests.Put(body)
	case *kmsg.ProduceResponse:
		produceResponses.Put(body)
	}
}

// extend lengthens a list by one, and returns that element as it was last left.
func extend[T any](list *[]T) *T {
	if n := len(*list); n < cap(*list) {
		*list = (*list)[:n+1]
	} else {
		*list = append(*list, *new(T))
	}
	return &(*list)[len(*list)-1]
}

// fastReader reads the usual form of a Produce message. It fails at any optional field that is
// not empty.
type fastReader struct {
	kbin.Reader
	api *api
}

func (r *fastReader) require(usual bool) {
	if !usual {
		r.Span(-1)
	}
}

func (r *fastReader) noTags() { r.require(!r.api.flexible || r.Uvarint() == 0) }

func (r *fastReader) null() { r.require(r.stringLength() < 0) }

// length reads that of a list or of bytes.
func (r *fastReader) length() int {
	if r.api.flexible {
		return int(r.Uvarint()) - 1
	}
	return int(r.Int32())
}

func (r *fastReader) stringLength() int {
	if r.api.flexible {
		return r.length()
	}
	return int(r.Int16())
}

// topic reads a topic's name or ID. A name that is the same as last is not allocated again.
func (r *fastReader) topic(last string) (name string, id [16]byte) {
	if r.api.version >= 13 {
		return "", r.Uuid()
	}
	if text := r.Span(r.stringLength()); string(text) != last {
		last = string(text)
	}
	return last, id
}

func (r *fastReader) partitionResult(p *kmsg.ProduceResponseTopicPartition) {
	*p = kmsg.ProduceResponseTopicPartition{}
	p.Default()
	p.Partition, p.ErrorCode, p.BaseOffset = r.Int32(), r.Int16(), r.Int64()
	if r.api.version >= 2 {
		p.LogAppendTime = r.Int64()
	}
	if r.api.version >= 5 {
		p.LogStartOffset = r.Int64()
	}
	if r.api.version >= 8 {
		r.require(r.length() <= 0) // records with errors
		r.null()                   // the error's message
	}
	r.noTags()
}
