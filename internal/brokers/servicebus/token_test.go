package servicebus

import (
	"fmt"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

// cbs returns a function that puts a token on a session's connection, and returns the reply's status.
func (b *bench) cbs(s *amqp.Session) func(audience string, life time.Duration) any {
	replies, requests := must(s.NewReceiver(b.ctx, "$cbs", nil)), must(s.NewSender(b.ctx, "$cbs", nil))
	return func(audience string, life time.Duration) any {
		b.ok(requests.Send(b.ctx, &amqp.Message{
			ApplicationProperties: map[string]any{"operation": "put-token", "name": "sb://localhost/" + audience},
			Value:                 fmt.Sprint("SharedAccessSignature sr=x&sig=x&se=", time.Now().Add(life).Unix()),
		}, nil))
		reply := must(replies.Receive(b.ctx, nil))
		b.ok(replies.AcceptMessage(b.ctx, reply))
		return reply.ApplicationProperties["status-code"]
	}
}

func TestAnExpiredTokenEndsOnlyItsOwnLinks(t *testing.T) {
	b := start(t, Defaults())
	s := b.session(nil)
	put := b.cbs(s)
	put("renewed", 4*time.Second)
	put("topic", 4*time.Second)
	expiring, renewed := must(s.NewReceiver(b.ctx, "Topic/Subscriptions/a", nil)), must(s.NewReceiver(b.ctx, "renewed", nil))
	put("renewed", time.Hour)

	_, err := expiring.Receive(b.ctx, nil)
	b.refused(err, server.Unauthorized)
	_, err = s.NewSender(b.ctx, "topic", nil)
	b.refused(err, server.Unauthorized)
	b.publish("renewed", "still served")
	must(renewed.Receive(b.ctx, nil))

	if status := put("topic", -time.Minute); status != int32(401) {
		t.Errorf("an expired token drew %v", status)
	}
	put("", time.Hour) // for the whole namespace
	must(s.NewSender(b.ctx, "topic", nil))
}

func TestTokenLifeEndsATokenEarly(t *testing.T) {
	options := Defaults()
	options.TokenLife = 100 * time.Millisecond
	b := start(t, options)
	s := b.session(nil)
	r := must(s.NewReceiver(b.ctx, "q", nil))
	b.cbs(s)("q", time.Hour)
	_, err := r.Receive(b.ctx, nil)
	b.refused(err, server.Unauthorized)
}
