package harness

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestTsharkReadsACapture(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTeapot)
		_, _ = io.WriteString(w, strings.Repeat("x", 100_000))
	}))
	defer server.Close()
	tap := Capture(t, server.Listener.Addr().String())
	resp, err := http.Get("http://" + tap.Addr + "/pot")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		t.Fatal(err)
	}
	got := tap.Fields(t, "http", "http", "http.request.method", "http.response.code")
	if want := []string{"GET\t", "\t418"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	tap.WellFormed(t, "http")
}
