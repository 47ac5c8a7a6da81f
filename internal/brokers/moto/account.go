package moto

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/protocols"
)

const (
	region    = "us-east-1"
	batchSize = 10
)

var queueName = regexp.MustCompile(`^(?:[\w-]{1,80}|[\w-]{1,75}\.fifo)$`)

type object = map[string]any

// account is one run's share of the server.
type account struct {
	options  Options
	addr, id string
}

func (a account) Upstream() protocols.Upstream {
	return protocols.Upstream{Addr: a.addr, URL: &url.URL{Scheme: "http", Host: a.addr, Path: "/" + a.id}, Local: a}
}

// TenantHeader is how a request names the account.
func (a account) TenantHeader() (name, value string) { return "x-moto-account-id", a.id }

// Close leaves the data to end with the process.
func (account) Close() error { return nil }

// Fill makes the queue and sends its messages. A name that ends in .fifo makes a FIFO queue.
func (a account) Fill(ctx context.Context, setup brokers.Setup) error {
	var err error
	switch {
	case !queueName.MatchString(setup.Entity):
		err = errors.New("a name in SQS is up to 80 letters, digits, hyphens and underscores, and may end in .fifo")
	case setup.Partitions > 0:
		err = errors.New("an SQS queue has no partitions")
	default:
		err = a.create(ctx, setup.Entity)
	}
	for from := 0; from < setup.Messages && err == nil; from += batchSize {
		err = a.call(ctx, "SendMessageBatch", object{
			"QueueUrl": "http://" + a.addr + "/" + a.id + "/" + setup.Entity, "Entries": entries(setup, from),
		})
	}
	if err != nil {
		return fmt.Errorf("fill the queue %q: %w", setup.Entity, err)
	}
	return nil
}

func (a account) create(ctx context.Context, name string) error {
	attributes := object{"VisibilityTimeout": strconv.Itoa(int(a.options.Visibility.Seconds()))}
	stem, fifo := strings.CutSuffix(name, ".fifo")
	if fifo {
		attributes["FifoQueue"], attributes["ContentBasedDeduplication"] = "true", "true"
	}
	if a.options.MaxReceives > 0 {
		dead := stem + "-dead" + name[len(stem):]
		if err := a.call(ctx, "CreateQueue", object{"QueueName": dead, "Attributes": attributes}); err != nil {
			return err
		}
		attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":"arn:aws:sqs:%s:%s:%s","maxReceiveCount":%d}`,
			region, a.id, dead, a.options.MaxReceives)
	}
	return a.call(ctx, "CreateQueue", object{"QueueName": name, "Attributes": attributes})
}

func entries(setup brokers.Setup, from int) (batch []object) {
	for i := from; i < min(from+batchSize, setup.Messages); i++ {
		body := string(brokers.Body(i))
		entry := object{"Id": body, "MessageBody": body}
		if strings.HasSuffix(setup.Entity, ".fifo") {
			group := cmp.Or(setup.Session, "skewproxy")
			entry["MessageGroupId"], entry["MessageDeduplicationId"] = group, "setup-"+group+"-"+body
		} else if setup.Session != "" {
			entry["MessageGroupId"] = setup.Session
		}
		batch = append(batch, entry)
	}
	return batch
}

func (a account) call(ctx context.Context, action string, input object) error {
	body, err := json.Marshal(input)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+a.addr, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Close = true
	req.Header.Set("Content-Type", "application/x-amz-json-1.0")
	req.Header.Set("X-Amz-Target", "AmazonSQS."+action)
	// moto checks no signature, but finds the service and the region in it.
	req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=skewproxy/20200101/"+region+"/sqs/aws4_request, SignedHeaders=host, Signature=0")
	req.Header.Set(a.TenantHeader())
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	if err == nil && (resp.StatusCode != http.StatusOK || bytes.Contains(answer, []byte(`"SenderFault"`))) {
		err = fmt.Errorf("moto answered %s with %d %.200q", action, resp.StatusCode, answer)
	}
	return err
}
