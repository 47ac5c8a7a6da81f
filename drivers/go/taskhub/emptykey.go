package main

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
)

// emptyKey stands for the empty PartitionKey of the partition table. The service
// allows that key, but the Go SDK refuses to update a row that has it.
const emptyKey = "EMPTYPARTITIONKEY"

// emptyKeyPolicy takes emptyKey out of a request, before it is signed.
type emptyKeyPolicy struct{}

func (emptyKeyPolicy) Do(req *policy.Request) (*http.Response, error) {
	target := req.Raw().URL
	target.Path, target.RawPath = strings.ReplaceAll(target.Path, emptyKey, ""), strings.ReplaceAll(target.RawPath, emptyKey, "")
	if req.Body() == nil {
		return req.Next()
	}
	body, err := io.ReadAll(req.Body())
	if err == nil {
		body = bytes.ReplaceAll(body, []byte(emptyKey), nil)
		err = req.SetBody(streaming.NopCloser(bytes.NewReader(body)), req.Raw().Header.Get("Content-Type"))
	}
	if err != nil {
		return nil, err
	}
	return req.Next()
}
