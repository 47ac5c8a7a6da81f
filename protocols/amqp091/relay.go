package amqp091

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/amqp091/internal/frame"
	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
	"github.com/skewproxy/skewproxy/wire"
)

// relay is what the connections of one client share.
type relay struct {
	hop protocols.Hop
	// timeout is the broker's consumer timeout, which it notices up to slack late.
	timeout, slack time.Duration
	// heartbeat is the interval to propose in the broker's place, or 0.
	heartbeat time.Duration
	alarm     alarm
	numbers   *messageNumbers
	// run tells this run's messages from those of other runs of the scenario.
	run string
}

// Env keeps the upstream's account, virtual host and options.
func (r *relay) Env() map[string]string {
	u := *r.hop.Upstream().URL
	u.Scheme, u.Host = "amqp", r.hop.Addr()
	if r.hop.TLS() {
		u.Scheme = "amqps"
	}
	return map[string]string{"AMQP_URL": u.String()}
}

func (r *relay) Serve(ctx context.Context, client protocols.Conn) error {
	greeting, err := readGreeting(client)
	if greeting == nil {
		return err
	}
	broker, err := client.Dial(ctx)
	if err != nil {
		return err
	}
	if _, err := broker.Write(greeting); err != nil {
		return fmt.Errorf("greet the broker: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &session{relay: r, conn: client, done: ctx.Done(), channels: map[uint16]*channel{0: {}}}
	s.toBroker = newDirection(s, wire.Request, client, broker)
	s.toClient = newDirection(s, wire.Reply, broker, client)
	defer s.markChannelsClosed()
	return pipe.Both(ctx, client, broker, s.toBroker.run, s.toClient.run)
}

// readGreeting reads the client's protocol header. It returns nil if the client closes without
// sending anything, as a health check does. A client of another protocol is sent the AMQP
// 0-9-1 header and refused.
func readGreeting(client io.ReadWriter) ([]byte, error) {
	greeting := make([]byte, len(frame.Greeting))
	if _, err := io.ReadFull(client, greeting); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the client's protocol header: %w", err)
	}
	spoken := pipe.Recognise(greeting)
	if spoken == "AMQP 0-9-1" {
		return greeting, nil
	}
	_, _ = io.WriteString(client, frame.Greeting) // it is turned away in any case
	switch spoken {
	case "":
		return nil, errors.New("the client did not begin with an AMQP 0-9-1 protocol header")
	case "TLS":
		return nil, errors.New("the client speaks TLS to a listener for plain AMQP 0-9-1; pass --tls, or connect with amqp://")
	case "AMQP 1.0":
		return nil, errors.New("the client speaks AMQP 1.0 to a listener for AMQP 0-9-1; use protocol: amqp10")
	default:
		return nil, fmt.Errorf("the client speaks %s to a listener for AMQP 0-9-1", spoken)
	}
}
