package azureblob

import (
	"cmp"
	"encoding/xml"
	"strconv"
	"strings"

	"github.com/skewproxy/skewproxy/protocols/internal/azurestorage"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

// record is a blob in which Event Hubs consumers keep a partition's state, as
// metadata. Every SDK names it NAMESPACE/HUB/GROUP/KIND/PARTITION.
type record struct{ namespace, hub, group, kind, partition string }

const (
	ownership  = "ownership"
	checkpoint = "checkpoint"
)

// parseRecord reads a blob's name from its end. Any name gives a record, of some
// kind; one too short to name a group is in the default group.
func parseRecord(name string) record {
	r := record{group: "$default"}
	parts := strings.Split(name, "/")
	for i, field := range []*string{&r.partition, &r.kind, &r.group, &r.hub, &r.namespace} {
		if i < len(parts) {
			*field = parts[len(parts)-1-i]
		}
	}
	return r
}

// isOwnership reports whether a blob is an ownership record. Other products keep
// blobs under ownership/ too, so it must name an owner or have a record's full name.
func (r record) isOwnership(namesOwner bool) bool {
	_, err := strconv.ParseUint(r.partition, 10, 32)
	return r.kind == ownership && r.partition != "" && (namesOwner || r.hub != "" && err == nil)
}

// describeRecord turns the write of a record into a claim or a commit.
func (c *call) describeRecord(e *wire.Event) {
	r := parseRecord(c.target.blob)
	if r.partition == "" || r.group == "" {
		return
	}
	item := &e.Items[0]
	sequence, err := strconv.ParseInt(c.header("x-ms-meta-sequencenumber"), 10, 64)
	_, namesOwner := c.req.Header["X-Ms-Meta-Ownerid"]
	empty := cmp.Or(c.header("Content-Length"), "0") == "0"
	switch {
	case r.isOwnership(namesOwner) && (namesOwner || empty) && item.Lock == "":
		e.Op, e.Outcome, e.Namespace = wire.Claim, wire.Acquire, r.namespace
		item.Owner = c.nameOrDigest(c.header("x-ms-meta-ownerid"))
		if item.Owner == "" {
			e.Outcome = wire.Release
		}
		if c.header("If-None-Match") == "*" {
			item.ETag = azurestorage.NoETag
		}
	case r.kind == checkpoint && err == nil:
		e.Op, e.Outcome, e.Log = wire.Settle, wire.Complete, true
		item.Offset = sequence + 1
	default:
		return
	}
	e.Group, item.Entity, item.Partition = r.group, r.hub, r.partition
}

// listedFolder returns the folder that a listing asks for, as a record with no partition.
func (c *call) listedFolder() record {
	return parseRecord(strings.TrimSuffix(c.req.URL.Query().Get("prefix"), "/") + "/")
}

// describeListRequest gives a listing of ownership records their hub and consumer group.
func (c *call) describeListRequest(e *wire.Event) {
	if r := c.listedFolder(); r.kind == ownership && r.hub != "" {
		e.Group, e.Items = r.group, []wire.Item{{Entity: r.hub}}
	}
}

// describeListReply puts the ownership records that a listing shows into its reply.
func (c *call) describeListReply(resp *httprelay.Response, e *wire.Event) {
	if r := c.listedFolder(); r.kind == ownership {
		if records := c.ownershipRecords(resp); len(records) > 0 {
			e.Group, e.Items = r.group, records
		}
	}
}

type listing struct {
	XMLName xml.Name `xml:"EnumerationResults"`
	Blobs   []struct {
		Name     string
		ETag     string `xml:"Properties>Etag"`
		Metadata struct {
			Fields []struct {
				XMLName xml.Name
				Value   string `xml:",chardata"`
			} `xml:",any"`
		}
	} `xml:"Blobs>Blob"`
}

// ownershipRecords returns an item for each record in a listing. It reports a listing that
// can't be read.
func (c *call) ownershipRecords(resp *httprelay.Response) []wire.Item {
	var listed listing
	if body, ok := resp.Body(); !ok || xml.Unmarshal(body, &listed) != nil {
		resp.NotUnderstood("the reply to ListBlobs is not a list of blobs")
		return nil
	}
	var items []wire.Item
	for _, blob := range listed.Blobs {
		r := parseRecord(blob.Name)
		item, namesOwner := wire.Item{Entity: r.hub, Partition: r.partition, ETag: c.etag(blob.ETag)}, false
		for _, field := range blob.Metadata.Fields {
			if strings.EqualFold(field.XMLName.Local, "ownerid") {
				item.Owner, namesOwner = c.nameOrDigest(field.Value), true
			}
		}
		if r.isOwnership(namesOwner) {
			items = append(items, item)
		}
	}
	return items
}
