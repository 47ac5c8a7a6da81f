package sqs

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// The SDKs check the checksums of made-up results, and moto's true ones show what those of attributes must be.
func TestSDKsTakeEntriesAndMessagesFaultedOneByOne(t *testing.T) {
	t.Parallel()
	harness.Node(t, "sqs", "driver.js")
	for dialect, client := range map[string][]string{
		"json":  {os.Args[0], "workload"},
		"query": {"node", harness.Path("e2e", "sqs", "testdata", "workload.js"), harness.Path("drivers", "js", "sqs")},
	} {
		t.Run(dialect, func(t *testing.T) {
			r := harness.Run(t, harness.Path("e2e", "sqs", "testdata", "faults.yaml"), client, "-v")
			r.Passes(t)
			r.Omits(t, "a secret", "AWS4-HMAC")
			if trace := r.Trace(t); !strings.Contains(trace, `"partition":"g2"`) {
				t.Errorf("the trace lacks the message group\n%s", trace)
			}
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func equal(got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		log.Panicf("got %v, want %v", got, want)
	}
}

func failures(entries []types.BatchResultErrorEntry) (all []string) {
	for _, e := range entries {
		all = append(all, *e.Id+":"+*e.Code)
	}
	return all
}

// workload is the client that skewproxy runs.
func workload() {
	ctx := context.Background()
	client := sqs.New(sqs.Options{Region: "us-east-1", BaseEndpoint: new(os.Getenv("AWS_ENDPOINT_URL_SQS")), Credentials: dummyKeys{}})
	queue := must(client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("orders.fifo")})).QueueUrl
	equal(*queue, os.Getenv("SQS_QUEUE_URL"))
	message := &sqs.SendMessageInput{
		QueueUrl: queue, MessageBody: new("a secret <&> é"), MessageGroupId: new("g1"),
		MessageAttributes: map[string]types.MessageAttributeValue{
			"b": {DataType: new("Binary"), BinaryValue: []byte{0, 255}}, "a": {DataType: new("String"), StringValue: new("é")},
		},
	}
	faked, stored := must(client.SendMessage(ctx, message)), must(client.SendMessage(ctx, message))
	equal(*faked.MD5OfMessageAttributes, *stored.MD5OfMessageAttributes)

	batch := &sqs.SendMessageBatchInput{QueueUrl: queue}
	for _, id := range []string{"a", "b", "c"} {
		batch.Entries = append(batch.Entries, types.SendMessageBatchRequestEntry{Id: &id, MessageBody: &id, MessageGroupId: new("g2")})
	}
	sent := must(client.SendMessageBatch(ctx, batch))
	equal([]any{len(sent.Successful), failures(sent.Failed)}, "[2 [a:InternalError]]")

	got := must(client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: queue, MaxNumberOfMessages: 10, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
	})).Messages
	equal([]any{len(got), *got[0].Body, *got[1].Body, *got[2].Body}, []any{3, *message.MessageBody, *message.MessageBody, "b"})
	equal(time.Until(time.UnixMilli(must(strconv.ParseInt(got[2].Attributes["SentTimestamp"], 10, 64)))) > 50*time.Minute, true)

	change, remove := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: queue}, &sqs.DeleteMessageBatchInput{QueueUrl: queue}
	for i, m := range got[1:] {
		id := new(strconv.Itoa(i))
		change.Entries = append(change.Entries, types.ChangeMessageVisibilityBatchRequestEntry{Id: id, ReceiptHandle: m.ReceiptHandle, VisibilityTimeout: 600})
		remove.Entries = append(remove.Entries, types.DeleteMessageBatchRequestEntry{Id: id, ReceiptHandle: m.ReceiptHandle})
	}
	equal(failures(must(client.ChangeMessageVisibilityBatch(ctx, change)).Failed), "[1:AWS.SimpleQueueService.MessageNotInflight]")
	equal(len(must(client.DeleteMessageBatch(ctx, remove)).Successful), 2)
	left := must(client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: queue, AttributeNames: []types.QueueAttributeName{"All"}}))
	equal(left.Attributes["ApproximateNumberOfMessagesNotVisible"], 1)
}

type dummyKeys struct{}

func (dummyKeys) Retrieve(context.Context) (aws.Credentials, error) {
	return aws.Credentials{AccessKeyID: "skewproxy", SecretAccessKey: "skewproxy"}, nil
}
