// Package toxiproxy serves the HTTP API of Toxiproxy 2.11, with its quirks.
//
// JSON errors quote Go's names for the types that a body is decoded into, so
// those types, and this package, are named and shaped like Toxiproxy's.
package toxiproxy

import (
	"crypto/rand"
	"encoding/base32"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/gorilla/mux"
)

// Version is the release of Toxiproxy whose API this is. Its clients choose
// between POST and PATCH by it.
const Version = "2.11.0"

// API holds the proxies and toxics that Toxiproxy's routes show.
type API struct {
	host Host

	mu      sync.Mutex // held for the whole of a call
	proxies map[string]*record
}

// New returns an API with no proxies.
func New(host Host) *API { return &API{host: host, proxies: map[string]*record{}} }

// call is a request, with the proxy and the toxic that its path names.
type call struct {
	body  io.Reader
	proxy *record
	toxic *toxic
}

// Handler returns the routes. The caller must bound the size of a body, and the time it takes to read.
func (a *API) Handler() http.Handler {
	const one, toxics = "/proxies/{proxy}", "/proxies/{proxy}/toxics"
	router := mux.NewRouter()
	router.Use(screen)
	for _, route := range []struct {
		methods, path string
		status        int
		serve         func(call) (any, error)
	}{
		{"POST", "/reset", http.StatusNoContent, func(call) (any, error) { return nil, a.reset() }},
		{"GET", "/proxies", http.StatusOK, func(call) (any, error) { return a.proxies, nil }},
		{"POST", "/proxies", http.StatusCreated, a.createProxy},
		{"POST", "/populate", http.StatusCreated, a.populate},
		{"GET", one, http.StatusOK, func(c call) (any, error) { return c.proxy, nil }},
		{"POST PATCH", one, http.StatusOK, a.updateProxy},
		{"DELETE", one, http.StatusNoContent, func(c call) (any, error) { a.remove(c.proxy); return nil, nil }},
		{"GET", toxics, http.StatusOK, func(c call) (any, error) { return c.proxy.Toxics, nil }},
		{"POST", toxics, http.StatusOK, func(c call) (any, error) { return c.proxy.addToxic(c.body) }},
		{"GET", toxics + "/{toxic}", http.StatusOK, func(c call) (any, error) { return c.toxic, nil }},
		{"POST PATCH", toxics + "/{toxic}", http.StatusOK, updateToxic},
		{"DELETE", toxics + "/{toxic}", http.StatusNoContent, func(c call) (any, error) { c.proxy.removeToxic(c.toxic); return nil, nil }},
	} {
		router.Handle(route.path, a.handle(route.status, route.serve)).Methods(strings.Fields(route.methods)...)
	}
	router.HandleFunc("/version", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json;charset=utf-8")
		fmt.Fprintf(w, "{\"version\": %q}\n", Version)
	}).Methods("GET")
	return router
}

func screen(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var id [13]byte
		rand.Read(id[:])
		w.Header().Set("X-Toxiproxy-Request-Id", strings.ToLower(base32.HexEncoding.EncodeToString(id[:])[:20]))
		if strings.HasPrefix(r.UserAgent(), "Mozilla/") {
			http.Error(w, "User agent not allowed", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (a *API) handle(success int, serve func(call) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer, err := a.answer(r, serve)
		status := success
		if err != nil {
			status = asFailure(err).Status
		}
		switch {
		case err != nil && answer == nil:
			text, _ := json.Marshal(asFailure(err))
			http.Error(w, string(text), status)
		case status == http.StatusNoContent:
			w.WriteHeader(status)
		default:
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = w.Write(answer)
		}
	}
}

// answer serves a call and encodes its result. Only a populate has one despite an error.
func (a *API) answer(r *http.Request, serve func(call) (any, error)) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := call{body: r.Body}
	if name, named := mux.Vars(r)["proxy"]; named {
		if c.proxy = a.proxies[name]; c.proxy == nil {
			return nil, errProxyNotFound
		}
	}
	if name, named := mux.Vars(r)["toxic"]; named {
		if c.toxic = c.proxy.findToxic(name); c.toxic == nil {
			return nil, errToxicNotFound
		}
	}
	result, err := serve(c)
	if _, partial := result.(populated); err != nil && !partial {
		return nil, err
	}
	text, _ := json.Marshal(result) // it holds only what JSON gave
	return text, err
}

// failure is an error as Toxiproxy writes it.
type failure struct {
	Message string `json:"error"`
	Status  int    `json:"status"`
}

func (f *failure) Error() string { return f.Message }

var (
	errBadBody       = &failure{"bad request body", http.StatusBadRequest}
	errMissingField  = &failure{"missing required field", http.StatusBadRequest}
	errProxyNotFound = &failure{"proxy not found", http.StatusNotFound}
	errProxyExists   = &failure{"proxy already exists", http.StatusConflict}
	errStream        = &failure{"stream was invalid, can be either upstream or downstream", http.StatusBadRequest}
	errToxicType     = &failure{"invalid toxic type", http.StatusBadRequest}
	errToxicExists   = &failure{"toxic already exists", http.StatusConflict}
	errToxicNotFound = &failure{"toxic not found", http.StatusNotFound}
)

func asFailure(err error) *failure {
	status := http.StatusInternalServerError
	if f, ok := errors.AsType[*failure](err); ok {
		status = f.Status
	}
	return &failure{err.Error(), status}
}

// badBody marks an error as the caller's, and passes nil through.
func badBody(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errBadBody, err)
}

func decode(body io.Reader, into any) error { return badBody(json.NewDecoder(body).Decode(into)) }
