package apache

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// conn is one connection to one node. Unlike a client, it never retries or reconnects.
type conn struct {
	net.Conn
	versions map[int16]int16
}

func dial(t *testing.T, addr string) *conn {
	t.Helper()
	socket, err := net.Dial("tcp", addr)
	check(t, err)
	c := &conn{Conn: socket, versions: map[int16]int16{}}
	t.Cleanup(func() { c.Close() })
	for _, api := range c.ask(t, kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys {
		if api.ApiKey != kmsg.ApiVersions.Int16() {
			c.versions[api.ApiKey] = api.MaxVersion
		}
	}
	return c
}

// send writes a request at the newest version that both sides have.
func (c *conn) send(t *testing.T, req kmsg.Request) {
	t.Helper()
	req.SetVersion(min(req.MaxVersion(), c.versions[req.Key()]))
	check(t, c.SetDeadline(time.Now().Add(harness.Patience)))
	_, err := c.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, 1))
	check(t, err)
}

func (c *conn) ask(t *testing.T, req kmsg.Request) kmsg.Response {
	t.Helper()
	c.send(t, req)
	var size int32
	check(t, binary.Read(c, binary.BigEndian, &size))
	frame := make([]byte, size)
	_, err := io.ReadFull(c, frame)
	check(t, err)
	header := 4
	if req.IsFlexible() {
		header++ // no tags
	}
	resp := req.ResponseKind()
	check(t, resp.ReadFrom(frame[header:]))
	return resp
}

// fields returns each value in a response by its path, such as .Topics[0].ErrorCode.
func fields(resp kmsg.Response) map[string]string {
	all := map[string]string{}
	var walk func(path string, v reflect.Value)
	walk = func(path string, v reflect.Value) {
		switch kind := v.Kind(); {
		case kind == reflect.Pointer && !v.IsNil():
			walk(path, v.Elem())
		case kind == reflect.Struct:
			for i := range v.NumField() {
				if f := v.Type().Field(i); f.IsExported() {
					walk(path+"."+f.Name, v.Field(i))
				}
			}
		case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
			for i := range v.Len() {
				walk(fmt.Sprintf("%s[%d]", path, i), v.Index(i))
			}
		case kind == reflect.Slice && v.IsNil():
			all[path] = "null"
		default:
			all[path] = fmt.Sprint(v)
		}
	}
	walk("", reflect.ValueOf(resp))
	return all
}

// batch returns a record batch with one value of the given size.
func batch(size int) []byte {
	record := kmsg.Record{Value: make([]byte, size)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	now := time.Now().UnixMilli()
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: 1, Records: record.AppendTo(nil),
	}
	const afterLength, afterCRC = 12, 21
	data := b.AppendTo(nil)
	b.Length, b.CRC = int32(len(data)-afterLength), int32(crc32.Checksum(data[afterCRC:], crc32.MakeTable(crc32.Castagnoli)))
	return b.AppendTo(nil)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
