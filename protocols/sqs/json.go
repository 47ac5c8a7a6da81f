package sqs

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
)

// jsonDialect is what current SDKs speak.
type jsonDialect struct{}

type jsonBatchResult struct{ Successful, Failed []result }

func (jsonDialect) contentType() string { return "application/x-amz-json-1.0" }

func (jsonDialect) read(req *httprelay.Request) (form, error) {
	f := &jsonForm{req: req}
	body, _ := req.Body()
	if !strings.HasPrefix(req.Header.Get("X-Amz-Target"), "AmazonSQS.") {
		return nil, errors.New("the request is for another service")
	}
	if err := checkJSON(body); err != nil {
		req.NotUnderstood("a request can't be read: " + err.Error())
		return nil, err
	}
	err := json.Unmarshal(body, &f.in)
	if len(body) > 0 && errors.As(err, new(*json.SyntaxError)) {
		req.NotUnderstood("a request is not JSON, or is nested deeper than the limit of 10000 levels")
	}
	return f, err
}

func (d jsonDialect) askVisibility(req *httprelay.Request, queueURL string) {
	req.SetHeader("Content-Type", d.contentType())
	req.SetHeader("X-Amz-Target", "AmazonSQS.GetQueueAttributes")
	req.SetBody(marshal(map[string]any{"QueueUrl": queueURL, "AttributeNames": []string{"VisibilityTimeout"}}))
}

func (jsonDialect) messages(body []byte) (httprelay.List, []message, error) {
	if err := checkJSON(body); err != nil {
		return httprelay.List{}, nil, err
	}
	list, err := httprelay.JSONList(body, "Messages")
	messages := make([]message, len(list.Members))
	for i := 0; i < len(messages) && err == nil; i++ {
		err = json.Unmarshal(list.Members[i], &messages[i])
	}
	return list, messages, err
}

func (jsonDialect) results(_ string, body []byte) ([]result, error) {
	if err := checkJSON(body); err != nil {
		return nil, err
	}
	var batch jsonBatchResult
	err := json.Unmarshal(body, &batch)
	return slices.Concat(batch.Successful, batch.Failed), err
}

func (jsonDialect) success(_ string, r result) []byte { return marshal(r) }

func (jsonDialect) batchSuccess(_ string, results []result) []byte {
	batch := jsonBatchResult{Successful: []result{}, Failed: []result{}}
	for _, r := range results {
		if r.Code == "" {
			batch.Successful = append(batch.Successful, r)
		} else {
			batch.Failed = append(batch.Failed, r)
		}
	}
	return marshal(batch)
}

func (jsonDialect) failure(e apiError) []byte {
	return marshal(map[string]string{"__type": "com.amazonaws.sqs#" + e.name, "message": e.message()})
}

// marshal writes a value that is known to have a JSON form.
func marshal(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}

type jsonForm struct {
	req *httprelay.Request
	in  input
}

func (f *jsonForm) action() string {
	return strings.TrimPrefix(f.req.Header.Get("X-Amz-Target"), "AmazonSQS.")
}

func (f *jsonForm) input() *input { return &f.in }

func (f *jsonForm) set(key string, value any) {
	f.edit(func(fields map[string]json.RawMessage) { fields[key] = marshal(value) })
}

func (f *jsonForm) keepEntries(indexes []int) {
	f.edit(func(fields map[string]json.RawMessage) {
		var entries, kept []json.RawMessage
		_ = json.Unmarshal(fields["Entries"], &entries) // under another spelling, the upstream refuses it
		for i, entry := range entries {
			if slices.Contains(indexes, i) {
				kept = append(kept, entry)
			}
		}
		fields["Entries"] = marshal(kept)
	})
}

func (f *jsonForm) edit(change func(map[string]json.RawMessage)) {
	body, _ := f.req.Body()
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) == nil && fields != nil {
		change(fields)
		f.req.SetBody(marshal(fields))
	}
}
