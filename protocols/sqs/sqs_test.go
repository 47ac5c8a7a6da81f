package sqs

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// canned is an upstream that gives each request the answer whose key stands in it.
func canned(t *testing.T, answers map[string]string, decide func(*wire.Event)) *relaytest.Proxy {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked := r.Header.Get("X-Amz-Target") + r.URL.RawQuery + string(must(io.ReadAll(r.Body)))
		for key, answer := range answers {
			if strings.Contains(asked, key) {
				if strings.Contains(answer, "__type") {
					w.WriteHeader(http.StatusBadRequest)
				}
				_, _ = io.WriteString(w, answer)
				return
			}
		}
		t.Errorf("the upstream did not expect %s", asked)
	}))
	t.Cleanup(server.Close)
	return relaytest.Start(t, Protocol, protocols.Upstream{Addr: server.Listener.Addr().String()}, decide)
}

// send makes a JSON request, a query in the URL for "GET", or a form for no action.
func send(addr, action, body string) string {
	req := must(http.NewRequest(http.MethodPost, "http://"+addr+"/1/orders", strings.NewReader(body)))
	switch action {
	case "GET":
		req = must(http.NewRequest(action, "http://"+addr+"/1/orders?"+body, nil))
	case "":
		req.Header.Set("Content-Type", formType)
	default:
		req.Header.Set("Content-Type", jsonDialect{}.contentType())
		req.Header.Set("X-Amz-Target", "AmazonSQS."+action)
	}
	req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=client")
	req.Header.Set("X-Amz-Security-Token", "client")
	resp := must(http.DefaultClient.Do(req))
	defer resp.Body.Close()
	return fmt.Sprint(resp.StatusCode, " ", string(must(io.ReadAll(resp.Body))))
}

func eventsOf(p *relaytest.Proxy, op wire.Op, side wire.Side) []wire.Event {
	return slices.DeleteFunc(p.Events(), func(e wire.Event) bool { return !e.Is(op, side) })
}

const (
	jsonMessages  = `{"Messages": [{"MessageId": "a", "ReceiptHandle": "r", "Body": "m1", "Attributes": {"ApproximateReceiveCount": "2", "MessageGroupId": "g"}}]}`
	queryMessages = `<R><Message><MessageId>a</MessageId><ReceiptHandle>r</ReceiptHandle><Body>m1</Body><Attribute><Name>ApproximateReceiveCount</Name>` +
		`<Value>2</Value></Attribute><Attribute><Name>MessageGroupId</Name><Value>g</Value></Attribute></Message></R>`
)

func TestADeleteIsJoinedToItsDelivery(t *testing.T) {
	for name, c := range map[string]struct{ messages, attributes, receive, remove, receiveBody, removeBody string }{
		"json": {
			jsonMessages, `{"Attributes": {"VisibilityTimeout": "700"}}`, "ReceiveMessage", "DeleteMessage",
			`{"QueueUrl": "http://h/1/orders", "WaitTimeSeconds": 3}`, `{"QueueUrl": "http://h/1/orders", "ReceiptHandle": "r"}`,
		},
		"query": {
			queryMessages, `<Name>VisibilityTimeout</Name><Value>700</Value>`, "", "GET",
			"Action=ReceiveMessage&WaitTimeSeconds=3", "Action=DeleteMessage&ReceiptHandle=r",
		},
	} {
		p := canned(t, map[string]string{"ReceiveMessage": c.messages, "GetQueueAttributes": c.attributes, "DeleteMessage": ""}, nil)
		if got := send(p.Addr, c.receive, c.receiveBody); got != "200 "+c.messages {
			t.Errorf("%s: the reply became %s", name, got)
		}
		send(p.Addr, c.remove, c.removeBody)
		poll, given, removal := eventsOf(p, wire.Poll, wire.Request)[0], eventsOf(p, wire.Deliver, wire.Reply)[0].Items[0], eventsOf(p, wire.Settle, wire.Reply)[0]
		if poll.Wait != 3*time.Second || poll.Entity != "orders" || given.Attempt != 2 || given.Until < 700*time.Second ||
			removal.Items[0] != (wire.Item{Message: "a", Partition: "g", Lock: given.Lock}) {
			t.Errorf("%s: got %+v, %+v and %+v", name, poll, given, removal)
		}
	}
}

func TestABatchFailsEntryByEntry(t *testing.T) {
	p := canned(t, map[string]string{
		`[{"Id":"2","ReceiptHandle":"r2","VisibilityTimeout":5},{"Id":"4","VisibilityTimeout":0}]`: `{"Successful": [{"Id": "4"}], "Failed": [` +
			`{"Id": "2", "Code": "InvalidParameterValue", "SenderFault": true, "Message": "Reason: The receipt handle has expired."}]}`,
	}, func(e *wire.Event) {
		if e.Can.Has(wire.CanFake) && e.Seq%2 == 0 { // after Connect, the first and the third
			e.Action.Verb = map[uint64]wire.Verb{2: wire.Refuse, 4: wire.Fake}[e.Seq]
		}
	})
	got := send(p.Addr, "ChangeMessageVisibilityBatch", `{"Entries": [{"Id":"1","VisibilityTimeout":5}, {"Id":"2","ReceiptHandle":"r2","VisibilityTimeout":5},`+
		`{"Id":"3","VisibilityTimeout":5}, {"Id":"4","VisibilityTimeout":0}]}`)
	if !strings.HasPrefix(got, `200 {"Successful":[{"Id":"4"},{"Id":"3"}],"Failed":[{"Id":"2"`) || !strings.Contains(got, `{"Id":"1","SenderFault":false,"Code":"InternalError"`) {
		t.Errorf("got %s", got)
	}
	var replies []string
	for _, e := range p.Events() {
		if e.Side == wire.Reply {
			replies = append(replies, fmt.Sprint(e.Ref-1, " ", e.Op, " ", e.Refusal, " ", e.Forged))
		}
	}
	if want := []string{"2 renew lock-lost false", "4 settle  false", "1 renew failed true", "3 renew  true"}; !slices.Equal(replies, want) {
		t.Errorf("got %q, want %q", replies, want)
	}
}

func TestOnlyTheServicesOwnFailureLeavesAnEntryUncertain(t *testing.T) {
	p := canned(t, map[string]string{"SendMessageBatch": `{"Successful": [{"Id": "6"}], "Failed": [{"Id": "1", "Code": "InternalError", "SenderFault": false},` +
		`{"Id": "2", "Code": "Novel", "SenderFault": false}, {"Id": "3", "Code": "ServiceUnavailable", "SenderFault": false},` +
		`{"Id": "4", "Code": "Novel", "SenderFault": true}, {"Id": "5", "Code": "InvalidMessageContents", "SenderFault": true}]}`,
	}, func(e *wire.Event) {
		if e.Is(wire.Publish, wire.Request) && e.Items[0].Partition == "refused" {
			e.Action.Verb = wire.Refuse
		}
	})
	send(p.Addr, "SendMessageBatch", `{"Entries": [{"Id":"1"}, {"Id":"2"}, {"Id":"3"}, {"Id":"4"}, {"Id":"5"}, {"Id":"6"}, {"Id":"7","MessageGroupId":"refused"}]}`)
	replies := eventsOf(p, wire.Publish, wire.Reply)
	if len(replies) != 7 || replies[6].Code != "InternalError" {
		t.Fatalf("got %+v", replies)
	}
	for i, e := range replies {
		if e.Uncertain != (i < 2) {
			t.Errorf("entry %d, with the code %q: uncertain is %t", i+1, e.Code, e.Uncertain)
		}
	}
}

func TestAShorterTimeoutGivesTheMessageBack(t *testing.T) {
	p := canned(t, map[string]string{"ReceiveMessage": jsonMessages, "ChangeMessageVisibility": "{}"}, nil)
	send(p.Addr, "ReceiveMessage", `{"VisibilityTimeout": 300}`)
	for _, c := range []struct {
		seconds time.Duration
		want    string
	}{{300, "renew "}, {600, "renew "}, {400, "settle abandon"}} {
		send(p.Addr, "ChangeMessageVisibility", fmt.Sprintf(`{"ReceiptHandle": "r", "VisibilityTimeout": %d}`, c.seconds))
		events := p.Events()
		if e := events[len(events)-1]; fmt.Sprint(e.Op, " ", e.Outcome) != c.want || (e.Items[0].Until-e.At).Round(time.Minute/3) != c.seconds*time.Second {
			t.Errorf("%d seconds gave %+v", c.seconds, e)
		}
	}
}

func TestASendHasItsDelayAndItsGroup(t *testing.T) {
	p := canned(t, map[string]string{"SendMessage": "{}"}, nil)
	send(p.Addr, "SendMessage", `{"MessageBody": "g", "MessageGroupId": "g", "DelaySeconds": 900}`)
	send(p.Addr, "", "Action=SendMessage&MessageBody=g&MessageGroupId=g&DelaySeconds=900")
	for _, e := range eventsOf(p, wire.Publish, wire.Reply) {
		if item := e.Items[0]; item.Until < 900*time.Second || item.Key != item.Digest {
			t.Errorf("got %+v", item)
		}
	}
}

func TestABodyOfTooManyValuesIsNotDecoded(t *testing.T) {
	for _, c := range []struct {
		action, body string
		blind        bool
	}{
		{"SendMessageBatch", `{"Entries":[` + strings.Repeat("{},", 2*maxValues) + "{}]}", true},
		{"", "Action=SendMessage" + strings.Repeat("&a=", 2*maxValues), true},
		{"SendMessage", `{"MessageBody":"\"` + strings.Repeat(",", 2*maxValues) + `"}`, false},
	} {
		p := canned(t, map[string]string{c.body: "{}"}, nil)
		got := send(p.Addr, c.action, c.body)
		if blind := slices.ContainsFunc(p.Events(), func(e wire.Event) bool { return e.Kind == wire.Blind }); got != "200 {}" || blind != c.blind {
			t.Errorf("%.30s gave %s, blind: %v", c.body, got, blind)
		}
	}
}

func TestADuplicateHasItsOwnReceiptAndKeepsWithinTheMaximum(t *testing.T) {
	for most, want := range map[int][]int{1: {1, 1}, 2: {2}} {
		for action, c := range map[string]struct{ messages, receive string }{
			"ReceiveMessage": {jsonMessages, `{"VisibilityTimeout": 9, "MaxNumberOfMessages": %d}`},
			"":               {queryMessages, "Action=ReceiveMessage&VisibilityTimeout=9&MaxNumberOfMessages=%d"},
		} {
			var first sync.Once
			p := canned(t, map[string]string{"ReceiveMessage": c.messages, `{"ReceiptHandle": "r"}`: "deleted"}, func(e *wire.Event) {
				if e.Op == wire.Deliver {
					first.Do(func() { e.Action.Verb = wire.Duplicate })
				}
			})
			var all string
			for _, count := range want {
				got := send(p.Addr, action, fmt.Sprintf(c.receive, most))
				if all += got; strings.Count(got, "m1") != count {
					t.Errorf("a receive of %d got %s", most, got)
				}
			}
			got := send(p.Addr, "DeleteMessage", `{"ReceiptHandle": "r`+copyMark+`"}`)
			if strings.Count(all, "r"+copyMark) != 1 || got != "200 deleted" || eventsOf(p, wire.Settle, wire.Request)[0].Items[0].Message != "a" {
				t.Errorf("after %s, the delete gave %s", all, got)
			}
		}
	}
}

func TestAThrottledBatchIsThrottledWhole(t *testing.T) {
	p := canned(t, nil, func(e *wire.Event) {
		if e.Can.Has(wire.CanThrottle) {
			e.Action.Verb = wire.Throttle
		}
	})
	got := send(p.Addr, "", "Action=DeleteMessageBatch&DeleteMessageBatchRequestEntry.1.Id=a&DeleteMessageBatchRequestEntry.2.Id=b")
	requests, replies := eventsOf(p, wire.Settle, wire.Request), eventsOf(p, wire.Settle, wire.Reply)
	if !strings.Contains(got, "<Code>RequestThrottled</Code>") || requests[1].Reaches() || replies[1].Refusal != wire.Busy || !replies[1].Forged {
		t.Errorf("got %s after %+v and %+v", got, requests, replies)
	}
}

func TestAHurriedPollDoesNotWait(t *testing.T) {
	p := canned(t, map[string]string{`"WaitTimeSeconds":0`: "{}", "WaitTimeSeconds=0": "<R/>"}, func(e *wire.Event) { e.Action.Hurry = e.Can.Has(wire.CanHurry) })
	if got := send(p.Addr, "ReceiveMessage", `{"WaitTimeSeconds": 20}`) + send(p.Addr, "GET", "Action=ReceiveMessage"); got != "200 {}200 <R/>" {
		t.Errorf("got %s", got)
	}
}

func TestQueueURLsLeadBackToTheProxy(t *testing.T) {
	answers := map[string]string{
		"ListQueues":  `{"QueueUrls": ["https://far.test/1/a","https:\/\/far.test:8\/1\/b"]}`,
		"CreateQueue": `<R xmlns="http://queue.test/doc/"><QueueUrl>https://far.test/1/a</QueueUrl></R>`,
	}
	p := canned(t, answers, nil)
	got := strings.ReplaceAll(send(p.Addr, "ListQueues", "{}")+send(p.Addr, "", "Action=CreateQueue"), p.Addr, "ADDR")
	if want := `200 {"QueueUrls": ["http://ADDR/1/a","http://ADDR\/1\/b"]}200 <R xmlns="http://queue.test/doc/"><QueueUrl>http://ADDR/1/a</QueueUrl></R>`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestWhatIsNotUnderstoodPassesUntouched(t *testing.T) {
	for _, c := range [][2]string{{"Frobnicate", `{"b":1,  "a":2}`}, {"SendMessage", `{"secret`}, {"", "secret=%zz"}, {"", "Action=a+secret"}, {"DeleteMessageBatch", `{"Entries":[]}`}} {
		p := canned(t, map[string]string{c[1]: "as it was"}, nil)
		if got := send(p.Addr, c[0], c[1]); got != "200 as it was" || len(eventsOf(p, wire.Other, wire.Reply)) != 1 || strings.Contains(fmt.Sprint(p.Events()), "secret") {
			t.Errorf("%q gave %s and %+v", c, got, p.Events())
		}
	}
}

func TestEnvKeepsSDKsOffTheNetwork(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "own")
	local := relaytest.Start(t, Protocol, protocols.Upstream{Addr: "127.0.0.1:1", URL: &url.URL{Path: "/42"}, Local: t}, nil)
	if local.Env["AWS_EC2_METADATA_DISABLED"] != "true" || local.Env["AWS_ACCESS_KEY_ID"] != "skewproxy" || local.Env["SQS_QUEUE_URL"] != "http://"+local.Addr+"/42/orders" {
		t.Errorf("with a local broker: %v", local.Env)
	}
	if env := canned(t, nil, nil).Env; env["AWS_EC2_METADATA_DISABLED"] != "true" || env["AWS_ACCESS_KEY_ID"] != "" {
		t.Errorf("with the client's signature passed on: %v", env)
	}
}

func TestCodes(t *testing.T) {
	for _, code := range append(Protocol.Codes(wire.Poll, ""), "", "500", "429", "AWS.SimpleQueueService.NonExistentQueue") {
		if err := checkCode(code); err != nil {
			t.Error(err)
		}
	}
	for _, code := range []string{"200", "ServerBusy"} {
		if err := checkCode(code); err == nil || !strings.Contains(err.Error(), "RequestThrottled") {
			t.Errorf("%q gave %v", code, err)
		}
	}
}

func FuzzDialects(f *testing.F) {
	for _, seed := range []string{
		jsonMessages, queryMessages, `{"Entries":[{"Id":"1"},{"Id":"2","MessageAttributes":{"a":{"BinaryValue":"AA=="}}}]}`,
		"Action=SendMessageBatch&SendMessageBatchRequestEntry.1.Id=1&SendMessageBatchRequestEntry.2.Id=2",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, target := range []string{"", "AmazonSQS.SendMessageBatch"} {
			req := httprelay.NewRequest(http.MethodPost, &url.URL{Path: "/"})
			req.SetHeader("Content-Type", formType)
			req.SetHeader("X-Amz-Target", target)
			req.SetBody(body)
			d := dialectOf(req)
			_, _, _ = d.messages(shiftTimestamps(body, time.Hour))
			_, _ = d.results("SendMessageBatch", body)
			if form, err := d.read(req); err == nil && len(form.input().Entries) > 1 {
				form.keepEntries([]int{1})
				if _, err := d.read(req); err != nil {
					t.Errorf("a cut batch can't be read: %v", err)
				}
			}
		}
	})
}
