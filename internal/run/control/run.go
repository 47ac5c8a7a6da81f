package control

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

func (s *Server) health(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, http.StatusOK, map[string]string{"status": "ok", "version": s.options.Version})
}

func describe(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(openAPI)
	return nil
}

func (s *Server) listProxies(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, http.StatusOK, s.Proxies.Statuses())
}

func (s *Server) env(w http.ResponseWriter, r *http.Request) error {
	var q struct {
		Client int `yaml:"client"`
	}
	if err := query(r, &q); err != nil {
		return err
	}
	if clients := s.live.Scenario.Clients; q.Client >= clients {
		return badField("client", fmt.Sprintf("write a number from 0 to %d", clients-1))
	}
	env, err := s.live.Env(q.Client)
	if err != nil {
		return refusal(http.StatusConflict, "%v", err)
	}
	return reply(w, http.StatusOK, env)
}

func (s *Server) verdict(w http.ResponseWriter, _ *http.Request) error {
	run, err := s.live.Result()
	if err != nil {
		return refusal(http.StatusInternalServerError, "%v", err)
	}
	return reply(w, http.StatusOK, run)
}

func (s *Server) finish(w http.ResponseWriter, r *http.Request) error {
	if s.live.Conclude(r.Context()) != nil {
		return errStopping
	}
	return s.verdict(w, r)
}

var errStopping = refusal(http.StatusServiceUnavailable, "the server is stopping")

// query reads the query string into a settings struct, as strictly as a scenario.
func query(r *http.Request, into any) error {
	keys, values := &yaml.Node{Kind: yaml.MappingNode}, r.URL.Query()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if len(values[key]) > 1 {
			return badField(key, "it is given twice")
		}
		keys.Content = append(keys.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{Kind: yaml.ScalarNode, Value: values.Get(key)})
	}
	return settings.Decode(keys, into)
}
