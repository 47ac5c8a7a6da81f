package azurequeue

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/queueerror"

	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

const noon = "Thu, 01 Jan 2026 12:00:00 GMT"

func member(id string) string {
	return fmt.Sprintf("<QueueMessage><MessageId>%s</MessageId><PopReceipt>r+1=</PopReceipt><TimeNextVisible>%s</TimeNextVisible>"+
		"<DequeueCount>2</DequeueCount><MessageText>&lt;TimeNextVisible&gt;%[2]s</MessageText></QueueMessage>", id, noon)
}

// service answers as the documented one does, with the messages a, b and c.
func service(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodGet:
		_, _ = w.Write(messageList(member("a") + member("b") + member("c")))
	case r.Method == http.MethodPut:
		w.Header().Set("x-ms-popreceipt", "r+2=")
		w.Header().Set("x-ms-time-next-visible", noon)
		w.WriteHeader(http.StatusNoContent)
	case r.URL.Query().Get("popreceipt") == "r+2=":
		w.WriteHeader(http.StatusNoContent)
	default:
		w.Header().Set("x-ms-error-code", "MessageNotFound")
		w.WriteHeader(http.StatusNotFound)
	}
}

func start(t *testing.T, handler http.HandlerFunc, decide func(*wire.Event)) (*relaytest.Proxy, *azqueue.QueueClient) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	p := relaytest.Start(t, Protocol, protocols.Upstream{Addr: server.Listener.Addr().String()}, decide)
	var options azqueue.ClientOptions
	options.Retry.MaxRetries = -1
	return p, must(azqueue.NewQueueClientFromConnectionString(p.Env["AZURE_STORAGE_CONNECTION_STRING"], "orders", &options))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventsOf(p *relaytest.Proxy, op wire.Op, side wire.Side) []wire.Event {
	return slices.DeleteFunc(p.Events(), func(e wire.Event) bool { return !e.Is(op, side) })
}

func TestALockIsFollowedThroughItsReceipts(t *testing.T) {
	p, queue := start(t, service, nil)
	must(queue.DequeueMessages(t.Context(), &azqueue.DequeueMessagesOptions{VisibilityTimeout: new(int32(7))}))
	must(queue.UpdateMessage(t.Context(), "a", "r+1=", "", &azqueue.UpdateMessageOptions{VisibilityTimeout: new(int32(100))}))
	_, _ = queue.DeleteMessage(t.Context(), "a", "r+1=", nil)
	must(queue.DeleteMessage(t.Context(), "a", "r+2=", nil))
	must(queue.UpdateMessage(t.Context(), "b", "r+1=", "", &azqueue.UpdateMessageOptions{VisibilityTimeout: new(int32(0))}))

	poll, delivered, renewal, settled := eventsOf(p, wire.Poll, wire.Request)[0], eventsOf(p, wire.Deliver, wire.Reply), eventsOf(p, wire.Renew, wire.Reply)[0], eventsOf(p, wire.Settle, wire.Reply)
	a, b, renewed := delivered[0].Items[0], delivered[1].Items[0], renewal.Items[0]
	for claim, holds := range map[string]bool{
		"the poll's reply counts its messages":   eventsOf(p, wire.Poll, wire.Reply)[0].Count == 3 && len(delivered) == 3,
		"a delivery names its message":           delivered[0].Entity == "orders" && a.Message == "a" && a.Attempt == 2 && a.Digest != "",
		"the lock is timed from the request":     a.Until >= poll.At+7*time.Second && a.Until+a.Slack <= delivered[0].At+7*time.Second,
		"one receipt on two messages, two locks": a.Lock != b.Lock,
		"an update renames and extends the lock": renewed.Lock == a.Lock && renewed.Next == settled[1].Items[0].Lock && renewed.Until > 100*time.Second,
		"the old receipt is a lost lock":         settled[0].Refusal == wire.LockLost && settled[0].Code == "MessageNotFound",
		"the new one completes":                  settled[1].Outcome == wire.Complete && !settled[1].Refused(),
		"no visibility is giving back":           settled[2].Outcome == wire.Abandon,
	} {
		if !holds {
			t.Errorf("not so: %s", claim)
		}
	}
}

func TestAnUpdateThatShortensTheLockGivesTheMessageBack(t *testing.T) {
	p, queue := start(t, service, nil)
	update := func(id, receipt string, seconds int32) {
		must(queue.UpdateMessage(t.Context(), id, receipt, "", &azqueue.UpdateMessageOptions{VisibilityTimeout: &seconds}))
	}
	must(queue.DequeueMessages(t.Context(), &azqueue.DequeueMessagesOptions{VisibilityTimeout: new(int32(300))}))
	update("a", "r+1=", 2)
	update("b", "r+1=", 300)
	update("c", "r+1=", 600)
	update("c", "r+2=", 400)
	update("unknown", "r+1=", 2)

	var got []string
	for _, e := range p.Events() {
		if e.Native == "UpdateMessage" && e.Side == wire.Reply {
			got = append(got, fmt.Sprint(e.Items[0].Message, " ", e.Op, " ", e.Outcome, " ", (e.Items[0].Until-e.At).Round(2*time.Second)))
		}
	}
	if want := []string{"a settle abandon 2s", "b renew  5m0s", "c renew  10m0s", "c settle abandon 6m40s", "unknown renew  2s"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPutWithADelaySaysWhenItCanBeDelivered(t *testing.T) {
	p, queue := start(t, service, func(e *wire.Event) {
		if e.Is(wire.Publish, wire.Request) {
			e.Action.Verb = wire.Fake
		}
	})
	must(queue.EnqueueMessage(t.Context(), "now", nil))
	must(queue.EnqueueMessage(t.Context(), "timer", &azqueue.EnqueueMessageOptions{VisibilityTimeout: new(int32(3600))}))
	for _, side := range []wire.Side{wire.Request, wire.Reply} {
		puts := eventsOf(p, wire.Publish, side)
		if now, timer := puts[0].Items[0].Until, puts[1].Items[0].Until; now != 0 || (timer-puts[1].At).Round(time.Minute) != time.Hour {
			t.Errorf("in each %s they are due at %s and %s", side, now, timer)
		}
	}
}

func TestEachMessageOfAReceiveHasItsOwnFault(t *testing.T) {
	_, queue := start(t, service, func(e *wire.Event) {
		if e.Op == wire.Deliver {
			e.Action = map[string]wire.Action{"a": {Verb: wire.Drop}, "b": {Verb: wire.Duplicate}, "c": {Shift: time.Minute}}[e.Items[0].Message]
		}
	})
	var got []string
	for _, m := range must(queue.DequeueMessages(t.Context(), nil)).Messages {
		got = append(got, *m.MessageID+m.TimeNextVisible.Format(" 15:04"))
		if *m.MessageText != "<TimeNextVisible>"+noon {
			t.Errorf("the text became %q", *m.MessageText)
		}
	}
	if want := []string{"b 12:00", "b 12:00", "c 12:01"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDeliveriesShareTheFateOfTheirReply(t *testing.T) {
	for _, fate := range []wire.Action{{Verb: wire.Refuse}, {Verb: wire.Disconnect, How: wire.ByClose}, {Delay: time.Millisecond}} {
		p, queue := start(t, service, func(e *wire.Event) {
			if e.Is(wire.Poll, wire.Reply) && !e.Forged {
				e.Action = fate
			}
		})
		if _, err := queue.DequeueMessages(t.Context(), nil); (err == nil) != fate.Kept() {
			t.Errorf("%+v gave the error %v", fate, err)
		}
		for _, e := range eventsOf(p, wire.Deliver, wire.Reply) {
			released := slices.ContainsFunc(p.Events(), func(r wire.Event) bool { return r.Kind == wire.Released && r.Ref == e.Seq })
			if e.Reaches() != fate.Kept() || released != fate.Kept() {
				t.Errorf("under %+v a delivery has %+v, and released is %t", fate, e.Action, released)
			}
		}
	}
}

func TestAClientThatHasHalfClosedGetsItsMessages(t *testing.T) {
	p, _ := start(t, service, func(e *wire.Event) {
		if e.Is(wire.Poll, wire.Request) {
			e.Action.Delay = 50 * time.Millisecond
		}
	})
	conn := must(net.Dial("tcp", p.Addr)).(*net.TCPConn)
	defer conn.Close()
	must(io.WriteString(conn, "GET /a/orders/messages HTTP/1.1\r\nHost: h\r\n\r\n"))
	_ = conn.CloseWrite()
	if got := must(io.ReadAll(conn)); !strings.Contains(string(got), member("a")+member("b")) {
		t.Errorf("got %s", got)
	}
}

func TestARenewalThatNobodyWaitsForIsLost(t *testing.T) {
	p, _ := start(t, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Second)
		service(w, r)
	}, nil)
	conn := must(net.Dial("tcp", p.Addr))
	must(io.WriteString(conn, "PUT /a/orders/messages/a?popreceipt=r&visibilitytimeout=9 HTTP/1.1\r\nHost: h\r\n\r\n"))
	conn.Close()
	if e := p.Await(func(e *wire.Event) bool { return e.Is(wire.Renew, wire.Reply) }); e.Reaches() || e.Items[0].Next == "" {
		t.Errorf("got %+v", e)
	}
}

func TestTheSDKTakesMadeUpAnswers(t *testing.T) {
	action := wire.Action{Verb: wire.Fake}
	p, queue := start(t, func(http.ResponseWriter, *http.Request) { t.Error("a request reached the service") }, func(e *wire.Event) {
		if e.Can.Has(wire.CanFake) {
			e.Action = action
		}
	})
	put := must(queue.EnqueueMessage(t.Context(), "text", nil))
	updated := must(queue.UpdateMessage(t.Context(), "a", "r+1=", "", &azqueue.UpdateMessageOptions{VisibilityTimeout: new(int32(600))}))
	deleted := must(queue.DeleteMessage(t.Context(), "a", "r+1=", nil))
	if *put.Messages[0].MessageID == "" || *updated.PopReceipt != "r+1=" || time.Until(*updated.TimeNextVisible) < 9*time.Minute ||
		*deleted.RequestID == "" || *deleted.Version == "" || time.Since(*deleted.Date).Abs() > time.Minute ||
		len(must(queue.DequeueMessages(t.Context(), nil)).Messages) != 0 {
		t.Errorf("got %+v, %+v and %+v", put, updated, deleted)
	}
	for want, given := range map[queueerror.Code]wire.Action{
		queueerror.ServerBusy:         {Verb: wire.Throttle, Time: time.Second},
		queueerror.InternalError:      {Verb: wire.Refuse},
		queueerror.PopReceiptMismatch: {Verb: wire.Refuse, Code: "popreceiptmismatch"},
	} {
		action = given
		_, err := queue.DeleteMessage(t.Context(), "a", "r", nil)
		if replies := eventsOf(p, wire.Settle, wire.Reply); !queueerror.HasCode(err, want) || replies[len(replies)-1].Code != string(want) || !replies[len(replies)-1].Forged {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWhatIsNotUnderstoodPassesUntouched(t *testing.T) {
	p, _ := start(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "<%s %s %s", r.Method, r.RequestURI, body)
	}, func(e *wire.Event) { e.Action.Shift = time.Minute })
	for _, line := range []string{"PATCH /a/orders/messages?sig=secret", "POST /a/orders/messages", "GET /a/orders/x/y/z?comp=secret", "GET /a/orders/messages?numofmessages=many"} {
		method, target, _ := strings.Cut(line, " ")
		resp := must(http.DefaultClient.Do(must(http.NewRequest(method, "http://"+p.Addr+target, strings.NewReader("<secret")))))
		if got := must(io.ReadAll(resp.Body)); string(got) != "<"+line+" <secret" {
			t.Errorf("%s came back as %s", line, got)
		}
	}
	p.Await(func(e *wire.Event) bool { return e.Kind == wire.Blind })
	if said := fmt.Sprint(p.Events(), p.Log()); strings.Contains(said, "secret") {
		t.Errorf("the wire is quoted in %s", said)
	}
}

func TestConnectionStrings(t *testing.T) {
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName=own;AccountKey=b3du")
	for upstream, want := range map[string]string{
		"http://127.0.0.1:1":                           "AccountName=devstoreaccount1;AccountKey=Eby8",
		"http://me:a2V5@127.0.0.1:1/me":                "AccountName=me;AccountKey=a2V5;QueueEndpoint=http://ADDR/me;",
		"https://own.queue.example.test:443":           "AccountName=own;AccountKey=b3du;QueueEndpoint=http://ADDR;",
		"https://other.queue.example.test:443?sig=abc": "SharedAccessSignature=sig=abc;",
	} {
		u := must(url.Parse(upstream))
		p := relaytest.Start(t, Protocol, protocols.Upstream{Addr: u.Host, URL: u}, nil) // nothing connects
		if got := strings.ReplaceAll(p.Env["AZURE_STORAGE_CONNECTION_STRING"], p.Addr, "ADDR"); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", upstream, got, want)
		}
	}
}

func TestCodes(t *testing.T) {
	for _, code := range append(Protocol.Codes(wire.Poll, ""), "", "502", "QueueNotFound") {
		if err := Protocol.CheckCode(code); err != nil {
			t.Error(err)
		}
	}
	for _, code := range []string{"200", "LeaseLost", "a\r\nb"} {
		if err := Protocol.CheckCode(code); err == nil || !strings.Contains(err.Error(), "ServerBusy") {
			t.Errorf("%q gave %v", code, err)
		}
	}
}

func FuzzMessages(f *testing.F) {
	f.Add(messageList(member("a") + member("b")))
	f.Add([]byte("<QueueMessage><TimeNextVisible><TimeNextVisible>"))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, before, ok := readMessages(&httprelay.NewResponse(http.StatusOK, body).Message)
		_, after, _ := readMessages(&httprelay.NewResponse(http.StatusOK, shiftTimes(body, time.Hour)).Message)
		if ok && len(before) != len(after) {
			t.Errorf("shifting made %d messages of %d", len(after), len(before))
		}
	})
}
