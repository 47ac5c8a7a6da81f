package harness

import "testing"

// AzuriteTables returns the URL of the table service of a new account, fit for
// --upstream, and a connection string that leads straight to it.
func AzuriteTables(t testing.TB) (url, connection string) {
	t.Helper()
	storage := Azurite(t)
	urls, _ := azuriteURLs() // Azurite has reported any error
	url = urls["Table"] + "/" + storage.Account
	return url, storage.ConnectionString() + "TableEndpoint=" + url + ";"
}
