package servicebus

import (
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/amqp10"
	"github.com/skewproxy/skewproxy/internal/brokers/servicebus/internal/server"
)

var errTokenExpired = server.Errorf(server.Unauthorized, "ExpiredToken: The token has expired.")

// never is the expiry of a token that names none.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// token is a token that a connection has put. Only its expiry is checked.
type token struct {
	expires time.Time
	timer   *timer
}

// putToken takes a token for an audience, in place of the connection's last one for
// it. When it expires, the links that no other token covers are detached.
func (ns *namespace) putToken(from *server.Link, request amqp10.Message) error {
	expires, known := amqp10.TokenExpiry(request.Value().Text())
	if !known {
		expires = never
	}
	if limit := time.Now().Add(ns.TokenLife); ns.TokenLife > 0 && limit.Before(expires) {
		expires = limit
	}
	if !time.Now().Before(expires) {
		return errTokenExpired
	}
	c, audience := ns.clientOf(from), pathOf(request.ApplicationProperties.Get("name").Text())
	if _, again := c.tokens[audience]; !again && len(c.tokens) >= maxEntities {
		return server.Errorf(server.LimitExceeded, "the connection is at its limit of %d tokens", maxEntities)
	}
	c.tokens[audience].timer.stop()
	c.tokens[audience] = token{expires, ns.at(expires, func() {
		for l := range from.Neighbours() {
			if c.expired(l, expires) {
				l.Detach(errTokenExpired)
			}
		}
	})}
	return nil
}

// expired reports whether tokens have covered a link, and all have expired by now. A
// token covers its audience and what lies below it. A link that never had one, as after
// SASL PLAIN, needs none.
func (c *client) expired(l *server.Link, now time.Time) bool {
	path, covered := pathOf(l.Address), false
	if path == "/$cbs" {
		return false
	}
	for {
		if t, found := c.tokens[path]; found && t.expires.After(now) {
			return false
		} else if found {
			covered = true
		}
		if path == "/" {
			return covered
		}
		path = path[:max(strings.LastIndexByte(path, '/'), 1)]
	}
}
