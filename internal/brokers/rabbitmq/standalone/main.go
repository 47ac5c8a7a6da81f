// Standalone runs the local RabbitMQ for tests that need it as an upstream. For
// each consumer timeout on its input it prints the URL of a new virtual host.
// It stops the broker when its input ends.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/brokers/rabbitmq"
)

func main() {
	var pool brokers.Pool
	if err := errors.Join(serve(&pool), pool.Close()); err != nil {
		log.Fatal(err)
	}
}

func serve(pool *brokers.Pool) error {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		timeout, err := time.ParseDuration(lines.Text())
		if err != nil {
			return err
		}
		options := rabbitmq.Options{ConsumerTimeout: timeout}
		broker, err := options.Start(context.Background(), pool, pool.NextRun())
		if err != nil {
			return err
		}
		fmt.Println(broker.Upstream().URL)
	}
	return lines.Err()
}
