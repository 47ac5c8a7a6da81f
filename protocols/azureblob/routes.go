package azureblob

import (
	"net/http"

	"github.com/skewproxy/skewproxy/wire"
)

// level is what a request's path names.
type level uint8

const (
	onAccount level = iota
	onContainer
	onBlob
)

// route is what tells one operation of the REST API from another.
type route struct {
	level  level
	method string
	comp   string // the query parameter
}

type operation struct {
	native  string
	op      wire.Op
	outcome wire.Outcome
	// success is the status of a faked answer. It is 0 where an answer holds data
	// that only the service has.
	success int
}

var operations = map[route]operation{
	{onAccount, http.MethodGet, "list"}:   {native: "ListContainers", op: wire.List},
	{onAccount, http.MethodPost, "batch"}: {native: "BlobBatch"},

	{onContainer, http.MethodPut, ""}:          {native: "CreateContainer", success: http.StatusCreated},
	{onContainer, http.MethodDelete, ""}:       {native: "DeleteContainer", success: http.StatusAccepted},
	{onContainer, http.MethodGet, ""}:          {native: "GetContainerProperties", op: wire.List},
	{onContainer, http.MethodHead, ""}:         {native: "GetContainerProperties", op: wire.List},
	{onContainer, http.MethodGet, "metadata"}:  {native: "GetContainerMetadata", op: wire.List},
	{onContainer, http.MethodHead, "metadata"}: {native: "GetContainerMetadata", op: wire.List},
	{onContainer, http.MethodPut, "metadata"}:  {native: "SetContainerMetadata", op: wire.Publish, success: http.StatusOK},
	{onContainer, http.MethodGet, "list"}:      {native: "ListBlobs", op: wire.List},
	{onContainer, http.MethodPost, "batch"}:    {native: "BlobBatch"},

	{onBlob, http.MethodGet, ""}:            {native: "GetBlob", op: wire.List},
	{onBlob, http.MethodHead, ""}:           {native: "GetBlobProperties", op: wire.List},
	{onBlob, http.MethodGet, "metadata"}:    {native: "GetBlobMetadata", op: wire.List},
	{onBlob, http.MethodHead, "metadata"}:   {native: "GetBlobMetadata", op: wire.List},
	{onBlob, http.MethodGet, "blocklist"}:   {native: "GetBlockList", op: wire.List},
	{onBlob, http.MethodPut, ""}:            {native: "PutBlob", op: wire.Publish, success: http.StatusCreated},
	{onBlob, http.MethodPut, "block"}:       {native: "PutBlock", op: wire.Publish, success: http.StatusCreated},
	{onBlob, http.MethodPut, "blocklist"}:   {native: "PutBlockList", op: wire.Publish, success: http.StatusCreated},
	{onBlob, http.MethodPut, "appendblock"}: {native: "AppendBlock", op: wire.Publish, success: http.StatusCreated},
	{onBlob, http.MethodPut, "page"}:        {native: "PutPage", op: wire.Publish, success: http.StatusCreated},
	{onBlob, http.MethodPut, "metadata"}:    {native: "SetBlobMetadata", op: wire.Publish, success: http.StatusOK},
	{onBlob, http.MethodPut, "properties"}:  {native: "SetBlobProperties", op: wire.Publish, success: http.StatusOK},
	{onBlob, http.MethodDelete, ""}:         {native: "DeleteBlob", op: wire.Settle, outcome: wire.Complete, success: http.StatusAccepted},
}

var copyBlob = operation{native: "CopyBlob", op: wire.Publish}

// leaseOperations are by x-ms-lease-action, on a blob or a container.
var leaseOperations = map[string]operation{
	"acquire": {native: "AcquireLease", op: wire.Claim, outcome: wire.Acquire, success: http.StatusCreated},
	"renew":   {native: "RenewLease", op: wire.Renew, success: http.StatusOK},
	"change":  {native: "ChangeLease", op: wire.Renew, success: http.StatusOK},
	"release": {native: "ReleaseLease", op: wire.Claim, outcome: wire.Release, success: http.StatusOK},
	"break":   {native: "BreakLease", op: wire.Claim, outcome: wire.Break, success: http.StatusAccepted},
}
