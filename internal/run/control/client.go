package control

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Client calls a control port.
type Client struct {
	// Addr is host:port, or a URL.
	Addr, Token string
}

// Open makes a call and returns the answer's body. An error of the server's is a *Refusal.
func (c Client) Open(ctx context.Context, method, path, body string) (io.ReadCloser, error) {
	base := strings.TrimSuffix(c.Addr, "/")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	req, err := http.NewRequestWithContext(ctx, method, base+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(req)
	if err != nil {
		return nil, fmt.Errorf("%w; is `skewproxy serve` running there?", err)
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	refused := &Refusal{Message: "the server answered " + resp.Status, Status: resp.StatusCode}
	_ = json.NewDecoder(resp.Body).Decode(refused) // the status will do for an answer that is not ours
	return nil, refused
}

// Call makes a call and decodes the answer into result, unless that is nil.
func (c Client) Call(ctx context.Context, method, path, body string, result any) error {
	answer, err := c.Open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	if result == nil {
		return nil
	}
	return json.NewDecoder(answer).Decode(result)
}
