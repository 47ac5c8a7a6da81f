package moto

import (
	"bytes"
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

	"github.com/skewproxy/skewproxy/protocols"
)

const (
	region    = "us-east-1"
	batchSize = 10
)

var queueName = regexp.MustCompile(`^(?:[\w-]{1,80}|[\w-]{1,75}\.fifo)$`)

var (
	noQueue    = regexp.MustCompile(`NonExistentQueue|QueueDoesNotExist`)
	errNoQueue = errors.New("there is no such queue")
)

// The client has a transport of its own so that no HTTP proxy is asked.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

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

// Region is where the account's queues are.
func (account) Region() string { return region }

// Close leaves the data to end with the process.
func (account) Close() error { return nil }

// EnsureQueue makes a queue that a client names, unless it exists. Its options are those of a setup's.
func (a account) EnsureQueue(ctx context.Context, name string) error {
	if !queueName.MatchString(name) {
		return nil // moto tells the client
	}
	if err := a.call(ctx, "GetQueueUrl", object{"QueueName": name}); !errors.Is(err, errNoQueue) {
		return err
	}
	return a.create(ctx, name)
}

func (a account) queueURL(name string) string { return "http://" + a.addr + "/" + a.id + "/" + name }

func isFIFO(name string) bool { return strings.HasSuffix(name, ".fifo") }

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

func (a account) call(ctx context.Context, action string, input object) error {
	return a.ask(ctx, action, input, new(struct{}))
}

// ask makes one request and decodes its answer into output.
func (a account) ask(ctx context.Context, action string, input object, output any) error {
	body, err := json.Marshal(input)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+a.addr, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-amz-json-1.0")
	req.Header.Set("X-Amz-Target", "AmazonSQS."+action)
	// moto checks no signature, but finds the service and the region in it.
	req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=skewproxy/20200101/"+region+"/sqs/aws4_request, SignedHeaders=host, Signature=0")
	req.Header.Set(a.TenantHeader())
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	return decode(action, resp.StatusCode, answer, output)
}

func decode(action string, status int, answer []byte, output any) error {
	var batch struct{ Failed []json.RawMessage }
	switch {
	case status != http.StatusOK && noQueue.Match(answer):
		return errNoQueue
	case status != http.StatusOK:
		return fmt.Errorf("moto answered %s with %d %.200q", action, status, answer)
	case len(bytes.TrimSpace(answer)) == 0:
		return nil
	case json.Unmarshal(answer, &batch) == nil && len(batch.Failed) > 0:
		return fmt.Errorf("moto refused an entry of %s with %.200q", action, batch.Failed[0])
	default:
		return json.Unmarshal(answer, output)
	}
}
