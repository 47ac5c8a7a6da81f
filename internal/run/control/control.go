// Package control serves the control port: our own routes under /v1, metrics,
// and Toxiproxy's routes everywhere else. No route takes a command or a path.
package control

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/skewproxy/skewproxy/internal/run/control/toxiproxy"
	"github.com/skewproxy/skewproxy/internal/run/testbed"
	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

//go:embed openapi.yaml
var openAPI []byte

// Options configures the control port.
type Options struct {
	// Token is what callers must present. With none, anyone may call.
	Token string
	// Host is where a proxy listens when its caller names no host.
	Host    string
	Version string
}

// Server is the handler of the control port.
type Server struct {
	// Proxies is Toxiproxy's view of the testbed's proxies.
	Proxies *toxiproxy.API

	options   Options
	live      *testbed.Live
	own       *http.ServeMux
	toxiproxy http.Handler
	tests     tests
}

// New returns the control port of a testbed. From then on, only it may change the testbed's proxies.
func New(live *testbed.Live, o Options) *Server {
	s := &Server{options: o, live: live, own: http.NewServeMux(), Proxies: adopt(live, o.Host)}
	s.toxiproxy = s.Proxies.Handler()
	live.Engine.Follow(0, s.tests.hear)
	for pattern, serve := range s.routes() {
		s.own.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				refuse(w, err)
			}
		})
	}
	return s
}

// handler writes its answer, or else returns an error that is the caller's.
type handler func(http.ResponseWriter, *http.Request) error

func (s *Server) routes() map[string]handler {
	routes := map[string]handler{
		"GET " + healthPath:    s.health,
		"GET /v1/openapi.yaml": describe,
		"GET /v1/proxies":      s.listProxies,
		"GET /v1/env":          s.env,
		"GET /v1/verdict":      s.verdict,
		"POST /v1/finish":      s.finish,
		"POST /v1/reset":       s.reset,
		"POST /v1/wait":        s.wait,
		"GET /v1/events":       s.events,
		"GET /metrics":         s.metrics(),
	}
	s.faults().route(routes, "/v1/faults")
	s.assertions().route(routes, "/v1/assertions")
	return routes
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.admit(w, r); err != nil {
		refuse(w, err)
	} else if isOurs(r) {
		s.own.ServeHTTP(w, r)
	} else {
		s.toxiproxy.ServeHTTP(w, r)
	}
}

func isOurs(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/v1/") || r.URL.Path == "/metrics"
}

// Refusal is the body of an error. It extends Toxiproxy's, so that its clients can read it.
type Refusal struct {
	Message string `json:"error"`
	Status  int    `json:"status"`
	Field   string `json:"field,omitzero"`
}

func (r *Refusal) Error() string { return r.Message }

func refusal(status int, format string, args ...any) error {
	return &Refusal{Message: fmt.Sprintf(format, args...), Status: status}
}

func refuse(w http.ResponseWriter, err error) {
	answer := &Refusal{Message: err.Error(), Status: http.StatusBadRequest}
	if placed, ok := errors.AsType[*settings.Error](err); ok && placed.Path != "" {
		answer.Field, answer.Message = placed.Path, placed.Path+": "+placed.Cause
	}
	errors.As(err, &answer)
	_ = reply(w, answer.Status, answer)
}

// reply always returns nil: a caller that has gone can be told nothing.
func reply(w http.ResponseWriter, status int, body any) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
	return nil
}
