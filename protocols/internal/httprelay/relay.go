package httprelay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/proxy/budget"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/pipe"
)

// lingerFor is how long the relay still waits for a response after the client has hung up,
// before it half-closes the upstream connection. The response shows whether the request took
// effect.
const lingerFor = 30 * time.Second

// errConnDone ends a connection that has nothing more to relay.
var errConnDone = errors.New("the connection is over")

// session is one client connection. It has an upstream connection of its own,
// dialled when it is needed, and one request in flight at a time.
type session struct {
	hop           protocols.Hop
	conn          protocols.Conn
	service       Service
	client        *peer
	upstream      *peer
	stopClosing   func() bool  // stops the context from closing upstream
	upload        chan error   // the end of a request body that is being streamed
	responseCount int          // how many requests upstream has answered
	share         budget.Share // counts the bodies of the exchange at hand
}

// Serve relays one connection. It is the Serve method of a service's relay.
func Serve(ctx context.Context, hop protocols.Hop, conn protocols.Conn, service Service) error {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s := &session{hop: hop, conn: conn, service: service, client: newPeer(conn), share: budget.ShareOf(conn)}
	defer s.closeUpstream()
	for {
		_ = s.share.Resize(0) // giving back is never refused
		req, err := s.nextRequest(ctx)
		if err == nil {
			err = s.exchange(ctx, req)
		}
		if errors.Is(err, errConnDone) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *session) nextRequest(ctx context.Context) (*Request, error) {
	first, err := s.firstBytes()
	if err != nil {
		return nil, errConnDone
	}
	if name := pipe.Recognise(first); name != "" && name != "HTTP" {
		return nil, s.relayRaw(ctx, nil, nil, "the client speaks "+name+" to an HTTP listener")
	}
	if first[0] <= ' ' || first[0] > '~' {
		return nil, s.relayRaw(ctx, nil, nil, "a request can't be read: "+errNotHTTP.Error())
	}
	head, err := readHead(s.client.in)
	var req *Request
	if err == nil {
		req, err = parseRequest(head, s.client.in)
	}
	switch {
	case errors.Is(err, errNotHTTP) || errors.Is(err, errLongHead):
		return nil, s.relayRaw(ctx, head, nil, "a request can't be read: "+err.Error())
	case err != nil:
		return nil, fmt.Errorf("a request was cut short: %w", err)
	case req.body.rest != nil && strings.EqualFold(req.Header.Get("Expect"), "100-continue"):
		_, err = io.WriteString(s.client, "HTTP/1.1 100 Continue\r\n\r\n")
	}
	req.body.bufferIfSmall(&s.share)
	return req, err
}

// firstBytes waits for a request to begin, past the empty lines that may come before one.
func (s *session) firstBytes() ([]byte, error) {
	for {
		if err := s.client.await(); err != nil {
			return nil, err
		}
		first, _ := s.client.in.Peek(min(8, s.client.in.Buffered()))
		if first[0] != '\r' && first[0] != '\n' {
			return first, nil
		}
		_, _ = s.client.in.Discard(1)
	}
}

// roundTrip sends a request upstream and reads the head of its response. If the
// client hangs up meanwhile, the upstream is told after linger.
func (s *session) roundTrip(ctx context.Context, req *Request, linger time.Duration) (*Response, error) {
	if err := s.dial(ctx); err != nil {
		return nil, err
	}
	sent := s.hop.Now()
	if err := s.send(req); err != nil {
		return nil, fmt.Errorf("send a request upstream: %w", err)
	}
	if s.upload == nil {
		defer s.passOnHangUp(linger)()
	}
	resp, err := s.nextResponse(ctx, req)
	if err != nil {
		return nil, err
	}
	resp.Sent, resp.Received = sent, s.hop.Now()
	resp.body.bufferIfSmall(&s.share)
	s.responseCount++
	s.service.Received(resp)
	return resp, nil
}

func (s *session) send(req *Request) error {
	upstream := s.upstream
	if req.body.rest == nil {
		return req.writeTo(upstream)
	}
	// A long body is streamed, and the upstream may answer before it has read it all.
	upload := make(chan error, 1)
	s.upload = upload
	go func() {
		defer close(upload)
		defer pipe.Guard(s.conn)
		err := req.writeTo(upstream)
		if err != nil {
			_ = upstream.CloseWrite()
		}
		upload <- err
	}()
	return nil
}

// passOnHangUp tells the upstream, after linger, if the client hangs up before stop is called.
func (s *session) passOnHangUp(linger time.Duration) (stop func()) {
	upstream := s.upstream
	var timer *time.Timer
	s.client.whenGone(func() { timer = time.AfterFunc(linger, func() { _ = upstream.CloseWrite() }) })
	s.client.watchSoon()
	return func() {
		s.client.whenGone(nil)
		if timer != nil {
			timer.Stop()
		}
	}
}

func (s *session) nextResponse(ctx context.Context, req *Request) (*Response, error) {
	for {
		if err := s.upstream.await(); err != nil {
			if s.client.gone() {
				return nil, errConnDone
			}
			return nil, fmt.Errorf("the upstream hung up without a response: %w", err)
		}
		head, err := readHead(s.upstream.in)
		var resp *Response
		if err == nil {
			resp, err = parseResponse(head, s.upstream.in, req.Method)
		}
		switch {
		case err != nil:
			return nil, s.relayRaw(ctx, nil, head, "the upstream's response can't be read: "+err.Error())
		case resp.Status == http.StatusSwitchingProtocols || req.Method == http.MethodConnect && resp.OK():
			return nil, s.relayRaw(ctx, nil, head, "the connection has switched from HTTP to another protocol")
		case resp.Status >= http.StatusOK:
			return resp, nil
		case resp.Status != http.StatusContinue: // which the client has had from us
			if err := resp.writeTo(s.client); err != nil {
				return nil, err
			}
		}
	}
}

// respond sends the client a response, and readies both peers for the next request.
func (s *session) respond(req *Request, resp *Response) error {
	if req.Method == http.MethodHead {
		resp.body = body{}
	}
	if err := resp.writeTo(s.client); err != nil {
		if s.client.gone() {
			return errConnDone
		}
		return fmt.Errorf("relay a response: %w", err)
	}
	if req.closeAfter || resp.closeAfter {
		return errConnDone
	}
	s.watchIdleUpstream()
	return s.finishUpload()
}

// watchIdleUpstream lets dial see that the upstream has closed its connection.
func (s *session) watchIdleUpstream() {
	switch {
	case s.upstream == nil:
	case s.responseCount > 1: // it has shown that it keeps connections alive
		s.upstream.watchSoon()
	default:
		s.upstream.watch()
	}
}

func (s *session) finishUpload() error {
	if s.upload == nil {
		return nil
	}
	err := <-s.upload
	s.upload = nil
	if err != nil {
		return fmt.Errorf("relay a request's body: %w", err)
	}
	return nil
}

// dial connects to the upstream, unless it is connected and still idle.
func (s *session) dial(ctx context.Context) error {
	if s.upstream != nil && !s.upstream.hasInput() {
		return nil
	}
	s.closeUpstream()
	stream, err := s.conn.Dial(ctx)
	if err != nil {
		return err
	}
	s.upstream, s.responseCount = newPeer(stream), 0
	s.stopClosing = context.AfterFunc(ctx, func() { _ = stream.Close() })
	return nil
}

func (s *session) closeUpstream() {
	if s.upstream != nil {
		s.stopClosing()
		_ = s.upstream.Close()
		s.upstream = nil
	}
}

// discardUntilClosed lets nothing more pass, until the client hangs up.
func (s *session) discardUntilClosed() error {
	s.closeUpstream()
	_ = s.finishUpload()
	_ = s.client.passRest(io.Discard)
	return errConnDone
}

// relayRaw gives up decoding. It first passes on what has been read of a request or a response.
func (s *session) relayRaw(ctx context.Context, request, response []byte, reason string) error {
	s.conn.Blind(reason)
	if response == nil {
		if err := s.dial(ctx); err != nil {
			return err
		}
	}
	pass := func(from, to *peer, first []byte) error {
		if len(first) > 0 {
			if _, err := to.Write(first); err != nil {
				return err
			}
		}
		return from.passRest(to)
	}
	err := pipe.Both(ctx, s.client, s.upstream,
		func(context.Context) error {
			if err := s.finishUpload(); err != nil {
				return err
			}
			return pass(s.client, s.upstream, request)
		},
		func(context.Context) error { return pass(s.upstream, s.client, response) })
	if err == nil {
		return errConnDone
	}
	return err
}
