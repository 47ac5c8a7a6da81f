// Package azurite runs Azurite, Microsoft's storage emulator, as the local broker
// of azure-queue, azure-blob and azure-table. Each run gets an account of its own.
package azurite

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/internal/run/process"
)

// accountKey is the emulator's published key, which applications have built in.
const accountKey = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="

// accountsPerProcess is as many as fit in one environment variable on every system.
const accountsPerProcess = 256

var program = brokers.Program{Name: "azurite", Setting: "SKEWPROXY_AZURITE", Install: "npm install -g azurite"}

var listening = regexp.MustCompile(`(Blob|Queue|Table) service is successfully listening at http://(\S+)`)

// server is a running Azurite.
type server struct {
	server *brokers.Server
	output process.Tail
	dir    string
	addrs  map[string]string // the host:port of each service
	client *http.Client
}

// shared returns the process that holds a run's account.
func shared(ctx context.Context, pool *brokers.Pool, run int) (*server, error) {
	return brokers.Shared(pool, "azurite "+strconv.Itoa(run/accountsPerProcess), func() (*server, error) { return launch(ctx) })
}

func accountName(run int) string { return "devstoreaccount" + strconv.Itoa(run%accountsPerProcess+1) }

func launch(ctx context.Context) (*server, error) {
	path, err := program.Find()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "skewproxy-azurite-")
	if err != nil {
		return nil, err
	}
	p, cmd := &server{dir: dir, client: &http.Client{Transport: &http.Transport{}}}, command(path, dir)
	cmd.Stdout = &p.output
	if p.server, err = brokers.Launch(ctx, cmd, p.ready); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return p, nil
}

func command(path, dir string) *exec.Cmd {
	cmd := exec.Command(path, "--silent", "--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence", "--disableProductStyleUrl")
	for _, service := range []string{"--blob", "--queue", "--table"} {
		// Azurite would close idle connections after 5s, and now and then under a request.
		cmd.Args = append(cmd.Args, service+"Host", "127.0.0.1", service+"Port", "0", service+"KeepAliveTimeout", "3600")
	}
	var accounts strings.Builder
	for run := range accountsPerProcess {
		fmt.Fprintf(&accounts, "%s:%s;", accountName(run), accountKey)
	}
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "AZURITE_ACCOUNTS="+accounts.String())
	return cmd
}

// ready reads the ports that Azurite chose. It then lists what the first account
// holds, which warms the services up.
func (p *server) ready(ctx context.Context) error {
	p.addrs = map[string]string{}
	for _, match := range listening.FindAllStringSubmatch(p.output.String(), -1) {
		p.addrs[match[1]] = match[2]
	}
	if len(p.addrs) < 3 {
		return errors.New("it has not said where it listens")
	}
	for _, service := range []string{queueService, blobService} {
		if _, err := (account{p, service, accountName(0)}).do(ctx, http.MethodGet, "", url.Values{"comp": {"list"}}, ""); err != nil {
			return err
		}
	}
	_, err := account{p, tableService, accountName(0)}.do(ctx, http.MethodGet, "Tables", nil, "")
	return err
}

func (p *server) Close() error {
	p.client.CloseIdleConnections()
	return errors.Join(p.server.Close(), os.RemoveAll(p.dir))
}
