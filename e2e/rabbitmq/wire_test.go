package rabbitmq_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

const everyPublishFault = `
proxies: {rabbit: {protocol: amqp091}}
faults:
  - {type: error, code: nack, match: {op: publish, nth: 2}}
  - {type: error, code: NO_ROUTE, match: {op: publish, nth: 4}}
  - {type: block, lasts: 200ms, match: {op: publish, nth: 6}}
  - {type: delay, by: 100ms, side: reply, match: {op: publish, nth: 5}}
  - {type: detach, match: {op: publish, nth: 9}}
  - {type: error, code: 320, match: {op: publish, nth: 11}}
  - {type: fake-ok, match: {native: queue.declare, nth: 2}}
assertions: [{type: no-loss}]
driver: {workload: {role: produce, count: 8}}
`

const everyDeliveryFault = `
proxies: {rabbit: {protocol: amqp091}}
faults:
  - {type: drop, match: {op: deliver, nth: 1}}
  - {type: duplicate, match: {op: deliver, nth: 3}}
  - {type: delay, by: 50ms, match: {op: settle, every: 2}}
  - {type: detach, scope: consumer, match: {op: deliver, nth: 6}}
  - {type: error, match: {op: subscribe, nth: 2}}
  - {type: detach, match: {op: deliver, nth: 10}}
assertions: [{type: lock-renewal}]
until: {op: settle, messages: 12, quiet: 3s}
driver: {workload: {role: consume, handler: 20ms}}
`

// Wireshark's dissector judges what the proxy writes to each peer, and the real
// broker judges that it is consistent: it must never close anything with an error.
func TestFramesThatWeWriteAreWellFormedAndConsistent(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scenario string
		before   int
		after    []string
		toClient []string
	}{
		"publish": {everyPublishFault, 0, strings.Fields("m1 m2 m3 m4 m5 m6 m7 m8"),
			[]string{"Basic.Nack", "Basic.Return", "Connection.Blocked", "Connection.Unblocked", "Channel.Close reply=PRECONDITION_FAILED", "Connection.Close reply=CONNECTION_FORCED"}},
		"consume": {everyDeliveryFault, 12, nil, []string{"Basic.Cancel", "Channel.Close reply=NOT_FOUND"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, listen := withQueue(t, c.before, time.Hour), harness.FreeAddr(t)
			front, back := harness.Capture(t, listen), harness.Capture(t, broker.Addr)
			via := func(tap *harness.Tap) string { return strings.Replace(broker.URL, broker.Addr, tap.Addr, 1) }
			driver := slices.Concat([]string{"env", "AMQP_URL=" + via(front)}, goDriver(t, "backoff=50ms"))
			harness.Run(t, harness.File(t, "faults.yaml", c.scenario), driver, "--driver", "--listen", listen, "--upstream", via(back)).Passes(t)
			holds(t, broker, c.after...)

			front.WellFormed(t, "amqp")
			back.WellFormed(t, "amqp")
			seen := strings.Join(front.Fields(t, "amqp", "amqp", "_ws.col.Info"), "\n")
			for _, method := range c.toClient {
				if !strings.Contains(seen, method) {
					t.Errorf("tshark saw no %s in\n%s", method, seen)
				}
			}
			if complaints := back.Fields(t, "amqp", "amqp.method.arguments.reply_code > 200", "_ws.col.Info"); len(complaints) > 0 {
				t.Errorf("the broker complained: %q", complaints)
			}
		})
	}
}

// amqp-connection-manager does not wait for one confirm before it sends the next message.
func TestDelaysThatDifferDoNotReorderAChannel(t *testing.T) {
	t.Parallel()
	broker, scenario := withQueue(t, 0, time.Hour), harness.File(t, "delays.yaml", `
proxies: {rabbit: {protocol: amqp091}}
faults: [{type: delay, by: 1ms..300ms, match: {op: publish, every: 2}}]
assertions: [{type: in-order}, {type: no-loss}]
driver: {workload: {role: produce, count: 9}}
`)
	drive(t, broker, scenario, harness.Node(t, "rabbitmq", "connection-manager.js")).Passes(t)
	if got := strings.Join(broker.Drain(t, queue), " "); got != "m1 m2 m3 m4 m5 m6 m7 m8 m9" {
		t.Errorf("the queue holds %s", got)
	}
}

func TestEachSDKRecoversOverTLS(t *testing.T) {
	t.Parallel()
	for name, driver := range map[string][]string{
		"amqp091-go": goDriver(t),
		"amqplib":    harness.Node(t, "rabbitmq", "amqplib.js"),
		"pika":       {harness.Python, harness.Path("drivers", "python", "pika_driver.py")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := withQueue(t, 0, time.Hour)
			r := drive(t, broker, "rabbitmq/nacked-publish", driver, "--tls")
			r.Passes(t)
			r.Omits(t, "guest:guest", "\x00guest")
			drive(t, broker, "rabbitmq/consumer-cancelled", driver, "--tls").Passes(t)
		})
	}
}

func TestClientThatSpeaksSomethingElseIsNamedInTheLog(t *testing.T) {
	t.Parallel()
	const dial = "import os, socket, ssl\nhost, port = os.environ['SKEWPROXY_ADDR'].split(':')\ns = socket.create_connection((host, int(port)))\n"
	for says, speech := range map[string]string{
		"speaks AMQP 1.0": `s.sendall(b'AMQP\x03\x01\x00\x00'); s.recv(8); s.recv(1)`,
		"speaks TLS":      "ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(s, server_hostname='localhost')",
	} {
		r := harness.Judge(t, "run", "rabbitmq/control-consume", "--upstream", harness.RabbitMQ(t).Addr, "--", harness.Python, "-c", dial+speech)
		if r.Exit == 0 || !strings.Contains(r.Output, says) {
			t.Errorf("exit %d, and no line that says %q:\n%s", r.Exit, says, r.Output)
		}
	}
}

func TestDroppedAckHoldsUnderACumulativeOne(t *testing.T) {
	t.Parallel()
	const getAndAck = `
import os, pika
with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
    channel = connection.channel()
    tags = [channel.basic_get("skewproxy")[0].delivery_tag for _ in range(4)]
    channel.basic_ack(tags[0])
    channel.basic_ack(tags[3], multiple=True)
`
	broker, scenario := withQueue(t, 4, time.Hour), harness.File(t, "acks.yaml", `
proxies: {rabbit: {protocol: amqp091}}
faults: [{type: drop-delete, match: {nth: 1, every: 2}}]
`)
	harness.Run(t, scenario, []string{harness.Python, "-c", getAndAck}, "--upstream", broker.URL).Passes(t)
	holds(t, broker, "m1", "m3")
}
