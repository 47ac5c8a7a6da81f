package sqs

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/wire"
)

// queueWith is an upstream that always has a message. attributes answers each GetQueueAttributes.
func queueWith(t *testing.T, attributes func(http.ResponseWriter)) protocols.Upstream {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.Header.Get("X-Amz-Target"), "GetQueueAttributes") {
			attributes(w)
		} else {
			_, _ = io.WriteString(w, jsonMessages)
		}
	}))
	t.Cleanup(server.Close)
	return protocols.Upstream{Addr: server.Listener.Addr().String()}
}

// lockedFor receives a message, and returns the length of its lock to the minute.
func lockedFor(p *relaytest.Proxy) time.Duration {
	send(p.Addr, "ReceiveMessage", "{}")
	all := eventsOf(p, wire.Deliver, wire.Reply)
	last := all[len(all)-1]
	return max(0, last.Items[0].Until-last.At).Round(time.Minute)
}

func TestAnotherClientsChangeOfTheTimeoutIsSeen(t *testing.T) {
	var minutes, lookups atomic.Int32
	upstream := queueWith(t, func(w http.ResponseWriter) {
		lookups.Add(1)
		_, _ = fmt.Fprintf(w, `{"Attributes": {"VisibilityTimeout": "%d"}}`, 60*minutes.Load())
	})
	shared := Protocol.New()
	sameProxy := func(c *proxy.Config) { c.Settings = shared }
	consumer, admin := relaytest.Start(t, Protocol, upstream, nil, sameProxy), relaytest.Start(t, Protocol, upstream, nil, sameProxy)
	minutes.Store(10)
	before := lockedFor(consumer)
	minutes.Store(2)
	send(admin.Addr, "SetQueueAttributes", "{}")
	after, again := lockedFor(consumer), lockedFor(consumer)
	if before != 10*time.Minute || after != 2*time.Minute || again != after || lookups.Load() != 2 {
		t.Errorf("locks of %s, %s and %s, with %d lookups", before, after, again, lookups.Load())
	}
}

func failWith(status int, code string) func(http.ResponseWriter) {
	return func(w http.ResponseWriter) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"__type": %q}`, code)
	}
}

func TestATransientFailureOfTheLookupIsRetried(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter){
		"failed":    failWith(http.StatusInternalServerError, "InternalError"),
		"throttled": failWith(http.StatusBadRequest, "RequestThrottled"),
		"cut off":   func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		var lookups atomic.Int32
		p := relaytest.Start(t, Protocol, queueWith(t, func(w http.ResponseWriter) {
			if lookups.Add(1) == 1 {
				fail(w)
			} else {
				_, _ = io.WriteString(w, `{"Attributes": {"VisibilityTimeout": "600"}}`)
			}
		}), nil)
		start := time.Now()
		before := lockedFor(p)
		time.Sleep(lookupBackoff * time.Since(start))
		if after := lockedFor(p); before != 0 || after != 10*time.Minute {
			t.Errorf("%s: locks of %s and %s", name, before, after)
		}
	}
}

func TestARefusedLookupIsNotRepeated(t *testing.T) {
	var lookups atomic.Int32
	p := relaytest.Start(t, Protocol, queueWith(t, func(w http.ResponseWriter) {
		lookups.Add(1)
		failWith(http.StatusForbidden, "AccessDenied")(w)
	}), nil)
	start := time.Now()
	lockedFor(p)
	time.Sleep(lookupBackoff * time.Since(start))
	if lockedFor(p); lookups.Load() != 1 || strings.Count(p.Log(), "GetQueueAttributes") != 1 {
		t.Errorf("%d lookups, and the log says: %s", lookups.Load(), p.Log())
	}
}
