package rabbitmq

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const maxExplanation = 1 << 10

// The client has a transport of its own so that no HTTP proxy is asked.
var adminClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

// admin is a node's management API.
type admin struct{ addr string }

type object = map[string]any

var errNotFound = errors.New("not found")

// call makes one request. Deleting what is already gone succeeds.
func (a admin) call(ctx context.Context, method, path string, body object) error {
	err := a.do(ctx, method, path, body, nil)
	if method == http.MethodDelete && errors.Is(err, errNotFound) {
		return nil
	}
	return err
}

// get decodes the object at path into answer.
func (a admin) get(ctx context.Context, path string, answer any) error {
	return a.do(ctx, http.MethodGet, path, nil, answer)
}

func (a admin) do(ctx context.Context, method, path string, body object, answer any) error {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body) // it holds only strings and numbers
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://"+a.addr+"/api/"+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	req.SetBasicAuth(user, password)
	req.Header.Set("Content-Type", "application/json")
	res, err := adminClient.Do(req)
	if err != nil {
		return fmt.Errorf("manage RabbitMQ: %w", err)
	}
	defer res.Body.Close()
	switch {
	case res.StatusCode == http.StatusNotFound:
		return fmt.Errorf("RabbitMQ answered %s %s: %w", method, path, errNotFound)
	case res.StatusCode/100 != 2:
		why, _ := io.ReadAll(io.LimitReader(res.Body, maxExplanation))
		return fmt.Errorf("RabbitMQ answered %s %s with %s: %s", method, path, res.Status, why)
	case answer != nil:
		return json.NewDecoder(res.Body).Decode(answer)
	default:
		return nil
	}
}
