package moto

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/installed"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLocalBroker(t *testing.T) {
	installed.OnPath(t, "moto")
	var pool brokers.Pool
	t.Cleanup(func() { check(t, pool.Close()) })
	started, err := New().Start(t.Context(), &pool, 1)
	check(t, err)
	a := started.(account)
	audit := func(queue string) (found []string, err error) {
		err = a.Audit(t.Context(), queue, func(s brokers.Stored) { found = append(found, fmt.Sprintf("%s:%s", s.Key, s.Body)) })
		return found, err
	}

	for queue, group := range map[string]string{"plain": "", "ordered.fifo": "g"} {
		t.Run("an audit leaves the messages of "+queue, func(t *testing.T) {
			check(t, a.Fill(t.Context(), brokers.Setup{Entity: queue, Messages: 22, Session: group}))
			check(t, a.Feed(t.Context(), queue, []brokers.Message{{Body: []byte("m1"), Partition: group, Headers: map[string]string{"a": "b"}}}))
			var want []string
			for i := range 23 {
				want = append(want, fmt.Sprintf("%s:m%d", group, i%22+1))
			}
			for range 2 {
				if got, err := audit(queue); !slices.Equal(got, want) || err != nil {
					t.Errorf("got %q, %v", got, err)
				}
			}
		})
	}
	t.Run("a queue that is only named is made once", func(t *testing.T) {
		if _, err := audit("named"); !errors.Is(err, brokers.ErrNoAudit) {
			t.Errorf("a missing queue gave %v", err)
		}
		check(t, a.EnsureQueue(t.Context(), "named"))
		large := brokers.Message{Body: []byte(strings.Repeat("x", 200<<10)), Headers: map[string]string{"tenant": "7"}}
		check(t, a.Feed(t.Context(), "named", slices.Repeat([]brokers.Message{large}, 6)))
		check(t, a.EnsureQueue(t.Context(), "named"))
		var answer struct{ Messages []message }
		check(t, a.ask(t.Context(), "ReceiveMessage", object{"QueueUrl": a.queueURL("named"), "MessageAttributeNames": []string{"All"}}, &answer))
		if got := fmt.Sprint(answer.Messages[0].MessageAttributes); got != "map[tenant:map[DataType:String StringValue:7]]" {
			t.Errorf("got %s", got)
		}
		if _, err := audit("named"); !errors.Is(err, brokers.ErrNoAudit) {
			t.Errorf("with a message in flight: %v", err)
		}
	})
}
