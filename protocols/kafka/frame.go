package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
	"github.com/skewproxy/skewproxy/wire"
)

// maxFrame is the largest frame either way. A broker's own default is 100 MiB.
const maxFrame = 256 << 20

const (
	lengthSize         = 4
	requestHeaderSize  = 8 // key, version and correlation id
	responseHeaderSize = 4
)

var be = binary.BigEndian

// peekFrame returns a peer's next frame, with its length field.
func peekFrame(p *pipe.Pipe, peer string) ([]byte, error) {
	start, err := p.Peek(lengthSize)
	if err != nil {
		return nil, err
	}
	size := int(int32(be.Uint32(start)))
	if size >= 0 && size <= maxFrame {
		return p.Peek(lengthSize + size)
	}
	const tlsAlert = 0x1503
	switch spoken := pipe.Recognise(p.Buffered()); {
	case spoken == "TLS" && peer == "client":
		return nil, errors.New("the client speaks TLS to a plain listener; start the proxy with --tls")
	case spoken == "TLS" || be.Uint16(start) == tlsAlert:
		return nil, fmt.Errorf("the %s speaks TLS; name the upstream as tls://HOST:PORT", peer)
	case spoken != "":
		return nil, fmt.Errorf("the %s speaks %s, not Kafka", peer, spoken)
	case size > maxFrame:
		return nil, fmt.Errorf("the %s sent a frame of %d bytes, over the limit of %d MiB", peer, size, maxFrame>>20)
	default:
		return nil, fmt.Errorf("the %s sent a frame with the impossible length %d", peer, size)
	}
}

// message is a frame that has been decoded, and may be changed.
type message[T interface{ AppendTo([]byte) []byte }] struct {
	frame   []byte
	header  []byte // the start of the frame, up to its body
	body    T      // nil when it could not be decoded
	changed bool
}

type (
	request  = message[kmsg.Request]
	response = message[kmsg.Response]
)

// forward sends the message on, in place of the frame that p is at.
func (m *message[T]) forward(p *pipe.Pipe) error {
	if !m.changed {
		return p.Pass(len(m.frame))
	}
	frame := m.encode()
	if err := p.Skip(len(m.frame)); err != nil {
		return err
	}
	_, err := p.Write(frame)
	return err
}

func (m *message[T]) encode() []byte {
	frame := m.body.AppendTo(append(make([]byte, 0, len(m.frame)), m.header...))
	be.PutUint32(frame, uint32(len(frame)-lengthSize))
	return frame
}

func apiOf(frame []byte) *api {
	return findAPI(int16(be.Uint16(frame[lengthSize:])), int16(be.Uint16(frame[lengthSize+2:])))
}

func decodeRequest(frame []byte, a *api) (req request, clientID []byte) {
	req.frame = frame
	if !a.known {
		return req, nil
	}
	r := kbin.Reader{Src: frame[lengthSize+requestHeaderSize:]}
	if a.key != kmsg.ControlledShutdown || a.version > 0 {
		clientID = r.Span(max(0, int(r.Int16())))
	}
	if a.flexible {
		skipTags(&r)
	}
	if r.Ok() && a.decodable(wire.Request, r.Src) {
		req.header, req.body = frame[:len(frame)-len(r.Src)], readRequest(r.Src, a)
	}
	return req, clientID
}

func readRequest(src []byte, a *api) kmsg.Request {
	if a.key == kmsg.Produce {
		if req := readProduceRequest(src, a); req != nil {
			return req
		}
	}
	req := a.newRequest()
	if req.ReadFrom(src) != nil {
		return nil
	}
	return req
}

func decodeResponse(frame []byte, a *api) response {
	resp := response{frame: frame}
	if !a.known {
		return resp
	}
	r := kbin.Reader{Src: frame[lengthSize+responseHeaderSize:]}
	if a.taggedResponse() {
		skipTags(&r)
	}
	if r.Ok() && a.decodable(wire.Reply, r.Src) {
		resp.header, resp.body = frame[:len(frame)-len(r.Src)], readResponse(r.Src, a)
	}
	return resp
}

func readResponse(src []byte, a *api) kmsg.Response {
	if a.key == kmsg.Produce {
		if resp := readProduceResponse(src, a); resp != nil {
			return resp
		}
	}
	resp := a.newResponse()
	if a.key == kmsg.ApiVersions && len(src) >= 2 && int16(be.Uint16(src)) == kerr.UnsupportedVersion.Code {
		resp.SetVersion(0)
	}
	if resp.ReadFrom(src) != nil {
		return nil
	}
	return resp
}

// skipTags is kmsg.SkipTags without the allocation of an interface.
func skipTags(r *kbin.Reader) {
	for n := r.Uvarint(); n > 0 && r.Ok(); n-- {
		r.Uvarint()
		r.Span(int(r.Uvarint()))
	}
}
