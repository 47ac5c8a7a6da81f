package azurite

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skewproxy/skewproxy/internal/brokers"
	"github.com/skewproxy/skewproxy/protocols"
)

const apiVersion = "2021-12-02"

// The services of an account, as a connection string names them.
const (
	blobService  = "Blob"
	queueService = "Queue"
	tableService = "Table"
)

// account is one service of one account.
type account struct {
	server        *server
	service, name string
}

// openAccount returns a service of the run's account.
func openAccount(ctx context.Context, pool *brokers.Pool, run int, service string) (account, error) {
	s, err := shared(ctx, pool, run)
	return account{s, service, accountName(run)}, err
}

func (a account) addr() string { return a.server.addrs[a.service] }

func (a account) Upstream() protocols.Upstream {
	u := &url.URL{Scheme: "http", User: url.UserPassword(a.name, accountKey), Host: a.addr(), Path: "/" + a.name}
	return protocols.Upstream{Addr: a.addr(), URL: u, Local: a}
}

// Endpoint returns the URL of any service of the account, past the proxies.
func (a account) Endpoint(service string) string {
	return "http://" + a.server.addrs[service] + "/" + a.name
}

// Audit implements brokers.Auditor for the services that hold no messages.
func (account) Audit(context.Context, string, func(brokers.Stored)) error { return brokers.ErrNoAudit }

// Close leaves the data to end with the process.
func (account) Close() error { return nil }

// response is a successful answer of the emulator.
type response struct {
	header http.Header
	body   []byte
}

// errNotFound says that the queue, container or table of a request does not exist.
var errNotFound = errors.New("it does not exist")

// do makes a signed request. Making what exists already is no error.
func (a account) do(ctx context.Context, method, path string, query url.Values, body string) (response, error) {
	u := url.URL{Scheme: "http", Host: a.addr(), Path: "/" + a.name + "/" + path, RawQuery: query.Encode()}
	req, err := http.NewRequestWithContext(ctx, method, u.String(), strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	a.sign(req)
	resp, err := a.server.client.Do(req)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	return response{resp.Header, answer}, errors.Join(err, a.errorOf(resp))
}

func (a account) errorOf(resp *http.Response) error {
	code := resp.Header.Get("x-ms-error-code")
	badName := code == "InvalidResourceName" || code == "OutOfRangeInput"
	switch {
	case resp.StatusCode < http.StatusBadRequest || strings.HasSuffix(code, "AlreadyExists"):
		return nil
	case resp.StatusCode == http.StatusNotFound:
		return errNotFound
	case resp.StatusCode == http.StatusRequestEntityTooLarge:
		return errors.New("a message in Azure Storage is at most 64 KiB")
	case badName && a.service == tableService:
		return errors.New("a table's name is 3 to 63 letters and digits, and starts with a letter")
	case badName:
		return errors.New("a name in Azure Storage is 3 to 63 lower-case letters, digits and single hyphens")
	default:
		return fmt.Errorf("the emulator answered %d %s", resp.StatusCode, code)
	}
}

// sign adds the service's headers and a signature to a request that has no headers yet.
func (a account) sign(req *http.Request) {
	date, resource := time.Now().UTC().Format(http.TimeFormat), "/"+a.name+req.URL.EscapedPath()
	req.Header.Set("x-ms-date", date)
	req.Header.Set("x-ms-version", apiVersion)
	if a.service == tableService {
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json;odata=nometadata")
		req.Header.Set("Authorization", "SharedKeyLite "+a.signature(date+"\n"+resource))
		return
	}
	length, query := "", req.URL.Query()
	if req.ContentLength > 0 {
		length = strconv.FormatInt(req.ContentLength, 10)
	}
	text := req.Method + "\n\n\n" + length + strings.Repeat("\n", 9) + "x-ms-date:" + date + "\nx-ms-version:" + apiVersion + "\n" + resource
	for _, name := range slices.Sorted(maps.Keys(query)) {
		text += "\n" + name + ":" + query.Get(name)
	}
	req.Header.Set("Authorization", "SharedKey "+a.signature(text))
}

func (a account) signature(text string) string {
	key, _ := base64.StdEncoding.DecodeString(accountKey)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return a.name + ":" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
