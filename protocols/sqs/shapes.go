package sqs

import (
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
)

// dialect is the JSON or the query protocol.
type dialect interface {
	contentType() string
	// read takes a request apart.
	read(req *httprelay.Request) (form, error)
	// askVisibility makes a request ask for a queue's visibility timeout.
	askVisibility(req *httprelay.Request, queueURL string)
	// messages reads the response to ReceiveMessage.
	messages(body []byte) (httprelay.List, []message, error)
	// results reads the response to a batch.
	results(action string, body []byte) ([]result, error)
	// success and batchSuccess write the responses that are made up.
	success(action string, r result) []byte
	batchSuccess(action string, results []result) []byte
	failure(e apiError) []byte
}

// form is a request's parameters. Changing them changes the request.
type form interface {
	action() string
	input() *input
	set(key string, value any)
	// keepEntries cuts a batch down to the entries with these indexes.
	keepEntries(indexes []int)
}

func dialectOf(req *httprelay.Request) dialect {
	if req.Header.Get("X-Amz-Target") != "" {
		return jsonDialect{}
	}
	return queryDialect{}
}

func readForm(req *httprelay.Request) (form, error) { return dialectOf(req).read(req) }

// input holds the request parameters that the relay reads. A request that is not a batch has
// its fields in the embedded entry.
type input struct {
	entry
	QueueURL            string `json:"QueueUrl"`
	QueueName           string
	MaxNumberOfMessages *int32
	WaitTimeSeconds     *int32
	Entries             []entry
}

type entry struct {
	ID                      string `json:"Id"`
	ReceiptHandle           string
	VisibilityTimeout       *int32
	DelaySeconds            *int32
	MessageBody             string
	GroupID                 string `json:"MessageGroupId"`
	DeduplicationID         string `json:"MessageDeduplicationId"`
	MessageAttributes       attributes
	MessageSystemAttributes attributes
}

type attributes map[string]attribute

type attribute struct {
	DataType, StringValue string
	BinaryValue           []byte
}

// md5 is the checksum that SDKs verify, or "" when there are no attributes.
func (a attributes) md5() string {
	if len(a) == 0 {
		return ""
	}
	var text []byte
	sized := func(b []byte) { text = append(binary.BigEndian.AppendUint32(text, uint32(len(b))), b...) }
	for _, name := range slices.Sorted(maps.Keys(a)) {
		transport, value := byte(1), []byte(a[name].StringValue)
		if len(a[name].BinaryValue) > 0 {
			transport, value = 2, a[name].BinaryValue
		}
		sized([]byte(name))
		sized([]byte(a[name].DataType))
		text = append(text, transport)
		sized(value)
	}
	return md5Hex(text)
}

func md5Hex(b []byte) string { return fmt.Sprintf("%x", md5.Sum(b)) }

// message is one that has been received.
type message struct {
	ID            string `json:"MessageId" xml:"MessageId"`
	ReceiptHandle string
	Body          string
	Attributes    map[string]string `xml:"-"`
}

// result is the outcome of a send, or of one entry of a batch. With a Code it is a failure.
type result struct {
	ID                           string `json:"Id,omitempty" xml:"Id,omitempty"`
	MessageID                    string `json:"MessageId,omitempty" xml:"MessageId,omitempty"`
	MD5OfMessageBody             string `json:",omitempty" xml:",omitempty"`
	MD5OfMessageAttributes       string `json:",omitempty" xml:",omitempty"`
	MD5OfMessageSystemAttributes string `json:",omitempty" xml:",omitempty"`
	SequenceNumber               string `json:",omitempty" xml:",omitempty"`
	SenderFault                  *bool  `json:",omitempty" xml:",omitempty"`
	Code                         string `json:",omitempty" xml:",omitempty"`
	Message                      string `json:",omitempty" xml:",omitempty"`
}
