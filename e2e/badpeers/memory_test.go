package badpeers

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// sink is a proxy in front of an upstream that reads all and says nothing.
type sink struct{ *harness.Server }

func newSink(t *testing.T, protocol, rest string) sink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go awaitEnd(conn) //nolint:errcheck // it has no deadline to miss
		}
	}()
	scenario := fmt.Sprintf("proxies: {p: {protocol: %s, upstream: %q}}\n%s", protocol, listener.Addr(), rest)
	return sink{harness.Serve(t, harness.File(t, "scenario.yaml", scenario))}
}

// send writes data on several connections at once, and leaves them open.
func (s sink) send(t *testing.T, data []byte, count int) {
	var senders sync.WaitGroup
	for range count {
		conn, err := net.Dial("tcp", s.Proxies["p"])
		adopt(t, conn, err)
		senders.Go(func() { _, _ = conn.Write(data) }) // the proxy may refuse it midway
	}
	senders.Wait()
}

// checkPeak bounds the most memory that the proxy has had resident.
func (s sink) checkPeak(t *testing.T, mib int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID))
	must(t, err)
	var kib int
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(line, &kib); err != nil || kib>>10 >= mib {
		t.Errorf("the peak is %d MiB, want under %d (%v)", kib>>10, mib, err)
	}
	t.Logf("the peak is %d MiB", kib>>10)
}

// gzipProduce is a Produce request whose one record grows a thousandfold when it is decompressed.
func gzipProduce() []byte {
	record := kmsg.Record{Value: make([]byte, 60<<20)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = packer.Write(record.AppendTo(nil))
	packer.Close()
	b := (&kmsg.RecordBatch{Magic: 2, Attributes: 1, ProducerID: -1, NumRecords: 1, Records: packed.Bytes()}).AppendTo(nil)
	copy(b[8:], u32(len(b)-12))
	copy(b[17:], u32(int(crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))))
	topics := []kmsg.ProduceRequestTopic{{Topic: "q", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: b}}}}
	return kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.ProduceRequest{Version: 7, Acks: 1, Topics: topics}, 1)
}

// emptyGroups is an OffsetFetch request of about that many MiB, all of groups with no name.
func emptyGroups(mib int) []byte {
	count := mib << 20 / 3
	return sized(join(u16(9), u16(8), u32(1), u16(0), []byte{0}, binary.AppendUvarint(nil, uint64(count+1)), bytes.Repeat([]byte{1, 0, 0}, count), []byte{0, 0}))
}

// emptyEntries is an SQS batch of about that many MiB, all of entries with no fields.
func emptyEntries(mib int) []byte {
	body := `{"QueueUrl":"http://localhost/1/q","Entries":[` + strings.Repeat("{},", mib<<20/3) + "{}]}"
	return fmt.Appendf(nil, "POST / HTTP/1.1\r\nHost: localhost\r\nX-Amz-Target: AmazonSQS.SendMessageBatch\r\n"+
		"Content-Type: application/x-amz-json-1.0\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

var namesALimit = regexp.MustCompile(`(limit of|over) \d+`)

func TestInputThatGrowsWhenDecodedPassesOrIsRefusedByName(t *testing.T) {
	t.Parallel()
	packed := gzipProduce()
	for _, input := range []struct {
		name, protocol string
		data           []byte
		conns, mib     int
	}{
		{"4 gzip batches", "kafka", packed, 4, 128},
		{"14 gzip batches", "kafka", packed, 14, 512},
		{"2 MiB of empty groups", "kafka", emptyGroups(2), 1, 128},
		{"20 MiB of empty groups", "kafka", emptyGroups(20), 1, 512},
		{"2 MiB of empty entries", "sqs", emptyEntries(2), 1, 128},
		{"20 MiB of empty entries", "sqs", emptyEntries(20), 1, 512},
	} {
		t.Run(input.name, func(t *testing.T) {
			s := newSink(t, input.protocol, "assertions: [no-loss]")
			s.send(t, input.data, input.conns)
			s.Await(t, "all to be read, or a limit to be named", func() bool {
				return namesALimit.MatchString(s.Output()) || strings.Count(s.Call(t, "GET", "/v1/events", ""), `"digest"`) == input.conns
			})
			s.checkPeak(t, input.mib)
		})
	}
}

func TestAllConnectionsShareOneBudget(t *testing.T) {
	t.Parallel()
	const size, conns = 31 << 20, 12 // a little over the budget
	for protocol, start := range map[string][]byte{
		"kafka":   u32(size + 1),
		"amqp10":  join([]byte("AMQP\x00\x01\x00\x00"), u32(size+9), []byte{2, 0, 0, 0}),
		"amqp091": join([]byte("AMQP\x00\x00\x09\x01"), []byte{1}, u16(1), u32(size+1)),
		"sqs":     fmt.Appendf(nil, "POST / HTTP/1.1\r\nHost: localhost\r\nX-Amz-Target: AmazonSQS.SendMessage\r\nContent-Type: application/x-amz-json-1.0\r\nContent-Length: %d\r\n\r\n", size+1),
	} {
		t.Run(protocol, func(t *testing.T) {
			s := newSink(t, protocol, "")
			s.send(t, join(start, pad(size)), conns) // each stops one byte short of a whole frame
			s.Await(t, "a refusal", func() bool { return strings.Contains(s.Output(), "limit of 320 MiB") })
			verdict := s.Call(t, "GET", "/v1/verdict", "")
			if exit := s.Stop(t); exit != 3 || !strings.Contains(verdict, "limit of 320 MiB") {
				t.Errorf("exit %d, with the verdict %s", exit, verdict)
			}
		})
	}
}
