package sqs

import (
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

func TestVerdictsOnBoto3WithItsDefaults(t *testing.T) {
	t.Parallel()
	python, script := harness.PythonWith(t, "e2e/sqs/testdata/requirements.txt"), harness.Path("e2e", "sqs", "testdata", "consumer.py")
	lateReply := harness.File(t, "late-reply.yaml", `
proxies: {queue: {protocol: sqs}}
setup: {messages: 4}
faults: [{type: delay, by: 1s, side: reply, match: {native: DeleteMessageBatch, nth: 1}}]
assertions: [{type: idle-hang, after: 10s}]
until: {op: settle, messages: 4}
fail_fast: true
`)
	// No setup makes this queue, and the client believes itself in another region.
	onlyNamed := harness.File(t, "only-named.yaml", "proxies: {queue: {protocol: sqs}}\nuntil: {op: poll}\n")
	harness.Together(t, map[string]harness.Trial{
		"waits-a-minute-for-a-lost-receive": {Scenario: "sqs/lost-receive", Client: []string{python, script}},
		"goes-on-after-a-late-batch-reply":  {Scenario: lateReply, Client: []string{python, script}},
		"hangs-after-a-late-batch-reply":    {Scenario: lateReply, Client: []string{python, script, "hangs"}, Assertion: "idle-hang"},
		"finds-a-queue-that-it-only-names":  {Scenario: onlyNamed, Client: []string{"env", "AWS_DEFAULT_REGION=eu-west-1", python, script}},
	})
}
