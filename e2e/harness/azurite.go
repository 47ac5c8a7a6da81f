package harness

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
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

var (
	storageAccountsUsed atomic.Int32
	stopAzurite         = func() {}
	listening           = regexp.MustCompile(`Azurite (\w+) service is successfully listening at (\S+)`)
)

// Azurite returns a new account. Azurite is slow to start, so one process serves
// the package, whose TestMain must call StopDaemons.
func Azurite(t testing.TB) Storage {
	t.Helper()
	Tool(t, "azurite")
	urls, err := azuriteURLs()
	if err != nil {
		t.Fatal(err)
	}
	account := fmt.Sprint("account", storageAccountsUsed.Add(1))
	return Storage{Account: account, Blob: urls["Blob"] + "/" + account, Queue: urls["Queue"] + "/" + account}
}

// StopDaemons ends the servers that the package's tests have shared.
func StopDaemons() { stopAzurite() }

// azuriteURLs starts Azurite, and returns the URL of each service.
var azuriteURLs = sync.OnceValues(func() (map[string]string, error) {
	cmd := azuriteCommand()
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	stopAzurite = func() {
		_ = input.Close()
		_ = cmd.Wait()
	}
	urls := map[string]string{}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			urls[match[1]] = match[2]
		}
		if len(urls) == 3 {
			return urls, nil
		}
	}
	return nil, errors.New("azurite ended before it was ready")
})

// azuriteCommand runs Azurite until its input closes, which a test that panics also brings about.
func azuriteCommand() *exec.Cmd {
	cmd := exec.Command("sh", "-c", `azurite "$@" & exec >&-; cat >/dev/null; kill -9 $!`,
		"sh", "--silent", "--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence")
	for _, service := range []string{"--blob", "--queue", "--table"} {
		cmd.Args = append(cmd.Args, service+"Host", "127.0.0.1", service+"Port", "0", service+"KeepAliveTimeout", "3600")
	}
	var accounts strings.Builder
	for i := range storageAccounts {
		fmt.Fprintf(&accounts, "account%d:%s;", i+1, StorageKey)
	}
	cmd.Env, cmd.Stderr = append(os.Environ(), "AZURITE_ACCOUNTS="+accounts.String()), os.Stderr
	return cmd
}
