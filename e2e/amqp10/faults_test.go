// Package amqp10 tests the AMQP 1.0 relay between real clients and RabbitMQ.
package amqp10

import (
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// eachClient runs a test with each roundtrip program, on a queue of its own.
func eachClient(t *testing.T, test func(t *testing.T, rabbit harness.Rabbit, queue string, client []string)) {
	for name, client := range map[string]func(*testing.T) []string{
		"go-amqp": func(t *testing.T) []string { return []string{harness.Build(t, "e2e", "./amqp10/roundtrip")} },
		"rhea":    func(t *testing.T) []string { return harness.Node(t, "amqp10", "roundtrip.js") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rabbit, queue := harness.RabbitMQ(t), strings.ReplaceAll(t.Name(), "/", "-")
			rabbit.Declare(t, queue, 0)
			test(t, rabbit, queue, client(t))
		})
	}
}

func TestAThousandMessagesUnderFaults(t *testing.T) {
	t.Parallel()
	eachClient(t, func(t *testing.T, rabbit harness.Rabbit, queue string, client []string) {
		listen := harness.FreeAddr(t)
		near, far := harness.Capture(t, listen), harness.Capture(t, rabbit.Addr)
		r := harness.Run(t, "e2e/amqp10/testdata/faults.yaml", append(client, "1000"), "--seed", "1",
			"--listen", listen, "--upstream", far.Addr, "--set", "entity="+queue, "--set", "tap="+near.Addr)
		r.Passes(t) // so the client exited 0 in time, and every fault fired
		r.Omits(t, "guest")
		if trace := r.Trace(t); strings.Contains(trace, `"code":"amqp:`) {
			t.Errorf("a peer raised an error: %.200s", trace[strings.Index(trace, `"code":"amqp:`):])
		}
		wellFormed(t, near)
		wellFormed(t, far)
	})
}

// wellFormed requires that tshark reads every frame. It does not join the frames
// of a long delivery, so it finds the message in the first of them cut short
// whoever sent it; a packet may have one such mark for each frame with more set.
func wellFormed(t *testing.T, tap *harness.Tap) {
	t.Helper()
	rows := tap.Fields(t, "amqp", "amqp || _ws.malformed", "_ws.malformed", "amqp.performative.arguments.more", "amqp.performative")
	transfers := 0
	for _, row := range rows {
		fields := strings.Split(row+"\t\t", "\t")
		if strings.Count(fields[0], "[Malformed") > strings.Count(fields[1], "True")+strings.Count(fields[1], "1") {
			t.Errorf("tshark: %s", row)
		}
		transfers += strings.Count(fields[2], "20")
	}
	if transfers < 2000 {
		t.Errorf("tshark read only %d transfers", transfers)
	}
}
