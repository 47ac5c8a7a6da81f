package servicebus

import (
	"strings"

	"github.com/skewproxy/skewproxy/protocols/internal/amqprelay"
)

// Resolve reads an address, which may be a path or a URL:
//
//	$cbs, $management, ENTITY/$management
//	QUEUE, TOPIC/Subscriptions/NAME, and either with /$DeadLetterQueue
//	HUB/Partitions/N, HUB/ConsumerGroups/GROUP/Partitions/N
func (*dialect) Resolve(address string) amqprelay.Node {
	if _, rest, isURL := strings.Cut(address, "://"); isURL {
		_, address, _ = strings.Cut(rest, "/")
	}
	address, _, _ = strings.Cut(address, "?")
	parts := strings.Split(strings.Trim(address, "/"), "/")
	n := amqprelay.Node{Defers: true}
	if last := parts[len(parts)-1]; strings.EqualFold(last, "$management") || strings.EqualFold(last, "$cbs") {
		n.Calls, parts = true, parts[:len(parts)-1]
	}
	parts, n.Partition = cutPair(parts, "Partitions")
	n.Log = n.Partition != ""
	if n.Log {
		parts, n.Group = cutPair(parts, "ConsumerGroups")
	}
	for i, part := range parts { // SDKs differ in their case
		for _, word := range []string{"Subscriptions", "$DeadLetterQueue"} {
			if i > 0 && strings.EqualFold(part, word) {
				parts[i] = word
			}
		}
	}
	n.Entity = strings.Join(parts, "/")
	return n
}

// cutPair takes a keyword and its value off the end of a path.
func cutPair(parts []string, keyword string) (rest []string, value string) {
	if n := len(parts); n >= 3 && strings.EqualFold(parts[n-2], keyword) {
		return parts[:n-2], parts[n-1]
	}
	return parts, ""
}
