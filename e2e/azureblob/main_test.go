// Package azureblob tests azure-blob, and Event Hubs consumers on it, with real SDKs and Azurite.
package azureblob

import (
	"fmt"
	"os"
	"testing"

	"github.com/skewproxy/skewproxy/e2e/harness"
)

// clients are programs that this binary can be, given a connection string.
var clients = map[string]func(account string) error{
	"workload":    printWorkload,
	"fakes":       believeFakes,
	"skewed":      seeSkew,
	"attach-once": attachOnce,
	"overstay":    overstayLease,
	"take-over":   takeOverLease,
	"stream":      streamBlob,
}

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && clients[os.Args[1]] != nil {
		if err := clients[os.Args[1]](os.Getenv("AZURE_STORAGE_CONNECTION_STRING")); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	defer harness.StopDaemons()
	m.Run()
}

func client(t *testing.T, name string) []string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return []string{self, name}
}

// store returns the flags that put a scenario's store in the package's Azurite.
func store(t *testing.T, more ...string) []string {
	t.Helper()
	return append([]string{"--upstream", "store=" + harness.Azurite(t).Blob}, more...)
}

// scenario writes one that has a blob proxy and the given further keys.
func scenario(t *testing.T, keys string) string {
	t.Helper()
	return harness.File(t, "blob.yaml", "proxies: {store: {protocol: azure-blob}}\nduration: 3m\n"+keys)
}
