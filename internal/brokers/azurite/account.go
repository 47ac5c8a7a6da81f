package azurite

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/protocols"
)

const apiVersion = "2021-12-02"

// Queue is the options of a queue proxy's local broker.
type Queue struct{}

// Start returns the queue service of the run's account.
func (*Queue) Start(ctx context.Context, pool *brokers.Pool, run int) (brokers.Broker, error) {
	p, err := shared(ctx, pool, run)
	if err != nil {
		return nil, err
	}
	return queues{account{p.queue, accountName(run)}}, nil
}

// Blob is the options of a blob proxy's local broker.
type Blob struct{}

// Start returns the blob service of the run's account.
func (*Blob) Start(ctx context.Context, pool *brokers.Pool, run int) (brokers.Broker, error) {
	p, err := shared(ctx, pool, run)
	if err != nil {
		return nil, err
	}
	return blobs{account{p.blob, accountName(run)}}, nil
}

type queues struct{ account }

// Fill makes the queue and puts its messages.
func (q queues) Fill(ctx context.Context, setup brokers.Setup) error {
	if setup.Partitions > 0 || setup.Session != "" {
		return errors.New("an Azure Storage queue has neither partitions nor sessions")
	}
	err := q.do(ctx, http.MethodPut, setup.Entity, "", "")
	for i := 0; i < setup.Messages && err == nil; i++ {
		body := fmt.Sprintf("<QueueMessage><MessageText>%s</MessageText></QueueMessage>", brokers.Body(i))
		err = q.do(ctx, http.MethodPost, setup.Entity+"/messages", "", body)
	}
	if err != nil {
		return fmt.Errorf("fill the queue %q: %w", setup.Entity, err)
	}
	return nil
}

type blobs struct{ account }

// Fill makes the container, and leaves it empty.
func (b blobs) Fill(ctx context.Context, setup brokers.Setup) error {
	if err := b.do(ctx, http.MethodPut, setup.Entity, "restype=container", ""); err != nil {
		return fmt.Errorf("make the container %q: %w", setup.Entity, err)
	}
	return nil
}

// account is one service of one account.
type account struct{ addr, name string }

func (a account) Upstream() protocols.Upstream {
	u := &url.URL{Scheme: "http", User: url.UserPassword(a.name, accountKey), Host: a.addr, Path: "/" + a.name}
	return protocols.Upstream{Addr: a.addr, URL: u, Local: a}
}

// Close leaves the data to end with the process.
func (account) Close() error { return nil }

// do makes a request with at most one query parameter. What exists already is no error.
func (a account) do(ctx context.Context, method, path, query, body string) error {
	u := url.URL{Scheme: "http", Host: a.addr, Path: "/" + a.name + "/" + path, RawQuery: query}
	req, err := http.NewRequestWithContext(ctx, method, u.String(), strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Close = true
	a.sign(req)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	code := resp.Header.Get("x-ms-error-code")
	switch {
	case resp.StatusCode < http.StatusBadRequest || strings.HasSuffix(code, "AlreadyExists"):
		_, err = io.Copy(io.Discard, resp.Body)
		return err
	case code == "InvalidResourceName" || code == "OutOfRangeInput":
		return errors.New("a name in Azure Storage is 3 to 63 lower-case letters, digits and single hyphens")
	default:
		return fmt.Errorf("the emulator answered %d %s", resp.StatusCode, code)
	}
}

// sign adds a Shared Key signature to a request that has no headers yet.
func (a account) sign(req *http.Request) {
	date, length := time.Now().UTC().Format(http.TimeFormat), ""
	if req.ContentLength > 0 {
		length = strconv.FormatInt(req.ContentLength, 10)
	}
	text := req.Method + "\n\n\n" + length + strings.Repeat("\n", 9) +
		"x-ms-date:" + date + "\nx-ms-version:" + apiVersion + "\n/" + a.name + req.URL.EscapedPath()
	if req.URL.RawQuery != "" {
		text += "\n" + strings.Replace(req.URL.RawQuery, "=", ":", 1)
	}
	key, _ := base64.StdEncoding.DecodeString(accountKey)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	req.Header.Set("x-ms-date", date)
	req.Header.Set("x-ms-version", apiVersion)
	req.Header.Set("Authorization", "SharedKey "+a.name+":"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}
