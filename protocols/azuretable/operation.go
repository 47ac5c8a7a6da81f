package azuretable

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// operation is a request, or one part of a batch.
type operation struct {
	native string
	op     wire.Op
	table  string
	key    *rowKey // nil unless it concerns one row
	header http.Header
	query  url.Values
	// body is set for an insert, and for any write to an ownership row. It is part
	// of the request's own bytes, so a change to it changes the request.
	body []byte
}

type rowKey struct{ partition, row string }

// String names a row in events. Neither key can hold a slash.
func (k rowKey) String() string {
	if k.partition == "" {
		return k.row
	}
	return k.partition + "/" + k.row
}

// kinds gives the service's name for each request, by its shape. A write with no
// If-Match header is an upsert.
var kinds = map[string]struct {
	native, upsert string
	op             wire.Op
}{
	"GET service?properties": {native: "GetServiceProperties", op: wire.List},
	"PUT service?properties": {native: "SetServiceProperties"},
	"GET service?stats":      {native: "GetServiceStats", op: wire.List},
	"GET tables?":            {native: "QueryTables", op: wire.List},
	"POST tables?":           {native: "CreateTable"},
	"DELETE tables?":         {native: "DeleteTable"},
	"GET table?acl":          {native: "GetTableACL", op: wire.List},
	"HEAD table?acl":         {native: "GetTableACL", op: wire.List},
	"PUT table?acl":          {native: "SetTableACL"},
	"GET table?":             {native: "QueryEntities", op: wire.List},
	"POST table?":            {native: "InsertEntity", op: wire.Publish},
	"GET row?":               {native: "GetEntity", op: wire.List},
	"PUT row?":               {native: "UpdateEntity", upsert: "InsertOrReplaceEntity", op: wire.Publish},
	"PATCH row?":             {native: "MergeEntity", upsert: "InsertOrMergeEntity", op: wire.Publish},
	"MERGE row?":             {native: "MergeEntity", upsert: "InsertOrMergeEntity", op: wire.Publish},
	"DELETE row?":            {native: "DeleteEntity", op: wire.Settle},
}

var (
	errUnknownRequest = errors.New("a request is not one of the table service's")
	errBadEntity      = errors.New("the body of a table request is not a JSON entity")

	resourcePattern = regexp.MustCompile(`(?s)^(\$?[A-Za-z0-9]+)(?:\((.*)\))?$`)
	keysPattern     = regexp.MustCompile(`(?s)^\s*(PartitionKey|RowKey)='((?:[^']|'')*)'\s*,\s*(PartitionKey|RowKey)='((?:[^']|'')*)'\s*$`)
)

// resource returns a request's path below the account.
func (r *relay) resource(req *httprelay.Request) string {
	first, below := r.Resource(req)
	return strings.TrimSuffix(first+"/"+below, "/")
}

// identify decodes a request. It calls body only if it needs it.
func (r *relay) identify(req *httprelay.Request, body func() []byte) (*operation, error) {
	o := &operation{header: req.Header, query: req.URL.Query()}
	shape := o.readResource(r.resource(req))
	kind, known := kinds[cmp.Or(req.Header.Get("X-Http-Method"), req.Method)+" "+shape+"?"+o.query.Get("comp")]
	if !known {
		return o, errUnknownRequest
	}
	o.native, o.op = kind.native, kind.op
	if o.header.Get("If-Match") == "" {
		o.native = cmp.Or(kind.upsert, kind.native)
	}
	switch {
	case o.native == "CreateTable":
		o.body = body()
		table, _ := readObject(o.body)
		name, _ := table.text("TableName")
		o.table = httprelay.Name(name)
	case o.native == "InsertEntity":
		o.body = body()
		row, err := readObject(o.body)
		o.key = row.key()
		if err != nil || o.key == nil {
			return o, errBadEntity
		}
	case o.op == wire.Publish && r.ownership.covers(o.table):
		o.body = body()
	}
	return o, nil
}

// readResource finds the table and the row in a path, and returns the path's shape.
func (o *operation) readResource(path string) (shape string) {
	parts := resourcePattern.FindStringSubmatch(path)
	switch {
	case o.query.Get("restype") == "service": // whatever the path, which SDKs garble for a secondary endpoint
		return "service"
	case parts == nil:
		return ""
	case strings.EqualFold(parts[1], "Tables"):
		o.table = httprelay.Name(strings.Trim(parts[2], "'"))
		return "tables"
	}
	o.table = parts[1]
	if parts[2] == "" {
		return "table"
	}
	keys := keysPattern.FindStringSubmatch(parts[2])
	if keys == nil || keys[1] == keys[3] {
		return ""
	}
	value := map[string]string{keys[1]: strings.ReplaceAll(keys[2], "''", "'"), keys[3]: strings.ReplaceAll(keys[4], "''", "'")}
	o.key = &rowKey{value["PartitionKey"], value["RowKey"]}
	return "row"
}

func (o *operation) merges() bool { return strings.HasSuffix(o.native, "MergeEntity") }

// conditional reports whether the operation succeeds only on one version of its row, or on none.
func (o *operation) conditional() bool {
	match := o.header.Get("If-Match")
	return o.op != wire.List && match != "" && match != "*" || o.native == "InsertEntity"
}
