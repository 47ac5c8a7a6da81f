package amqprelay

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"

	"github.com/skewproxy/skewproxy/protocols"
)

const (
	maxHandshake     = 64 << 10 // bytes in a client's upgrade request
	handshakeTimeout = 30 * time.Second
)

// subprotocols are the standard's name for AMQP over WebSocket, and Azure's.
var subprotocols = []string{"amqp", "AMQPWSB10"}

// acceptClient returns the stream that carries a client's AMQP: its connection,
// or the WebSocket that it asks for.
func acceptClient(ctx context.Context, conn protocols.Stream) (protocols.Stream, error) {
	first := make([]byte, 1)
	n, _ := conn.Read(first) // an error comes again
	stream := &peeked{conn, first[:n]}
	if n == 0 || first[0] != 'G' {
		return stream, nil
	}
	limited := &io.LimitedReader{R: stream, N: maxHandshake}
	buffered := bufio.NewReader(limited)
	request, err := http.ReadRequest(buffered)
	if limited.N == 0 {
		return nil, fmt.Errorf("its request is above the limit of %d KiB", maxHandshake>>10)
	} else if err != nil {
		return nil, errors.New("it sent neither AMQP nor a valid HTTP request") // err would quote it
	}
	w := &upgrader{conn: stream, buffered: buffered, header: http.Header{}}
	ws, err := websocket.Accept(w, request, &websocket.AcceptOptions{Subprotocols: subprotocols, InsecureSkipVerify: true})
	if err != nil {
		return nil, errors.New("it sent an HTTP request that asks for no WebSocket; only AMQP is relayed")
	}
	return newSocket(ctx, ws, conn), nil
}

// connectBroker returns the stream that carries AMQP to the broker: the connection,
// or a WebSocket over it if the upstream is a ws or wss URL.
func connectBroker(ctx context.Context, conn protocols.Stream, upstream protocols.Upstream) (protocols.Stream, error) {
	if upstream.URL.Scheme != "ws" && upstream.URL.Scheme != "wss" {
		return conn, nil
	}
	target := url.URL{Scheme: "ws", Host: upstream.URL.Host, Path: upstream.URL.Path, RawQuery: upstream.URL.RawQuery}
	dialled := &http.Client{ // conn has its TLS already
		Transport:     &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       handshakeTimeout,
	}
	ws, response, err := websocket.Dial(ctx, target.String(), &websocket.DialOptions{HTTPClient: dialled, Subprotocols: subprotocols})
	if withURL := new(url.Error); errors.As(err, &withURL) {
		return nil, withURL.Err // the URL may hold a token
	} else if err != nil && response != nil {
		return nil, fmt.Errorf("it answered with status %d", response.StatusCode)
	} else if err != nil {
		return nil, err
	}
	return newSocket(ctx, ws, conn), nil
}

// peeked is a stream whose first bytes have been read and put back.
type peeked struct {
	protocols.Stream
	first []byte
}

func (p *peeked) Read(b []byte) (int, error) {
	if len(p.first) == 0 {
		return p.Stream.Read(b)
	}
	n := copy(b, p.first)
	p.first = p.first[n:]
	return n, nil
}

// upgrader is the response to the one HTTP request that a connection may begin with.
type upgrader struct {
	conn     net.Conn
	buffered *bufio.Reader
	header   http.Header
}

func (u *upgrader) Header() http.Header { return u.header }

func (u *upgrader) WriteHeader(status int) {
	var head bytes.Buffer
	fmt.Fprintf(&head, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	_ = u.header.Write(&head)
	head.WriteString("\r\n")
	_, _ = u.Write(head.Bytes()) // a client that has gone shows in the next read
}

func (u *upgrader) Write(b []byte) (int, error) { return u.conn.Write(b) }

func (u *upgrader) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return u.conn, bufio.NewReadWriter(u.buffered, bufio.NewWriter(u.conn)), nil
}

// socket is a WebSocket as a stream.
type socket struct {
	net.Conn
	under net.Conn
}

func newSocket(ctx context.Context, ws *websocket.Conn, under net.Conn) socket {
	context.AfterFunc(ctx, func() { _ = ws.CloseNow() })
	return socket{websocket.NetConn(ctx, ws, websocket.MessageBinary), under}
}

// Read takes any close frame for the end of the stream.
func (s socket) Read(b []byte) (int, error) {
	n, err := s.Conn.Read(b)
	if err != nil && websocket.CloseStatus(err) != -1 {
		err = io.EOF
	}
	return n, err
}

// CloseWrite ends both directions, because a WebSocket has no half-close.
func (s socket) CloseWrite() error { return s.Conn.Close() }

func (s socket) Close() error { return s.under.Close() }
