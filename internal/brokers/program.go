package brokers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/skewproxy/skewproxy/internal/run/process"
)

const (
	startTimeout = 3 * time.Minute
	stopGrace    = 5 * time.Second
	probeEvery   = 100 * time.Millisecond
)

// Program is a broker that the user installs.
type Program struct {
	Name    string // the executable, as found on PATH
	Setting string // the environment variable that gives another path
	Install string // the command that installs it
}

// Find returns the program's path, or an error that says how to install it.
func (p Program) Find() (string, error) {
	path, err := exec.LookPath(cmp.Or(os.Getenv(p.Setting), p.Name))
	if err != nil {
		return "", fmt.Errorf("the local broker needs %s: %w; install it with `%s`, or set %s to its path",
			p.Name, err, p.Install, p.Setting)
	}
	return path, nil
}

// Server is a broker's process.
type Server struct{ process *process.Process }

// Launch starts cmd and calls ready until it returns nil. If cmd exits first,
// the error holds the end of its output. A Stdout that is set gets both streams.
func Launch(ctx context.Context, cmd *exec.Cmd, ready func(context.Context) error) (*Server, error) {
	var output process.Tail
	var both io.Writer = &output
	if cmd.Stdout != nil {
		both = io.MultiWriter(&output, cmd.Stdout)
	}
	cmd.Stdout, cmd.Stderr = both, both
	process, err := process.Start(cmd)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if err = ready(ctx); err == nil {
			return &Server{process}, nil
		}
		select {
		case <-time.After(probeEvery):
			continue
		case <-process.Done():
			err = fmt.Errorf("%s ended before it was ready (%s): %s", cmd.Path, cmp.Or(process.Status(), "exit status 0"), &output)
		case <-ctx.Done():
			err = fmt.Errorf("%s did not become ready (%w): %w", cmd.Path, ctx.Err(), err)
		}
		process.Stop(0)
		return nil, err
	}
}

// Close ends the process and all that it started.
func (s *Server) Close() error {
	s.process.Stop(stopGrace)
	return nil
}

// Kill is Close without the wait for a clean shutdown.
func (s *Server) Kill() { s.process.Stop(0) }

// FreePorts returns n different loopback ports that were free a moment ago, for
// a program that can't be told to pick its own. They are below the range that the
// kernel hands out, so no other socket is given one while the program starts.
func FreePorts(n int) (ports []int, err error) {
	const first, count, tries = 11000, 8000, 1000
	for range tries {
		port := first + rand.IntN(count)
		var l net.Listener
		if l, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err != nil {
			continue
		}
		defer l.Close()
		if ports = append(ports, port); len(ports) == n {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("find a free port: %w", err)
}
