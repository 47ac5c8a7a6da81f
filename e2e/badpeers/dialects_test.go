package badpeers

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// dialect is enough of a protocol to play both of its peers.
type dialect struct {
	protocol       string
	hello, welcome []byte
	// request is a publish, and reply is what the broker says next. They are numbered from 0, and padded by size.
	request, reply func(n, size int) []byte
	// http marks a protocol whose upstream connection is not tied to the client's.
	http bool
	// held is how many MiB a connection may keep back.
	held int
	bad  []badInput
}

// badInput is what a peer sends before it hangs up, and what the log must then say.
type badInput struct {
	name  string
	from  side
	bytes []byte
	says  string
}

const deepBody = "deep body"

var dialects = []dialect{
	{protocol: "tcp", request: line, reply: line},
	amqp10("amqp10"), amqp10("servicebus"), kafka(), amqp091(),
	web("azure-queue", "POST /devstoreaccount1/q/messages HTTP/1.1\r\n", "<QueueMessage><MessageText>%s</MessageText></QueueMessage>",
		"<QueueMessagesList><QueueMessage><MessageId>m</MessageId></QueueMessage></QueueMessagesList>", "<a>", "limit of 10000 levels"),
	web("azure-blob", "PUT /devstoreaccount1/c/b HTTP/1.1\r\nx-ms-blob-type: BlockBlob\r\n", "%s", "", "<a>", ""),
	web("sqs", "POST / HTTP/1.1\r\nX-Amz-Target: AmazonSQS.SendMessage\r\nContent-Type: application/x-amz-json-1.0\r\n",
		`{"QueueUrl":"http://localhost/1/q","MessageBody":"%s"}`, `{"MessageId":"m"}`, `{"a":`, "limit of 10000 levels"),
}

func u16(n int) []byte    { return binary.BigEndian.AppendUint16(nil, uint16(n)) }
func u32(n int) []byte    { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
func pad(size int) []byte { return bytes.Repeat([]byte("x"), size) }

func join(parts ...[]byte) []byte { return slices.Concat(parts...) }
func sized(b []byte) []byte       { return join(u32(len(b)), b) }
func line(n, size int) []byte     { return fmt.Appendf(nil, "%d %s\n", n, pad(size)) }

func eitherSide(inputs ...badInput) (both []badInput) {
	for _, in := range inputs {
		both = append(both, badInput{in.name, client, in.bytes, in.says}, badInput{in.name, upstream, in.bytes, in.says})
	}
	return both
}

func amqp10(protocol string) dialect {
	null, yes, no := []byte{0x40}, []byte{0x41}, []byte{0x42}
	number := func(n int) []byte { return join([]byte{0x70}, u32(n)) }
	text := func(s string) []byte { return join([]byte{0xb1}, sized([]byte(s))) }
	list := func(code byte, fields ...[]byte) []byte {
		return join([]byte{0, 0x53, code, 0xd0}, sized(join(u32(len(fields)), join(fields...))))
	}
	frame := func(body ...[]byte) []byte {
		b := join(body...)
		return join(u32(8+len(b)), []byte{2, 0, 0, 0}, b)
	}
	plenty := number(1 << 30)
	// Each peer sends on its handle 0, and receives on its handle 1.
	greeting := func(remoteChannel []byte, out, in string) []byte {
		ends := [][]byte{null, null, list(0x28, text("q")), list(0x29, text("q")), null, null, number(0)}
		return join([]byte("AMQP\x00\x01\x00\x00"), frame(list(0x10, text("peer"))),
			frame(list(0x11, remoteChannel, number(0), plenty, plenty)),
			frame(list(0x12, append([][]byte{text(out), number(0), no}, ends...)...)),
			frame(list(0x12, append([][]byte{text(in), number(1), yes}, ends...)...)),
			frame(list(0x13, number(0), plenty, number(0), plenty, number(1), number(0), plenty)))
	}
	transfer := func(n int, message ...[]byte) []byte {
		return frame(list(0x14, number(0), number(n), join([]byte{0xb0}, sized(u32(n))), number(0), yes), join(message...))
	}
	data := func(n, size int) []byte { return transfer(n, []byte{0, 0x53, 0x75, 0xb0}, sized(pad(size))) }
	deep := join(make([]byte, 1<<20), bytes.Repeat(null, 1<<20+1)) // each descriptor is itself described
	return dialect{
		protocol: protocol, request: data, reply: data, held: 256,
		hello: greeting(null, "up", "down"), welcome: greeting([]byte{0x60, 0, 0}, "down", "up"),
		bad: eitherSide(
			badInput{name: "huge frame", bytes: join(u32(1<<31), []byte{2, 0, 0, 0}), says: "limit of 134217728"},
			badInput{name: "large frame that never comes", bytes: join(u32(127<<20), []byte{2, 0, 0, 0})},
			badInput{name: "huge count", bytes: frame([]byte{0, 0x53, 0x13, 0xd0}, sized(u32(1<<31))), says: "can't be read"},
			badInput{name: "deep performative", bytes: frame(list(0x13, deep)), says: "limit of 100"},
			badInput{name: "deep message", bytes: transfer(1, list(0x73, deep))},
		),
	}
}

func kafka() dialect {
	produce := func(n int, body []byte) []byte { return sized(join(u16(0), u16(9), u32(n), u16(0), []byte{0}, body)) }
	produced := func(n int, body []byte) []byte { return sized(join(u32(n), []byte{0}, body)) }
	count := func(n int) []byte { return binary.AppendUvarint(nil, uint64(n)) }
	upToTopics := join([]byte{0}, u16(1), u32(1000))
	const many = 4 << 20
	return dialect{
		protocol: "kafka",
		request: func(n, size int) []byte {
			partitions := []kmsg.ProduceRequestTopicPartition{{Records: batch(size)}}
			r := kmsg.ProduceRequest{Version: 9, Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: "q", Partitions: partitions}}}
			return produce(n, r.AppendTo(nil))
		},
		reply: func(n, size int) []byte {
			r := kmsg.ProduceResponse{Version: 9}
			r.UnknownTags.Set(99, pad(size))
			return produced(n, r.AppendTo(nil))
		},
		bad: append(eitherSide(
			badInput{name: "huge frame", bytes: u32(1<<31 - 1), says: "limit of 256 MiB"},
			badInput{name: "negative length", bytes: u32(-1), says: "impossible length"},
			badInput{name: "large frame that never comes", bytes: u32(255 << 20), says: "middle of a frame"},
		),
			badInput{"huge count", client, produce(1, join(upToTopics, count(1<<30))), ""},
			badInput{"huge count of tags", client, produce(1, join(upToTopics, count(1), count(1<<32-1))), ""},
			badInput{"huge count of tags", upstream, produced(1, join(count(1), u32(0), count(1<<32-1))), ""},
			badInput{"count of as many topics as bytes", client, produce(1, join(upToTopics, count(many), pad(many))), ""},
		),
	}
}

func batch(size int) []byte {
	record := kmsg.Record{Value: pad(size)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	b := (&kmsg.RecordBatch{Magic: 2, ProducerID: -1, NumRecords: 1, Records: record.AppendTo(nil)}).AppendTo(nil)
	copy(b[8:], u32(len(b)-12))
	copy(b[17:], u32(int(crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))))
	return b
}

func amqp091() dialect {
	frame := func(kind byte, payload ...[]byte) []byte {
		return join([]byte{kind}, u16(1), sized(join(payload...)), []byte{0xce})
	}
	method := func(class, id int, args string) []byte { return frame(1, u16(class), u16(id), []byte(args)) }
	header := func(size int, properties ...[]byte) []byte {
		return frame(2, u16(60), u16(0), u32(size>>32), u32(size), join(properties...))
	}
	content := func(size int) []byte { return join(header(size, u16(0)), frame(3, pad(size))) }
	publish := method(60, 40, "\x00\x00\x00\x01q\x00")
	deliver := func(n int) []byte { return method(60, 60, "\x01c"+string(join(u32(0), u32(n+1)))+"\x00\x00\x01q") }
	var deep []byte // a table whose one value is a table, and so on
	for left := 200_000; left >= 0; left-- {
		deep = append(append(deep, u32(7*left)...), "\x01kF"...)
	}
	deep = deep[:len(deep)-3]
	return dialect{
		protocol: "amqp091", held: 64,
		hello:   join([]byte("AMQP\x00\x00\x09\x01"), method(20, 10, "\x00"), method(60, 20, "\x00\x00\x01q\x01c\x02\x00\x00\x00\x00")),
		welcome: join(method(20, 11, "\x00\x00\x00\x00"), method(60, 21, "\x01c")),
		request: func(_, size int) []byte { return join(publish, content(size)) },
		reply:   func(n, size int) []byte { return join(deliver(n), content(size)) },
		bad: append(eitherSide(
			badInput{name: "huge frame", bytes: join([]byte{3}, u16(1), u32(1<<31)), says: "limit of"},
			badInput{name: "large frame that never comes", bytes: join([]byte{3}, u16(1), u32(255<<20))},
		),
			badInput{"huge message", client, join(publish, header(1<<62, u16(0))), "limit of"},
			badInput{"huge message", upstream, join(deliver(1), header(1<<62, u16(0))), "limit of"},
			badInput{"large message that never comes", client, join(publish, header(255<<20, u16(0))), ""},
			badInput{"deep headers", upstream, join(deliver(1), header(0, u16(0x2000), deep)), ""},
		),
	}
}

// web is an HTTP protocol. nest opens one more level of its bodies, and tooDeep is what the log says of too many.
func web(protocol, start, publish, published, nest, tooDeep string) dialect {
	const status = "HTTP/1.1 201 Created\r\n"
	start += "Host: localhost\r\n"
	promise := func(head string, length int) []byte {
		return fmt.Appendf(nil, "%sContent-Length: %d\r\n\r\n", head, length)
	}
	message := func(head, body string) []byte { return append(promise(head, len(body)), body...) }
	d := dialect{
		protocol: protocol, http: true,
		request: func(_, size int) []byte { return message(start, fmt.Sprintf(publish, pad(size))) },
		reply:   func(_, size int) []byte { return message(status, published+strings.Repeat(" ", size)) },
	}
	for from, head := range []string{client: start, upstream: status} {
		d.bad = append(d.bad, []badInput{
			{"huge body", side(from), promise(head, 1<<62), ""},
			{"large body that never comes", side(from), promise(head, 31<<20), ""},
			{"huge chunk", side(from), []byte(head + "Transfer-Encoding: chunked\r\n\r\nfffffffffff\r\nx"), ""},
			{"long header", side(from), join([]byte(head+"X: "), pad(2<<20)), "limit of 1024 KiB"},
		}...)
	}
	deep := strings.Repeat(nest, 2<<20)
	d.bad = append(d.bad, badInput{deepBody, client, message(start, deep), tooDeep}, badInput{deepBody, upstream, message(status, deep), ""})
	return d
}
