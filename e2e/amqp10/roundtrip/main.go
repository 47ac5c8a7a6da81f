// Roundtrip sends COUNT messages to a RabbitMQ queue with go-amqp, and reads them
// back. It is drivers/js/amqp10/roundtrip.js in Go, and takes the same arguments.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"
)

const (
	last        = "last"
	resendAfter = 2 * time.Second
	largeEvery  = 200
	largeSize   = 1 << 20
)

func main() {
	count, err := strconv.Atoi(os.Args[1])
	if err == nil {
		err = run(context.Background(), count, len(os.Args) > 2)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("moved", count)
}

func run(ctx context.Context, count int, overWebSocket bool) error {
	conn, err := dial(ctx, overWebSocket)
	if err != nil {
		return err
	}
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	address := "/queues/" + os.Getenv("SKEWPROXY_ENTITY")
	sender, err := session.NewSender(ctx, address, nil)
	if err != nil {
		return err
	}
	ids := make([]string, count)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	if err := errors.Join(send(ctx, sender, ids), send(ctx, sender, []string{last})); err != nil {
		return err
	}
	seen := map[string]bool{}
	if err := receive(ctx, session, address, seen, func() bool { return seen[last] }); err != nil {
		return err
	}
	if err := receive(ctx, session, address, seen, func() bool { return len(seen) > count }); err != nil {
		return err
	}
	defer conn.Close() // over a WebSocket this reports the read that it cancels
	return session.Close(ctx)
}

func dial(ctx context.Context, overWebSocket bool) (*amqp.Conn, error) {
	address := os.Getenv("AMQP_URL")
	if !overWebSocket {
		return amqp.Dial(ctx, address, nil)
	}
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	ws, _, err := websocket.Dial(ctx, strings.Replace(u.Scheme, "amqp", "ws", 1)+"://"+u.Host, &websocket.DialOptions{Subprotocols: []string{"amqp"}})
	if err != nil {
		return nil, err
	}
	password, _ := u.User.Password()
	return amqp.NewConn(ctx, websocket.NetConn(ctx, ws, websocket.MessageBinary), &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(u.User.Username(), password)})
}

func body(id string) []byte {
	if n, _ := strconv.Atoi(id); n%largeEvery == 1 {
		return bytes.Repeat([]byte(id), largeSize)[:largeSize]
	}
	return []byte(id)
}

// send sends again whatever is not accepted in time.
func send(ctx context.Context, sender *amqp.Sender, ids []string) error {
	for len(ids) > 0 {
		var waits sync.WaitGroup
		accepted := make([]bool, len(ids))
		for i, id := range ids {
			m := &amqp.Message{Data: [][]byte{body(id)}, Properties: &amqp.MessageProperties{MessageID: id}}
			receipt, err := sender.SendWithReceipt(ctx, m, nil)
			if err != nil {
				return err
			}
			waits.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, resendAfter)
				defer cancel()
				state, _ := receipt.Wait(ctx) // a broken link shows in the next send
				_, accepted[i] = state.(*amqp.StateAccepted)
			})
		}
		waits.Wait()
		var again []string
		for i, id := range ids {
			if !accepted[i] {
				again = append(again, id)
			}
		}
		ids = again
	}
	return nil
}

// receive reads over one link until done, with no timeout that could hide a stall.
func receive(ctx context.Context, session *amqp.Session, address string, seen map[string]bool, done func() bool) error {
	receiver, err := session.NewReceiver(ctx, address, &amqp.ReceiverOptions{Credit: 20})
	if err != nil {
		return err
	}
	for !done() {
		m, err := receiver.Receive(ctx, nil)
		if err != nil {
			return err
		}
		id := fmt.Sprint(m.Properties.MessageID)
		if !bytes.Equal(m.GetData(), body(id)) {
			return fmt.Errorf("message %s is damaged", id)
		}
		seen[id] = true
		if err := receiver.AcceptMessage(ctx, m); err != nil {
			return err
		}
	}
	return receiver.Close(ctx)
}
