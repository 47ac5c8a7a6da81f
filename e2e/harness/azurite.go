package harness

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// StorageKey is the key of every account in Azurite.
const StorageKey = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="

const storageAccounts = 500

// Storage is an empty account in the Azurite that a package's tests share.
type Storage struct {
	Account string
	// Blob and Queue are the services' URLs, fit for --upstream and for an SDK.
	Blob, Queue string
}

// ConnectionString leads straight to Azurite.
func (s Storage) ConnectionString() string {
	return fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=%s;AccountKey=%s;BlobEndpoint=%s;QueueEndpoint=%s;",
		s.Account, StorageKey, s.Blob, s.Queue)
}

var azurite struct {
	Daemon
	accounts atomic.Int32
}

// Azurite returns a new account. Azurite is slow to start, so one process serves
// the package, whose TestMain must call StopDaemons.
func Azurite(t testing.TB) Storage {
	t.Helper()
	addrs := azurite.Start(t, 3, func(addrs []string) *exec.Cmd {
		cmd := exec.Command(Tool(t, "azurite"), "--silent", "--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence")
		for i, service := range []string{"--blob", "--queue", "--table"} {
			host, port, _ := net.SplitHostPort(addrs[i])
			cmd.Args = append(cmd.Args, service+"Host", host, service+"Port", port, service+"KeepAliveTimeout", "3600")
		}
		var accounts strings.Builder
		for i := range storageAccounts {
			fmt.Fprintf(&accounts, "account%d:%s;", i+1, StorageKey)
		}
		cmd.Env = append(os.Environ(), "AZURITE_ACCOUNTS="+accounts.String())
		return cmd
	})
	account := fmt.Sprint("account", azurite.accounts.Add(1))
	at := func(addr string) string { return (&url.URL{Scheme: "http", Host: addr, Path: account}).String() }
	return Storage{Account: account, Blob: at(addrs[0]), Queue: at(addrs[1])}
}

// Daemon is a server that is started once for all the tests of a package.
type Daemon struct {
	once  sync.Once
	addrs []string
	err   error
}

var daemons sync.Map // of functions that stop one, by *Daemon

// Start starts the server on n free addresses unless it is running, and waits until all are listening.
func (d *Daemon) Start(t testing.TB, n int, command func(addrs []string) *exec.Cmd) []string {
	t.Helper()
	d.once.Do(func() {
		d.err = fmt.Errorf("the server could not be started by %s", t.Name())
		for range n {
			d.addrs = append(d.addrs, FreeAddr(t))
		}
		d.err = d.launch(command(d.addrs))
	})
	if d.err != nil {
		t.Fatal(d.err)
	}
	return d.addrs
}

func (d *Daemon) launch(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait()
	}()
	daemons.Store(d, func() {
		_ = cmd.Process.Kill()
		<-ended
	})
	deadline := time.After(3 * time.Minute)
	for _, addr := range d.addrs {
		for {
			conn, err := net.Dial("tcp", addr)
			if err == nil {
				_ = conn.Close()
				break
			}
			select {
			case <-time.After(100 * time.Millisecond):
			case <-ended:
				return fmt.Errorf("%s ended before it was ready: %s", cmd.Path, cmd.ProcessState)
			case <-deadline:
				return fmt.Errorf("%s did not become ready: %w", cmd.Path, err)
			}
		}
	}
	return nil
}

// StopDaemons ends the servers that the package's tests have shared.
func StopDaemons() {
	for _, stop := range daemons.Range {
		stop.(func())()
	}
}
