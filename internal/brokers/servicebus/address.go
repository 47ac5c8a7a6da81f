package servicebus

import (
	"strings"

	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

// address is what a link's source or target names. Like the service, the broker
// ignores case, so all of it is in lower case.
type address struct {
	entity       string
	subscription string
	group        string // an event hub's consumer group
	partition    string
	deadLetters  bool
	management   bool // also set for $cbs
}

// pathOf takes a path, or a URL that ends with one, and returns the path in lower
// case, with one slash before it and none after.
func pathOf(text string) string {
	path := strings.ToLower(text)
	if _, rest, isURL := strings.Cut(path, "://"); isURL {
		_, path, _ = strings.Cut(rest, "/")
	}
	return "/" + strings.Trim(path, "/")
}

func parseAddress(text string) (address, error) {
	path := pathOf(text)
	var a address
	if path == "/$cbs" {
		return address{entity: "$cbs", management: true}, nil
	}
	path, a.management = strings.CutSuffix(path, "/$management")
	path, a.deadLetters = strings.CutSuffix(path, "/$deadletterqueue")
	path, a.partition, _ = strings.Cut(path, "/partitions/")
	path, a.group, _ = strings.Cut(path, "/consumergroups/")
	path, a.subscription, _ = strings.Cut(path, "/subscriptions/")
	a.entity = strings.TrimPrefix(path, "/")
	switch {
	case strings.Contains(a.entity+a.subscription, "$"):
		return a, server.Errorf(server.NotImplemented, "skewproxy's local broker has no node %q", text)
	case a.entity == "" && !a.management:
		return a, server.Errorf(server.InvalidField, "the address %q names no entity", text)
	}
	return a, nil
}
