package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skewproxy/skewproxy/internal/brokers"
)

var program = brokers.Program{
	Name:    "rabbitmq-server",
	Setting: "SKEWPROXY_RABBITMQ",
	Install: "conda install -c conda-forge rabbitmq-server=4.2",
}

// config takes the ports of AMQP and of the management API. The disk alarm is
// set low because a run's data is small.
const config = `listeners.tcp.1 = 127.0.0.1:%d
num_acceptors.tcp = 2
management.tcp.ip = 127.0.0.1
management.tcp.port = %d
management_agent.disable_metrics_collector = true
disk_free_limit.absolute = 1MB
log.console = true
log.console.level = error
log.file = false
`

// node is a RabbitMQ process with a private folder.
type node struct {
	addr    string
	admin   admin
	dir     string
	version string
	server  *brokers.Server
}

func startNode(ctx context.Context) (*node, error) {
	path, err := program.Find()
	if err != nil {
		return nil, err
	}
	ports, err := brokers.FreePorts(4)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "skewproxy-rabbitmq-")
	if err != nil {
		return nil, fmt.Errorf("make RabbitMQ's data folder: %w", err)
	}
	n := &node{addr: loopback(ports[0]), admin: admin{loopback(ports[1])}, dir: dir}
	cmd := exec.Command(path)
	cmd.Dir, cmd.Env = dir, n.environ(ports[2], ports[3])
	if err = n.writeFiles(ports[0], ports[1]); err == nil {
		n.server, err = brokers.Launch(ctx, cmd, n.ready)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return n, nil
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func (n *node) writeFiles(amqpPort, adminPort int) error {
	host, _ := os.Hostname()
	short, _, _ := strings.Cut(host, ".")
	for name, text := range map[string]string{
		"rabbitmq.conf":   fmt.Sprintf(config, amqpPort, adminPort),
		"enabled_plugins": "[rabbitmq_management].\n",
		// The node looks up its own names, and must not wait on DNS for them.
		"inetrc": fmt.Sprintf("{host, {127,0,0,1}, [\"localhost\", %q, %q]}.\n{lookup, [file]}.\n", host, short),
	} {
		if err := os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o600); err != nil {
			return fmt.Errorf("configure RabbitMQ: %w", err)
		}
	}
	return nil
}

// environ keeps the node apart from any RabbitMQ that the user has set up.
//
// The node is named before RabbitMQ boots, and does not listen for other nodes.
// So it needs no epmd, a daemon that would outlive it. RabbitMQ still asks for
// the ports of both, and is given two that nothing uses.
func (n *node) environ(distPort, epmdPort int) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "RABBITMQ_") || strings.HasPrefix(v, "ERL_") || strings.HasPrefix(v, "NOTIFY_SOCKET=")
	})
	for name, file := range map[string]string{
		"HOME":                          ".",
		"ERL_INETRC":                    "inetrc",
		"RABBITMQ_CONFIG_FILE":          "rabbitmq.conf",
		"RABBITMQ_CONFIG_FILES":         "conf.d",
		"RABBITMQ_ADVANCED_CONFIG_FILE": "advanced.config",
		"RABBITMQ_CONF_ENV_FILE":        "rabbitmq-env.conf",
		"RABBITMQ_ENABLED_PLUGINS_FILE": "enabled_plugins",
		"RABBITMQ_MNESIA_BASE":          "data",
		"RABBITMQ_LOG_BASE":             "log",
	} {
		env = append(env, name+"="+filepath.Join(n.dir, file))
	}
	return append(env,
		"RABBITMQ_NODENAME=skewproxy@localhost",
		"RABBITMQ_SCHEDULER_BIND_TYPE=u",
		"RABBITMQ_MAX_NUMBER_OF_PROCESSES=262144",
		fmt.Sprintf("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-sname skewproxy@localhost -rabbit channel_tick_interval %d", tick.Milliseconds()),
		fmt.Sprintf("ERL_AFLAGS=-start_epmd false -dist_listen false -erl_epmd_port %d +S 1:1 +SDcpu 1:1 +SDio 2 +sbwt none", distPort),
		fmt.Sprintf("ERL_EPMD_PORT=%d", epmdPort),
		"ERL_CRASH_DUMP_SECONDS=0",
	)
}

// ready probes AMQP first, because its listener is the last thing to start.
func (n *node) ready(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.addr)
	if err != nil {
		return err
	}
	_ = conn.Close()
	var overview struct {
		Version string `json:"rabbitmq_version"`
	}
	err = n.admin.get(ctx, "overview", &overview)
	n.version = overview.Version
	return err
}

func (n *node) Close() error { return errors.Join(n.server.Close(), os.RemoveAll(n.dir)) }
