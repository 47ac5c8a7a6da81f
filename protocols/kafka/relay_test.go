package kafka

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/skewproxy/skewproxy/internal/brokers"
	local "github.com/skewproxy/skewproxy/internal/brokers/kafka"
	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/proxy/certs"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/kafka/internal/shape"
	"github.com/skewproxy/skewproxy/wire"
)

func everyAPI(yield func(*api) bool) {
	for _, versions := range knownAPIs() {
		for i := range versions {
			if !yield(&versions[i]) {
				return
			}
		}
	}
}

// sample gives every list of a message one element.
func sample[T any](msg T) T {
	fill(reflect.ValueOf(msg).Elem())
	shape.Set(shape.Root(msg), "Acks", int16(-1))
	return msg
}

func fill(v reflect.Value) {
	for _, list := range v.Fields() {
		if list.Kind() == reflect.Slice && list.Type().Elem().Kind() != reflect.Uint8 {
			if list.Set(reflect.MakeSlice(list.Type(), 1, 1)); list.Index(0).Kind() == reflect.Struct {
				fill(list.Index(0))
			}
		}
	}
}

func sampleRequest(a *api) kmsg.Request { return sample(a.newRequest()) }

func TestEveryAPIPassesAsItCame(t *testing.T) {
	p, client, broker := between(t, nil)
	for a := range everyAPI {
		// The bytes after the message are what kmsg would drop.
		sent := framed(append(requestFrame(sampleRequest(a), 1)[lengthSize:], "more"...))
		answered := framed(append(responseFrame(sample(a.newResponse()), 1)[lengthSize:], "more"...))
		client.write(sent)
		got := broker.read()
		if broker.write(answered); !bytes.Equal(got, sent) || !bytes.Equal(client.read(), answered) {
			t.Errorf("%s v%d was changed", a.name, a.version)
		}
	}
	for _, e := range p.Events() {
		if e.Note != "" {
			t.Errorf("%s: %s", e.Native, e.Note)
		}
	}
}

func TestEveryAPICarriesWhatItSaysItCan(t *testing.T) {
	const code = 41
	hasCode := func(resp kmsg.Response) bool {
		return slices.ContainsFunc(slices.Collect(shape.Nodes(resp)), func(n shape.Node) bool { return shape.Get[int16](n, "ErrorCode") == code })
	}
	for _, c := range []struct {
		side  wire.Side
		verb  wire.Verb
		shows func(kmsg.Response) bool
	}{
		{wire.Reply, wire.Throttle, func(resp kmsg.Response) bool { return shape.Get[int32](shape.Root(resp), "ThrottleMillis") == -2 }},
		{wire.Request, wire.Refuse, hasCode},
		{wire.Reply, wire.Refuse, hasCode},
	} {
		able := make(chan bool, 1)
		_, client, broker := between(t, func(e *wire.Event) {
			if e.Side == c.side && e.Native != "" && !e.Forged {
				if able <- e.Can.Has(c.verb.Ability()); e.Can.Has(c.verb.Ability()) {
					e.Action = wire.Action{Verb: c.verb, Code: strconv.Itoa(code), Time: -1500 * time.Microsecond}
				}
			}
		})
		carried := 0
		for a := range everyAPI {
			req := sampleRequest(a)
			client.write(requestFrame(req, 7))
			broker.write(responseFrame(sample(apiOf(broker.read()).newResponse()), 7))
			if shown, can := c.shows(client.answer(req, 7)), <-able; shown != can {
				t.Errorf("%s on the %s of %s v%d: can %t, shown %t", c.verb, c.side, a.name, a.version, can, shown)
			} else if can {
				carried++
			}
		}
		if carried < 250 {
			t.Errorf("%s on the %s reached only %d versions", c.verb, c.side, carried)
		}
	}
}

func TestEveryAdvertisedAddressIsRewritten(t *testing.T) {
	_, client, broker := between(t, nil)
	ports := map[int32]bool{}
	for _, key := range []kmsg.Key{kmsg.Metadata, kmsg.FindCoordinator, kmsg.DescribeCluster, kmsg.Produce, kmsg.Fetch, kmsg.ShareFetch, kmsg.ShareAcknowledge} {
		for _, a := range knownAPIs()[key] {
			resp := sample(a.newResponse())
			for n := range shape.Nodes(resp) {
				shape.Set(n, "Host", "broker.invalid")
				shape.Set(n, "Port", int32(9))
			}
			client.write(requestFrame(sampleRequest(&a), 1))
			broker.read()
			broker.write(responseFrame(resp, 1))
			frame := client.read()
			if bytes.Contains(frame, []byte("broker.invalid")) {
				t.Errorf("%s v%d names the broker", a.name, a.version)
			}
			for n := range shape.Nodes(decodeResponse(frame, &a).body) {
				if shape.Get[string](n, "Host") == "127.0.0.1" {
					ports[shape.Get[int32](n, "Port")] = true
				}
			}
		}
	}
	if len(ports) != 1 || ports[9] {
		t.Errorf("one broker got the listeners %v", ports)
	}
}

func TestAdvertisedHostAndPorts(t *testing.T) {
	free, err := brokers.FreePorts(1)
	check(t, err)
	fixed := with(settings{Advertise: "proxy.test", Ports: portRange{uint64(free[0]), uint64(free[0])}})
	b := dial(t, start(t, 0, nil, fixed).Addr).ask(&kmsg.MetadataRequest{Version: 9}).(*kmsg.MetadataResponse).Brokers[0]
	if b.Host != "proxy.test" || int(b.Port) != free[0] {
		t.Fatalf("got %s:%d, want proxy.test:%d", b.Host, b.Port, free[0])
	}
	dial(t, net.JoinHostPort("127.0.0.1", strconv.Itoa(free[0]))).ask(&kmsg.ApiVersionsRequest{})

	crowded := relaytest.Start(t, Protocol, startCluster(t, local.Options{Nodes: 2}, 0), nil, fixed)
	client := dial(t, crowded.Addr)
	client.write(requestFrame(&kmsg.MetadataRequest{Version: 9}, 1))
	client.isClosed()
	logs(t, crowded, "no port is free in")
}

func logs(t *testing.T, p *relaytest.Proxy, want string) {
	t.Helper()
	p.Await(func(e *wire.Event) bool { return e.Op == wire.Close })
	if !strings.Contains(p.Log(), want) {
		t.Errorf("the log says %q, want %q", p.Log(), want)
	}
}

func TestSettingsAreChecked(t *testing.T) {
	for text, want := range map[string]portRange{"9093": {9093, 9093}, "9093..9095": {9093, 9095}, "9093 - 9095": {9093, 9095}, "9..1": {}, "0": {}, "1..70000": {}} {
		var got portRange
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == portRange{}) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for host, valid := range map[string]bool{"proxy": true, "::1": true, "[::1]": true, "proxy:9092": false} {
		if err := (&settings{Advertise: host}).Validate(); (err == nil) != valid {
			t.Errorf("%q: %v", host, err)
		}
	}
}

func TestApiVersionsIsCappedAtWhatCanBeRead(t *testing.T) {
	_, client, broker := between(t, nil)
	req := &kmsg.ApiVersionsRequest{Version: 3}
	for _, resp := range []*kmsg.ApiVersionsResponse{{Version: 3}, {Version: 0, ErrorCode: 35}} {
		resp.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: 1, MaxVersion: 99}, {ApiKey: 1000, MaxVersion: 99}}
		client.write(requestFrame(req, 1))
		broker.read()
		broker.write(responseFrame(resp, 1))
		if keys := client.answer(req, 1).(*kmsg.ApiVersionsResponse).ApiKeys; keys[0].MaxVersion != new(kmsg.FetchRequest).MaxVersion() || keys[1].MaxVersion != 99 {
			t.Errorf("v%d offers %+v", resp.Version, keys)
		}
	}
}

func TestWhatIsUnknownPassesUntouched(t *testing.T) {
	for header, blinds := range map[string]bool{"\x03\xe8\x00\x00": false, "\x00\x12\x00\x63": false, "\x00\x00\x00\x63": true, "\x00\x00\x00\x09": true} {
		p, client, broker := between(t, nil)
		sent, answered := framed([]byte(header+"\x00\x00\x00\x05anything")), framed([]byte("\x00\x00\x00\x05whatever"))
		client.write(sent)
		got := broker.read()
		if broker.write(answered); !bytes.Equal(got, sent) || !bytes.Equal(client.read(), answered) {
			t.Errorf("%q was changed", header)
		}
		p.Await(func(e *wire.Event) bool { return e.Is(wire.Other, wire.Reply) })
		if got := slices.ContainsFunc(p.Events(), func(e wire.Event) bool { return e.Kind == wire.Blind }); got != blinds {
			t.Errorf("%q: blind is %t", header, got)
		}
	}
}

func TestAnImpossibleFrameEndsOnlyItsConnection(t *testing.T) {
	for sent, want := range map[string]string{
		"\x16\x03\x01\x02\x00\x01\x00\x01": "speaks TLS to a plain listener",
		"GET / HTTP/1.1\r\n":               "speaks HTTP, not Kafka",
		"\xff\xff\xff\xfe":                 "impossible length -2",
		"\x00\x00\x00\x02ab":               "impossible length 2",
		"\x7f\xff\xff\xff":                 "over the limit of 256 MiB",
		"\x0f\xff\xff\xffab":               "in the middle of a frame",
	} {
		p := start(t, 0, nil)
		good, bad := dial(t, p.Addr), dial(t, p.Addr)
		bad.write([]byte(sent))
		_ = bad.Conn.(*net.TCPConn).CloseWrite()
		bad.isClosed()
		logs(t, p, want)
		good.ask(&kmsg.ApiVersionsRequest{})
	}
}

func TestTheLocalBrokerSurvivesAnUnknownAPI(t *testing.T) {
	p := start(t, 0, nil)
	bad := dial(t, p.Addr)
	bad.write(framed([]byte("\x03\xe8\x00\x00\x00\x00\x00\x01\xff\xff")))
	bad.isClosed()
	dial(t, p.Addr).ask(&kmsg.ApiVersionsRequest{})
}

func TestSASLPassesAndLeavesNoTrace(t *testing.T) {
	const password = "dummy-password"
	for _, mechanism := range []sasl.Mechanism{
		plain.Auth{User: "u", Pass: password}.AsMechanism(), scram.Auth{User: "u", Pass: password}.AsSha256Mechanism(),
	} {
		fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser(mechanism.Name(), "u", password), kfake.SeedTopics(1, "orders"))
		check(t, err)
		t.Cleanup(fake.Close)
		p := relaytest.Start(t, Protocol, protocols.Upstream{Addr: fake.ListenAddrs()[0]}, nil)
		client, ctx := newClient(t, p.Addr, kgo.SASL(mechanism))
		check(t, client.ProduceSync(ctx, kgo.StringRecord("secret body")).FirstErr())
		p.Await(func(e *wire.Event) bool { return e.Is(wire.Auth, wire.Reply) && e.Native == "SaslAuthenticate" })
		if seen := fmt.Sprint(p.Events(), p.Log()); strings.Contains(seen, password) || strings.Contains(seen, "secret body") {
			t.Errorf("%s: the events hold a secret", mechanism.Name())
		}
	}
}

func TestBareTokensFollowAVersion0Handshake(t *testing.T) {
	p, client, broker := between(t, nil)
	handshake, list := &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"}, &kmsg.MetadataRequest{Version: 1}
	for _, turn := range [][2][]byte{
		{requestFrame(handshake, 1), responseFrame(handshake.ResponseKind(), 1)},
		{framed([]byte("n,,n=user,r=nonce")), framed([]byte("r=nonce,s=salt,i=4096"))},
		{framed(nil), framed(nil)},
		{framed([]byte("\x00Alice\x00dummy")), framed(nil)},
		{requestFrame(list, 2), responseFrame(list.ResponseKind(), 2)},
	} {
		client.write(turn[0])
		got := broker.read()
		if broker.write(turn[1]); !bytes.Equal(got, turn[0]) || !bytes.Equal(client.read(), turn[1]) {
			t.Fatalf("%q was changed", turn)
		}
	}
	var natives []string
	for _, e := range p.Events()[1:] {
		natives = append(natives, e.Native)
	}
	if want := []string{"SaslHandshake", "SaslHandshake", "Metadata", "Metadata"}; !slices.Equal(natives, want) {
		t.Errorf("observed %q, want %q", natives, want)
	}
}

func TestAnIdleConnectionIsClosedButNotALongPoll(t *testing.T) {
	p := start(t, 0, nil, with(settings{IdleTimeout: 300 * time.Millisecond}))
	client := dial(t, p.Addr)
	client.ask(fetch(700, 0))
	client.isClosed()
	if closing := p.Await(func(e *wire.Event) bool { return e.Op == wire.Close }); closing.Side != wire.Reply || closing.At < time.Second {
		t.Errorf("closed by the %s side at %s", closing.Side, closing.At)
	}
}

func TestCodes(t *testing.T) {
	for text, want := range map[string]int16{
		"ILLEGAL_GENERATION": 22, "IllegalGeneration": 22, "22": 22, "-1": -1, "NOT_LEADER_OR_FOLLOWER": 6, "not-leader-for-partition": 6,
		"9999": 9999, "0": 0, "NONSENSE": 0, "70000": 0,
	} {
		if got, err := parseCode(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
	for a := range everyAPI {
		for _, code := range transientCodes(a.op, a.name) {
			check(t, checkCode(code))
		}
	}
	if got := wholeMillis(1000 * 24 * time.Hour); got != math.MaxInt32 {
		t.Errorf("a huge throttle is %d", got)
	}
}

func FuzzFrames(f *testing.F) {
	for a := range everyAPI {
		if a.op != wire.Other && a.version%4 == 1 {
			f.Add(requestFrame(sampleRequest(a), 1), responseFrame(sample(a.newResponse()), 1))
		}
	}
	f.Fuzz(func(_ *testing.T, request, response []byte) {
		if len(request) < lengthSize+requestHeaderSize || len(response) < lengthSize+responseHeaderSize {
			return
		}
		c, _ := newCluster(quietHop{}, settings{})
		l, x, e := newConnection(c, quietConn{}, nil), &exchange{api: apiOf(request)}, new(wire.Event)
		req, _ := decodeRequest(request, x.api)
		l.describeRequest(e, x, req.body)
		resp := l.responseTo(x, response)
		if l.describeResponse(e, x, resp.body); e.Can.Has(wire.CanRefuse) {
			l.applyReplyAction(&wire.Action{Verb: wire.Refuse, Items: []int{0}}, x, &resp)
			resp.encode()
		}
	})
}

type quietHop struct{ protocols.Hop }

func (quietHop) Addr() string                 { return "127.0.0.1:1" }
func (quietHop) Upstream() protocols.Upstream { return protocols.Upstream{} }
func (quietHop) Now() time.Duration           { return 0 }
func (quietHop) Needs() wire.Feature          { return wire.Digests }
func (quietHop) Digest(...[]byte) string      { return "digest" }

type quietConn struct{ protocols.Conn }

func (quietConn) Target() string      { return "" }
func (quietConn) Blind(string)        {}
func (quietConn) Observe(*wire.Event) {}

func TestTLSOnBothSides(t *testing.T) {
	ca, err := certs.New()
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca.PEM())
	fake, err := kfake.NewCluster(kfake.TLS(ca.Server()), kfake.SeedTopics(1, "orders"))
	check(t, err)
	t.Cleanup(fake.Close)
	upstream := protocols.Upstream{Addr: fake.ListenAddrs()[0], TLS: true}
	p := relaytest.Start(t, Protocol, upstream, nil, func(c *proxy.Config) { c.TLS, c.Roots = ca.Server(), roots })
	client, ctx := newClient(t, p.Addr, kgo.DialTLSConfig(&tls.Config{RootCAs: roots}))
	check(t, client.ProduceSync(ctx, kgo.StringRecord("m1")).FirstErr())
	p.Await(func(e *wire.Event) bool { return e.Is(wire.Publish, wire.Reply) })
}

func TestTheLocalBrokerSendsNoNullMetadata(t *testing.T) {
	client := dial(t, start(t, 0, nil).Addr)
	client.ask(&kmsg.OffsetCommitRequest{Version: 5, Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "orders", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: 1}}},
	}})
	req := &kmsg.OffsetFetchRequest{Version: 7, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0, 1}}}}
	if got := client.ask(req).(*kmsg.OffsetFetchResponse).Topics[0].Partitions; got[0].Metadata == nil || got[1].Metadata == nil {
		t.Errorf("got %+v", got)
	}
}

func TestTheLocalBrokerGivesANewTopicsSettingsASource(t *testing.T) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: "new", NumPartitions: 1, ReplicationFactor: 1}
	topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: new("compact")}}
	resp := dial(t, start(t, 0, nil).Addr).ask(&kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{topic}})
	if got := resp.(*kmsg.CreateTopicsResponse).Topics[0].Configs; len(got) == 0 || got[0].Source < 0 {
		t.Errorf("got %+v", got)
	}
}

func TestTheLocalBrokerSendsNoNullListOfReplicas(t *testing.T) {
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 10, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: "orders"}}}
	got := dial(t, start(t, 0, nil).Addr).ask(req).(*kmsg.DescribeTopicPartitionsResponse).Topics[0].Partitions[0]
	if got.EligibleLeaderReplicas == nil || got.LastKnownELR == nil {
		t.Errorf("got %+v", got)
	}
}
