package toxiproxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
)

// populated is the answer to a populate, which may fail halfway.
type populated struct {
	*failure
	Proxies []*record `json:"proxies"`
}

func (a *API) populate(c call) (any, error) {
	var result populated
	err := a.putAll(c, &result)
	if err != nil {
		result.failure = asFailure(err)
	}
	return result, err
}

func (a *API) putAll(c call, result *populated) error {
	var input []struct {
		Proxy
		Enabled *bool `json:"enabled"`
	}
	if err := decode(c.body, &input); err != nil {
		return err
	}
	for i, p := range input {
		if err := a.check(p.Proxy, fmt.Sprint(" at proxy ", i+1)); err != nil {
			return err
		}
	}
	for _, p := range input {
		p.Proxy.Enabled = p.Enabled == nil || *p.Enabled
		made, err := a.put(p.Proxy)
		if err != nil {
			return err
		}
		result.Proxies = append(result.Proxies, made)
	}
	return nil
}

// put adds or replaces a proxy. One that names no protocol keeps the one it had.
func (a *API) put(input Proxy) (*record, error) {
	old := a.proxies[input.Name]
	if old == nil {
		return a.add(input)
	}
	if input.Protocol = cmp.Or(input.Protocol, old.Protocol); input.Protocol != old.Protocol {
		a.remove(old)
		return a.add(input)
	}
	p := newRecord(input, old.hop)
	if input.Listen == old.Listen && input.Upstream == old.Upstream {
		return p, nil // Toxiproxy leaves it alone, and answers with a copy that never started
	}
	_ = old.setEnabled(false)
	if err := p.setEnabled(input.Enabled); err != nil {
		return nil, err
	}
	old.clearToxics()
	a.proxies[p.Name] = p
	return p, nil
}

// Configure reads Toxiproxy's config file. Unlike Toxiproxy, it also adds the toxics listed there.
func (a *API) Configure(file []byte) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	file = bytes.TrimPrefix(file, []byte("\ufeff"))
	var proxies []struct {
		Name   string
		Toxics []json.RawMessage
	}
	if err := json.Unmarshal(file, &proxies); err != nil {
		return fmt.Errorf("it must be a JSON list of proxies: %w", err)
	}
	if _, err := a.populate(call{body: bytes.NewReader(file)}); err != nil {
		return err
	}
	for _, p := range proxies {
		for i, text := range p.Toxics {
			if _, err := a.proxies[p.Name].addToxic(bytes.NewReader(text)); err != nil {
				return fmt.Errorf("toxic %d of proxy %q: %w", i+1, p.Name, err)
			}
		}
	}
	return nil
}
