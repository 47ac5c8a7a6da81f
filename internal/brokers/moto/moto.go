// Package moto runs moto's server as the local broker of sqs. Each run gets an
// account of its own.
package moto

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/run/process"
)

const (
	firstAccount  = 123456789012 // moto's default, which applications have built in
	maxVisibility = 12 * time.Hour
)

var program = brokers.Program{Name: "moto_server", Setting: "SKEWPROXY_MOTO", Install: "pip install 'moto[server]'"}

var listening = regexp.MustCompile(`Running on http://(127\.0\.0\.1:\d+)`)

// Options are those of the queues that a scenario's setup makes.
type Options struct {
	Visibility  time.Duration `yaml:"visibility" doc:"The queue's visibility timeout, in whole seconds. A receive may ask for another."`
	MaxReceives int           `yaml:"max_receives" doc:"After this many receives a message moves to a dead-letter queue, whose name ends in -dead. Left out, it never does."`
}

// New returns the options with their defaults.
func New() brokers.Options { return &Options{Visibility: 30 * time.Second} }

// Validate implements the settings' check.
func (o *Options) Validate() error {
	if o.Visibility%time.Second != 0 || o.Visibility > maxVisibility {
		return fmt.Errorf("visibility: SQS takes whole seconds up to 12h, not %s", o.Visibility)
	}
	return nil
}

// Start returns the run's account.
func (o *Options) Start(ctx context.Context, pool *brokers.Pool, run int) (brokers.Broker, error) {
	p, err := brokers.Shared(pool, "moto", func() (*server, error) { return launch(ctx) })
	if err != nil {
		return nil, err
	}
	return account{options: *o, addr: p.addr, id: strconv.FormatInt(firstAccount+int64(run), 10)}, nil
}

// server is a running moto_server.
type server struct {
	server    *brokers.Server
	output    process.Tail
	dir, addr string
}

func launch(ctx context.Context) (*server, error) {
	path, err := program.Find()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "skewproxy-moto-")
	if err != nil {
		return nil, err
	}
	p, cmd := &server{dir: dir}, exec.Command(path, "--host", "127.0.0.1", "--port", "0")
	cmd.Dir, cmd.Env, cmd.Stdout = dir, environment(dir), &p.output
	if p.server, err = brokers.Launch(ctx, cmd, p.ready); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return p, nil
}

// ready reads the port that moto chose. It then makes a request, since the first loads the service.
func (p *server) ready(ctx context.Context) error {
	addr := listening.FindStringSubmatch(p.output.String())
	if addr == nil {
		return errors.New("it has not said where it listens")
	}
	p.addr = addr[1]
	return account{addr: p.addr, id: strconv.FormatInt(firstAccount, 10)}.call(ctx, "ListQueues", object{})
}

// environment keeps the user's AWS and moto settings from the server.
func environment(dir string) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "AWS_") || strings.HasPrefix(v, "MOTO_") })
	return append(env, "AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=skewproxy", "AWS_SECRET_ACCESS_KEY=skewproxy", "TMPDIR="+dir)
}

func (p *server) Close() error { return errors.Join(p.server.Close(), os.RemoveAll(p.dir)) }
