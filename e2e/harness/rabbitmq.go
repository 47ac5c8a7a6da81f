package harness

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Rabbit is a virtual host of the RabbitMQ that a test package shares. The
// broker starts on first use and stops when the tests have ended.
type Rabbit struct {
	Addr string // host:port, for AMQP 0-9-1 and 1.0
	URL  string // with the account, guest:guest, and the virtual host
}

var rabbit struct {
	sync.Mutex
	requests io.Writer
	answers  *bufio.Reader
	first    Rabbit
	err      error
}

// RabbitMQ returns the default virtual host, where tests must use queue names of
// their own. The AMQP 1.0 address of a queue is /queues/NAME.
func RabbitMQ(t testing.TB) Rabbit {
	t.Helper()
	program := Build(t, ".", "./internal/brokers/rabbitmq/standalone")
	rabbit.Lock()
	defer rabbit.Unlock()
	if rabbit.requests == nil {
		rabbit.first, rabbit.err = startRabbit(program)
	}
	if rabbit.err != nil {
		t.Fatal(rabbit.err)
	}
	return rabbit.first
}

// PrivateRabbitMQ returns a new, empty virtual host with the given consumer timeout.
func PrivateRabbitMQ(t testing.TB, consumerTimeout time.Duration) Rabbit {
	t.Helper()
	RabbitMQ(t)
	rabbit.Lock()
	defer rabbit.Unlock()
	r, err := newVirtualHost(consumerTimeout)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func startRabbit(program string) (first Rabbit, err error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program)
	cmd.Stderr = &stderr
	if rabbit.requests, err = cmd.StdinPipe(); err != nil {
		return first, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return first, err
	}
	rabbit.answers = bufio.NewReader(stdout)
	if err := cmd.Start(); err != nil {
		return first, err
	}
	if first, err = newVirtualHost(30 * time.Minute); err != nil {
		_ = cmd.Wait()
		return first, fmt.Errorf("%w\n%s", err, &stderr)
	}
	return first, nil
}

func newVirtualHost(consumerTimeout time.Duration) (Rabbit, error) {
	fmt.Fprintln(rabbit.requests, consumerTimeout)
	line, err := rabbit.answers.ReadString('\n')
	if err != nil {
		return Rabbit{}, fmt.Errorf("RabbitMQ gave no virtual host: %w", err)
	}
	u, err := url.Parse(strings.TrimSpace(line))
	if err != nil {
		return Rabbit{}, err
	}
	return Rabbit{Addr: u.Host, URL: u.String()}, nil
}

// Channel opens a channel straight to the broker, until the test ends.
func (r Rabbit) Channel(t testing.TB) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(r.URL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	if err != nil {
		t.Fatal(err)
	}
	return ch
}

// Declare makes a durable queue that holds the messages m1, m2 and so on. Each
// message's id is its body.
func (r Rabbit) Declare(t testing.TB, queue string, messages int) {
	t.Helper()
	ch := r.Channel(t)
	if _, err := ch.QueueDeclare(queue, true, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	if err := ch.Confirm(false); err != nil {
		t.Fatal(err)
	}
	for i := range messages {
		id := fmt.Sprint("m", i+1)
		confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{MessageId: id, Body: []byte(id)})
		if err != nil || !confirm.Wait() {
			t.Fatalf("RabbitMQ did not take %s: %v", id, err)
		}
	}
}

// Drain removes the messages that are ready in a queue, and returns their bodies.
func (r Rabbit) Drain(t testing.TB, queue string) (bodies []string) {
	t.Helper()
	ch := r.Channel(t)
	for {
		message, ok, err := ch.Get(queue, true)
		if err != nil {
			t.Fatal(err)
		}
		if !ok {
			return bodies
		}
		bodies = append(bodies, string(message.Body))
	}
}
