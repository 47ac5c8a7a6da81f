package rabbitmq

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

// declare makes a queue, with its exchanges and bindings.
func declare(ch *amqp.Channel, queue string, t brokers.Topology) error {
	for _, x := range t.Exchanges {
		kind := cmp.Or(string(x.Type), amqp.ExchangeDirect)
		if err := ch.ExchangeDeclare(x.Name, kind, isDurable(x.Durable), false, false, false, arguments(x.Arguments)); err != nil {
			return fmt.Errorf("declare exchange %q: %w", x.Name, err)
		}
	}
	if _, err := ch.QueueDeclare(queue, isDurable(t.Durable), false, false, false, arguments(t.Arguments)); err != nil {
		return err
	}
	for _, b := range t.Bindings {
		if err := ch.QueueBind(queue, b.Key, b.Exchange, false, arguments(b.Arguments)); err != nil {
			return fmt.Errorf("bind it to exchange %q: %w", b.Exchange, err)
		}
	}
	return nil
}

func isDurable(setting *bool) bool { return setting == nil || *setting }

// arguments gives each value the type that RabbitMQ expects. A whole number or a
// boolean is sent as one, unless the argument names an exchange or a routing key.
func arguments(texts map[string]string) amqp.Table {
	table := amqp.Table{}
	for name, text := range texts {
		number, err := strconv.ParseInt(text, 10, 64)
		switch {
		case strings.HasSuffix(name, "-exchange") || strings.HasSuffix(name, "-routing-key"):
			table[name] = text
		case err == nil:
			table[name] = number
		case text == "true" || text == "false":
			table[name] = text == "true"
		default:
			table[name] = text
		}
	}
	return table
}
