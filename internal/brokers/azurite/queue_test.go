package azurite

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

func TestTheLocalBrokerIsFedAndReadBack(t *testing.T) {
	tools := cmp.Or(os.Getenv("SKEWPROXY_TOOLS"), filepath.Join(must(os.UserCacheDir()), "skewproxy-dev"))
	t.Setenv("PATH", filepath.Join(tools, "azurite", "node_modules", ".bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	var pool brokers.Pool
	defer pool.Close()
	broker := must((&Queue{}).Start(t.Context(), &pool, 0))
	feed := func(messages ...brokers.Message) error {
		return broker.(brokers.Feeder).Feed(t.Context(), "orders", messages)
	}
	audit := func(queue string) (bodies []string, err error) {
		err = broker.(brokers.Auditor).Audit(t.Context(), queue, func(m brokers.Stored) { bodies = append(bodies, string(m.Body)) })
		return bodies, err
	}
	want := []string{"m1", "m2", `{"a":"<é> & 'b'"}` + "\n"}
	holdsAll := func(when string) {
		t.Helper()
		if got, err := audit("orders"); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s: got %q, %v; want %q", when, got, err, want)
		}
	}

	if err := errors.Join(broker.Fill(t.Context(), brokers.Setup{Entity: "orders", Messages: 2}), feed(brokers.Message{Body: []byte(want[2])})); err != nil {
		t.Fatal(err)
	}
	holdsAll("within one page")
	for i := range 32 {
		want = append(want, fmt.Sprint("more", i))
		must(0, feed(brokers.Message{Body: []byte(want[len(want)-1])}))
	}
	holdsAll("past one page")
	holdsAll("after it has been read")

	must(broker.(queues).page(t.Context(), "orders", "visibilitytimeout", "60"))
	for _, queue := range []string{"orders", "missing"} {
		if got, err := audit(queue); !errors.Is(err, brokers.ErrNoAudit) || got != nil {
			t.Errorf("%s can't be read in full, but gave %q, %v", queue, got, err)
		}
	}
	for cause, m := range map[string]brokers.Message{
		"base64": {Body: []byte{0}}, "no key": {Key: "k"}, "64 KiB": {Body: []byte(strings.Repeat("x", 70_000))},
	} {
		if err := feed(m); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error that says %q", err, cause)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
