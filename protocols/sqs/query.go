package sqs

import (
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
)

// queryDialect is what older SDKs speak: a form, answered with XML.
type queryDialect struct{}

const (
	namespace = "http://queue.amazonaws.com/doc/2012-11-05/"
	formType  = "application/x-www-form-urlencoded"
)

func (queryDialect) contentType() string { return "text/xml" }

func (queryDialect) read(req *httprelay.Request) (form, error) {
	f := &queryForm{req: req, values: req.URL.Query()}
	f.inBody = !f.values.Has("Action")
	if f.inBody {
		if !strings.HasPrefix(req.Header.Get("Content-Type"), formType) {
			return nil, errors.New("the request has no form")
		}
		body, _ := req.Body()
		err := checkSeparated(body, "&")
		if err != nil {
			req.NotUnderstood("a request can't be read: " + err.Error())
			return nil, err
		}
		if f.values, err = url.ParseQuery(string(body)); err != nil {
			return nil, err
		}
	}
	f.in = input{
		entry: f.entry(""), QueueURL: f.values.Get("QueueUrl"), QueueName: f.values.Get("QueueName"),
		MaxNumberOfMessages: f.number("MaxNumberOfMessages"), WaitTimeSeconds: f.number("WaitTimeSeconds"),
	}
	for i := 0; f.values.Has(f.prefix(i) + "Id"); i++ {
		f.in.Entries = append(f.in.Entries, f.entry(f.prefix(i)))
	}
	return f, nil
}

func (queryDialect) askVisibility(req *httprelay.Request, queueURL string) {
	values := url.Values{"Action": {"GetQueueAttributes"}, "Version": {"2012-11-05"}, "AttributeName.1": {"VisibilityTimeout"}}
	if queueURL != "" { // the path names the queue otherwise
		values.Set("QueueUrl", queueURL)
	}
	req.SetHeader("Content-Type", formType)
	req.SetBody([]byte(values.Encode()))
}

func (queryDialect) messages(body []byte) (httprelay.List, []message, error) {
	if err := checkSeparated(body, "<"); err != nil {
		return httprelay.List{}, nil, err
	}
	list, err := httprelay.XMLList(body, "Message")
	messages := make([]message, len(list.Members))
	for i := 0; i < len(messages) && err == nil; i++ {
		var m struct {
			message
			Attribute []struct{ Name, Value string }
		}
		err = xml.Unmarshal(list.Members[i], &m)
		m.Attributes = map[string]string{}
		for _, a := range m.Attribute {
			m.Attributes[a.Name] = a.Value
		}
		messages[i] = m.message
	}
	return list, messages, err
}

func (queryDialect) results(action string, body []byte) (results []result, err error) {
	if err := checkSeparated(body, "<"); err != nil {
		return nil, err
	}
	for _, name := range []string{action + "ResultEntry", "BatchResultErrorEntry"} {
		list, err := httprelay.XMLList(body, name)
		if err != nil {
			return nil, err
		}
		for _, member := range list.Members {
			var r result
			if err := xml.Unmarshal(member, &r); err != nil {
				return nil, err
			}
			results = append(results, r)
		}
	}
	return results, nil
}

func (queryDialect) success(action string, r result) []byte {
	if action == "DeleteMessage" || action == "ChangeMessageVisibility" {
		return envelope(action, "")
	}
	return envelope(action, element(action+"Result", r))
}

func (queryDialect) batchSuccess(action string, results []result) []byte {
	var good, bad strings.Builder
	for _, r := range results {
		if r.Code == "" {
			good.WriteString(element(action+"ResultEntry", r))
		} else {
			bad.WriteString(element("BatchResultErrorEntry", r))
		}
	}
	return envelope(action, fmt.Sprintf("<%sResult>%s%s</%[1]sResult>", action, &good, &bad))
}

func (queryDialect) failure(e apiError) []byte {
	detail := element("Error", struct{ Type, Code, Message string }{e.party(), e.code(), e.message()})
	return fmt.Appendf(nil, "%s<ErrorResponse xmlns=%q>%s<RequestId>%s</RequestId></ErrorResponse>", xml.Header, namespace, detail, httprelay.NewID())
}

func envelope(action, content string) []byte {
	return fmt.Appendf(nil, "%s<%sResponse xmlns=%q>%s<ResponseMetadata><RequestId>%s</RequestId></ResponseMetadata></%[2]sResponse>",
		xml.Header, action, namespace, content, httprelay.NewID())
}

// element writes a struct of strings, which can't fail.
func element(name string, value any) string {
	var out strings.Builder
	_ = xml.NewEncoder(&out).EncodeElement(value, xml.StartElement{Name: xml.Name{Local: name}})
	return out.String()
}

type queryForm struct {
	req    *httprelay.Request
	values url.Values
	inBody bool // and not in the URL
	in     input
}

func (f *queryForm) action() string { return f.values.Get("Action") }

func (f *queryForm) input() *input { return &f.in }

// prefix begins the keys of the batch's entry at index i.
func (f *queryForm) prefix(i int) string {
	return f.action() + "RequestEntry." + strconv.Itoa(i+1) + "."
}

func (f *queryForm) number(key string) *int32 {
	n, err := strconv.ParseInt(f.values.Get(key), 10, 32)
	if err != nil {
		return nil
	}
	return new(int32(n))
}

func (f *queryForm) entry(prefix string) entry {
	get := func(key string) string { return f.values.Get(prefix + key) }
	return entry{
		ID: get("Id"), ReceiptHandle: get("ReceiptHandle"), VisibilityTimeout: f.number(prefix + "VisibilityTimeout"),
		DelaySeconds: f.number(prefix + "DelaySeconds"),
		MessageBody:  get("MessageBody"), GroupID: get("MessageGroupId"), DeduplicationID: get("MessageDeduplicationId"),
		MessageAttributes: f.attributes(prefix + "MessageAttribute."), MessageSystemAttributes: f.attributes(prefix + "MessageSystemAttribute."),
	}
}

func (f *queryForm) attributes(prefix string) attributes {
	found := attributes{}
	for n := 1; ; n++ {
		get := func(key string) string { return f.values.Get(prefix + strconv.Itoa(n) + "." + key) }
		if get("Name") == "" {
			return found
		}
		binary, _ := base64.StdEncoding.DecodeString(get("Value.BinaryValue")) // the upstream refuses a bad one
		found[get("Name")] = attribute{DataType: get("Value.DataType"), StringValue: get("Value.StringValue"), BinaryValue: binary}
	}
}

func (f *queryForm) set(key string, value any) {
	f.values.Set(key, fmt.Sprint(value))
	f.write()
}

func (f *queryForm) keepEntries(indexes []int) {
	kept := url.Values{}
	for key, values := range f.values {
		if rest, ok := strings.CutPrefix(key, f.action()+"RequestEntry."); ok {
			number, field, _ := strings.Cut(rest, ".")
			n, _ := strconv.Atoi(number)
			at := slices.Index(indexes, n-1)
			if at < 0 {
				continue
			}
			key = f.prefix(at) + field
		}
		kept[key] = values
	}
	f.values = kept
	f.write()
}

func (f *queryForm) write() {
	if f.inBody {
		f.req.SetBody([]byte(f.values.Encode()))
		return
	}
	target := *f.req.URL
	target.RawQuery = strings.ReplaceAll(f.values.Encode(), "+", "%20")
	f.req.SetTarget(&target)
}
