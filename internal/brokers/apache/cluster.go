package apache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/run/process"
)

const (
	// adminTimeout is how long a running cluster has to carry out one change.
	adminTimeout = time.Minute
	retryEvery   = 50 * time.Millisecond
)

// cluster is Kafka's processes, one for each node, and their files.
type cluster struct {
	Config
	installation
	id, dir string
	nodes   []node
	servers []*brokers.Server
}

// startCluster formats and starts the nodes, and returns when they can serve groups and transactions.
func startCluster(ctx context.Context, config Config) (_ *cluster, err error) {
	c := &cluster{Config: config, id: newClusterID(), servers: make([]*brokers.Server, config.Nodes)}
	if c.installation, err = findInstallation(ctx); err != nil {
		return nil, err
	}
	if err = c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start Apache Kafka: %w", err), c.close())
	}
	return c, nil
}

// newClusterID returns 16 bytes in base64. The last letter has only two bits to hold.
func newClusterID() string { return rand.Text()[:21] + "A" }

func (c *cluster) start(ctx context.Context) error {
	if err := c.placeNodes(); err != nil {
		return err
	}
	group, starting := errgroup.WithContext(ctx)
	for _, n := range c.nodes {
		group.Go(func() error { return c.startNode(starting, n) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.administer(ctx, func(ctx context.Context, a admin) error { return a.warmUp(ctx) })
}

func (c *cluster) placeNodes() error {
	dir, err := os.MkdirTemp("", "skewproxy-kafka-")
	if err != nil {
		return err
	}
	c.dir = dir
	ports, err := brokers.FreePorts(1 + 2*c.Nodes)
	if err != nil {
		return err
	}
	addr := func(i int) string { return fmt.Sprint("127.0.0.1:", ports[i]) }
	for id := range c.Nodes {
		c.nodes = append(c.nodes, node{
			id: id, controllerAddr: addr(0), clientAddr: addr(1 + 2*id), internalAddr: addr(2 + 2*id), dataDir: fmt.Sprint("data-", id),
		})
	}
	return nil
}

func (c *cluster) startNode(ctx context.Context, n node) error {
	file := fmt.Sprintf("node-%d.properties", n.id)
	if err := os.WriteFile(filepath.Join(c.dir, file), []byte(formatProperties(c.nodeProperties(n))), 0o600); err != nil {
		return err
	}
	if err := c.format(ctx, file); err != nil {
		return err
	}
	var err error
	// A node opens its listeners last, once the controller has let it in.
	c.servers[n.id], err = brokers.Launch(ctx, c.command("kafka.Kafka", file), func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.clientAddr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return err
}

func (c *cluster) command(class string, args ...string) *exec.Cmd {
	cmd := exec.Command(c.java, c.arguments(class, args...)...)
	cmd.Dir = c.dir
	return cmd
}

// format makes a node's data folder. This is also where Kafka refuses a wrong property.
func (c *cluster) format(ctx context.Context, file string) error {
	cmd := c.command("kafka.tools.StorageTool", append([]string{"format", "--cluster-id", c.id, "--config", file}, c.formatFlags()...)...)
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	tool, err := process.Start(cmd)
	if err != nil {
		return err
	}
	select {
	case <-tool.Done():
	case <-ctx.Done():
	}
	if tool.Stop(0); ctx.Err() != nil || tool.Status() == "" {
		return ctx.Err()
	}
	return fmt.Errorf("its storage tool ended with %s: %s", tool.Status(), withoutStack(output.String()))
}

// withoutStack drops the frames of Java's stack traces, and keeps their messages.
func withoutStack(output string) string {
	var kept []string
	for line := range strings.Lines(output) {
		if !strings.HasPrefix(line, "\t") && !strings.HasPrefix(line, "SLF4J") {
			kept = append(kept, strings.TrimSpace(line))
		}
	}
	return strings.Join(kept, " ")
}

// administer calls change with a client of its own, so that nothing cached outlives a wipe.
func (c *cluster) administer(ctx context.Context, change func(context.Context, admin) error) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(c.nodes[0].internalAddr), kgo.DisableClientMetrics(), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryEvery }),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	return change(ctx, admin{Client: kadm.NewClient(client), raw: client, nodes: c.Nodes})
}

// close kills the nodes. A clean shutdown takes seconds, and their data is not wanted.
func (c *cluster) close() error {
	for _, server := range c.servers {
		if server != nil {
			server.Kill()
		}
	}
	return os.RemoveAll(c.dir)
}
