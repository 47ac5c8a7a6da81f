package azureblob

import (
	"cmp"
	"fmt"
	"time"

	"github.com/skewproxy/skewproxy/protocols/internal/azurestorage"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
)

// fake makes up the service's answer to a request that succeeded.
func (c *call) fake() *httprelay.Response {
	return c.Answer(c.req, c.success, nil, c.fakeHeaders()...)
}

func (c *call) fakeHeaders() []string {
	now := c.Time()
	version := []string{"ETag", newETag(now), "Last-Modified", azurestorage.FormatTime(now)}
	if l, ok := c.leases.Get(c.target); ok && c.isLeaseOp && l.etag != "" {
		version = []string{"ETag", l.etag, "Last-Modified", l.modified}
	}
	stored := []string{
		"x-ms-request-server-encrypted", "true",
		"Content-MD5", c.header("Content-MD5"), "x-ms-content-crc64", c.header("x-ms-content-crc64"),
	}
	switch c.native {
	case "DeleteBlob":
		return []string{"x-ms-delete-type-permanent", "true"}
	case "DeleteContainer":
		return nil
	case "PutBlock":
		return stored
	case "AppendBlock":
		stored = append(stored, "x-ms-blob-append-offset", cmp.Or(c.header("x-ms-blob-condition-appendpos"), "0"), "x-ms-blob-committed-block-count", "1")
		return append(version, stored...)
	case "PutBlob", "PutBlockList", "PutPage", "SetBlobMetadata":
		return append(version, stored...)
	case "AcquireLease", "RenewLease", "ChangeLease":
		return append(version, "x-ms-lease-id", cmp.Or(c.header("x-ms-proposed-lease-id"), c.header("x-ms-lease-id"), httprelay.NewID()))
	case "BreakLease":
		return append(version, "x-ms-lease-time", cmp.Or(c.header("x-ms-lease-break-period"), "0"))
	default:
		return version
	}
}

// newETag returns an ETag of the service's form: a time in .NET ticks, in hexadecimal.
func newETag(t time.Time) string {
	const unixEpochTicks = 621355968000000000
	return fmt.Sprintf(`"0x%X"`, t.UnixNano()/100+unixEpochTicks)
}
