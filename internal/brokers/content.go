package brokers

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// IDReference stands for a message's id in a body, a key or a header.
const IDReference = "${id}"

// MaxBody is the limit on the size of a body's template.
const MaxBody = 1 << 20

// Content says what the messages that skewproxy feeds look like.
type Content struct {
	Body     settings.Text     `yaml:"body" doc:"Each message's body, where ${id} is its id. Keys or a list stand for their JSON. Left out, the id alone."`
	BodyFile string            `yaml:"body_file" doc:"A file that holds the body, relative to this one."`
	Key      string            `yaml:"key" doc:"Each message's record key or partition key. It may hold ${id}."`
	Headers  map[string]string `yaml:"headers" doc:"Headers, properties or attributes, which may hold ${id}. content-type sets the content type."`
	Feed     string            `yaml:"feed" doc:"A shell command that sends the messages instead: one for each line of the file $SKEWPROXY_IDS."`
}

// Given reports whether anything is said of the messages.
func (c Content) Given() bool { return c.Feed != "" || c.composed() }

func (c Content) composed() bool {
	return c.Body != "" || c.BodyFile != "" || c.Key != "" || len(c.Headers) > 0
}

// Load checks the keys, and moves the text of BodyFile, a path from dir, into Body.
// Its errors start with the key at fault.
func (c *Content) Load(dir string) error {
	_, unnamed := c.Headers[""]
	switch {
	case c.Feed != "" && c.composed():
		return errors.New("feed: the command makes the messages, so a body, a key or headers would have no effect; leave them out")
	case c.Body != "" && c.BodyFile != "":
		return errors.New("body_file: a body is given too; leave one of them out")
	case unnamed:
		return errors.New("headers: a header needs a name")
	case c.BodyFile == "":
		return nil
	}
	if !filepath.IsAbs(c.BodyFile) {
		c.BodyFile = filepath.Join(dir, c.BodyFile)
	}
	body, err := settings.ReadFile(c.BodyFile, MaxBody)
	if err == nil && len(body) == 0 {
		err = fmt.Errorf("%s is empty", c.BodyFile)
	}
	if err != nil {
		return fmt.Errorf("body_file: %w", err)
	}
	c.Body, c.BodyFile = settings.Text(body), ""
	return nil
}

// WithID returns the message that has an id.
func (c Content) WithID(id string) Message {
	fill := func(text string) string { return strings.ReplaceAll(text, IDReference, id) }
	m := Message{ID: id, Body: []byte(id), Key: fill(c.Key)}
	if c.Body != "" {
		m.Body = []byte(fill(string(c.Body)))
	}
	for name, value := range c.Headers {
		if m.Headers == nil {
			m.Headers = map[string]string{}
		}
		m.Headers[name] = fill(value)
	}
	return m
}
