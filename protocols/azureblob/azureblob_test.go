package azureblob

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	s       = time.Second
	leaseID = "0f8fad5b-d9cb-469f-a165-70867728950e"
	otherID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
	records = "ns/hub/$Default/"
)

// stillHop is a proxy whose clocks stand at zero.
type stillHop struct{ protocols.Hop }

func (stillHop) Upstream() protocols.Upstream {
	return protocols.Upstream{Addr: "127.0.0.1:1", URL: &url.URL{Path: "/account"}}
}
func (stillHop) Digest(parts ...[]byte) string {
	return fmt.Sprintf("%.4x", sha256.Sum256(bytes.Join(parts, nil)))
}
func (stillHop) Now() time.Duration                            { return 0 }
func (h stillHop) Clock() protocols.Clock                      { return h }
func (stillHop) Learn(time.Time, time.Duration, time.Duration) {}
func (stillHop) Until(time.Time) (until, slack time.Duration)  { return 0, 0 }

func newRelay() *relay {
	r, _ := new(settings).Open(stillHop{})
	return r.(*relay)
}

// decode takes a request such as "PUT /c/b?comp=lease", then header names and values in turn.
func (r *relay) decode(line string, header ...string) httprelay.Call {
	method, path, _ := strings.Cut(line, " ")
	req := &httprelay.Request{Method: method}
	req.URL, _ = url.Parse("/account" + path)
	req.Header = http.Header{}
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return r.Decode(req)
}

func (r *relay) leaseCall(action string, header ...string) httprelay.Call {
	return r.decode("PUT /c/b?comp=lease", append(header, "x-ms-lease-action", action)...)
}

// answer returns the event for a response that took from sent until a second later.
func answer(c httprelay.Call, sent time.Duration, resp *httprelay.Response) wire.Event {
	e := c.Event
	e.Items, e.Can = slices.Clone(e.Items), 0
	resp.Sent, resp.Received = sent, sent+s
	e.Refusal, e.Code = codes.Refusal(resp)
	c.Reply(resp, &e)
	return e
}

func TestRequestsBecomeOperations(t *testing.T) {
	for line, want := range map[string]string{
		"GET /?comp=list":                    "list ListContainers ",
		"PUT /c?restype=container":           "other CreateContainer c",
		"GET /c?restype=container&comp=list": "list ListBlobs c",
		"GET /c/a%20b/%C3%A9":                "list GetBlob c/a b/é",
		"HEAD /c/b":                          "list GetBlobProperties c/b",
		"GET /b":                             "list GetBlob $root/b",
		"PUT /c/b":                           "publish PutBlob c/b",
		"PUT /c/b?comp=block&blockid=AA":     "publish PutBlock c/b",
		"PUT /c/b?comp=metadata":             "publish SetBlobMetadata c/b",
		"PUT /c/checkpoint/0":                "publish PutBlob c/checkpoint/0",
		"DELETE /c/b":                        "settle DeleteBlob c/b",
		"PUT /c/b?comp=lease":                "other PUT c",
		"PUT /c/b?comp=novel":                "other PUT c",
	} {
		e := newRelay().decode(line).Event
		item := append(e.Items, wire.Item{})[0]
		if got := fmt.Sprint(e.Op, " ", e.Native, " ", e.Label(&item)); got != want {
			t.Errorf("%s is %q, want %q", line, got, want)
		}
	}
}

func TestRecordsBecomeClaimsAndCommits(t *testing.T) {
	claim := func(outcome wire.Outcome, can wire.Ability, owner, etag string) wire.Event {
		return wire.Event{
			Op: wire.Claim, Native: "SetBlobMetadata", Entity: "c", Namespace: "ns", Group: "$Default", Outcome: outcome, Can: can,
			Items: []wire.Item{{Entity: "hub", Partition: "3", Owner: owner, ETag: etag}},
		}
	}
	owned := "PUT /c/" + records + "ownership/3?comp=metadata"
	for name, c := range map[string]struct {
		line   string
		header []string
		want   wire.Event
	}{
		"quoted ETag": {owned, []string{"x-ms-meta-ownerid", "a", "If-Match", `"0x1"`}, claim(wire.Acquire, wire.CanAge, "a", "0x1")},
		"bare ETag and escaped slashes": {
			"PUT /c/ns%2Fhub%2F$Default%2Fownership%2F3?comp=metadata", []string{"x-ms-meta-ownerid", "a", "If-Match", "0x1"},
			claim(wire.Acquire, wire.CanAge, "a", "0x1"),
		},
		"first claim":  {owned, []string{"x-ms-meta-ownerid", "a", "If-None-Match", "*"}, claim(wire.Acquire, wire.CanAge, "a", "none")},
		"no condition": {owned, []string{"x-ms-meta-ownerid", "a"}, claim(wire.Acquire, 0, "a", "")},
		"release":      {owned, []string{"x-ms-meta-ownerid", "", "If-Match", "0x1"}, claim(wire.Release, wire.CanAge, "", "0x1")},
		"checkpoint": {"PUT /c/" + records + "checkpoint/3", []string{"x-ms-meta-sequencenumber", "41"}, wire.Event{
			Op: wire.Settle, Native: "PutBlob", Entity: "c", Group: "$Default", Outcome: wire.Complete, Log: true,
			Items: []wire.Item{{Entity: "hub", Partition: "3", Offset: 42}},
		}},
	} {
		if got := newRelay().decode(c.line, c.header...).Event; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, c.want)
		}
	}
}

const listed = "\ufeff" + `<?xml version="1.0" encoding="utf-8"?><EnumerationResults><Blobs>
<Blob><Name>` + records + `ownership/0</Name><Properties><Last-Modified>Mon, 05 Jan 2026 10:00:00 GMT</Last-Modified><Etag>0x1</Etag></Properties><Metadata><OwnerId>a</OwnerId></Metadata></Blob>
<Blob><Name>` + records + `ownership/1</Name><Properties><Etag>"0x2"</Etag></Properties><Metadata><ownerid/></Metadata></Blob>
<Blob><Name>` + records + `ownership-old/2</Name></Blob>
</Blobs></EnumerationResults>`

func listOwnership(prefix string) httprelay.Call {
	return newRelay().decode("GET /c?restype=container&comp=list&include=metadata&prefix=" + url.QueryEscape(records+prefix))
}

func xmlResponse(body string) *httprelay.Response {
	return httprelay.NewResponse(http.StatusOK, []byte(body), "Content-Type", "application/xml", "Date", "Mon, 05 Jan 2026 10:00:05 GMT")
}

func TestListingShowsOwnersAndETags(t *testing.T) {
	want := []wire.Item{{Entity: "hub", Partition: "0", Owner: "a", ETag: "0x1"}, {Entity: "hub", Partition: "1", ETag: "0x2"}}
	for _, prefix := range []string{"ownership/", "ownership"} {
		e := answer(listOwnership(prefix), 0, xmlResponse(listed))
		if !slices.Equal(e.Items, want) || e.Group != "$Default" || !e.Can.Has(wire.CanAge) {
			t.Errorf("with the prefix %s: %+v", prefix, e)
		}
	}
}

func TestAnUnreadableOwnershipListingIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		folder, body string
		blind        bool
	}{
		"whole":            {"ownership/", listed, false},
		"no records":       {"ownership/", "<EnumerationResults><Blobs/></EnumerationResults>", false},
		"cut short":        {"ownership/", listed[:len(listed)/2], true},
		"no body":          {"ownership/", "", true},
		"another document": {"ownership/", "<html></html>", true},
		"another folder":   {"logs/", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, c.body) }))
			t.Cleanup(server.Close)
			p := relaytest.Start(t, Protocol, protocols.Upstream{Addr: server.Listener.Addr().String(), URL: &url.URL{Path: "/account"}}, nil)
			resp, err := http.Get("http://" + p.Addr + "/account/c?restype=container&comp=list&prefix=" + url.QueryEscape(records+c.folder))
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			if blind := slices.ContainsFunc(p.Events(), func(e wire.Event) bool { return e.Kind == wire.Blind }); blind != c.blind || string(body) != c.body {
				t.Errorf("blind is %t, and the client got %q", blind, body)
			}
		})
	}
}

func TestShiftMovesModificationTimes(t *testing.T) {
	resp := xmlResponse(listed)
	listOwnership("ownership/").Shift(resp, -time.Minute)
	if body, _ := resp.Body(); string(body) != strings.Replace(listed, "10:00:00", "09:59:00", 1) || !strings.Contains(resp.Header.Get("Date"), "09:59:05") {
		t.Errorf("listing: %v\n%s", resp.Header, body)
	}
	blob := xmlResponse(listed)
	newRelay().decode("GET /c/b").Shift(blob, time.Minute)
	if body, _ := blob.Body(); string(body) != listed {
		t.Errorf("a blob's content was changed:\n%s", body)
	}
}

func TestLeaseTerms(t *testing.T) {
	r := newRelay()
	ok := func(id string) *httprelay.Response {
		return httprelay.NewResponse(http.StatusOK, nil, "x-ms-lease-id", id)
	}
	granted := answer(r.leaseCall("acquire", "x-ms-lease-duration", "20"), s, ok(leaseID)).Items[0]
	renewed := answer(r.leaseCall("renew", "x-ms-lease-id", "{"+strings.ToUpper(leaseID)+"}"), 9*s, ok(leaseID)).Items[0]
	changed := answer(r.leaseCall("change", "x-ms-lease-id", leaseID, "x-ms-proposed-lease-id", otherID), 12*s, ok(otherID)).Items[0]
	written := r.decode("PUT /c/b", "x-ms-lease-id", otherID).Event.Items[0]
	answer(r.leaseCall("release", "x-ms-lease-id", otherID), 13*s, ok(""))
	unknown := answer(r.leaseCall("renew", "x-ms-lease-id", leaseID), 14*s, ok(leaseID)).Items[0]
	endless := answer(r.leaseCall("acquire", "x-ms-lease-duration", "-1"), 15*s, ok(leaseID)).Items[0]

	lock := granted.Lock
	got := []wire.Item{granted, renewed, changed, unknown, endless}
	want := []wire.Item{
		{Partition: "b", Lock: lock, Until: 21 * s, Slack: s},
		{Partition: "b", Lock: lock, Until: 29 * s, Slack: s},
		{Partition: "b", Lock: lock, Next: written.Lock, Until: 29 * s, Slack: s},
		{Partition: "b", Lock: lock, Until: 29 * s, Slack: wire.Forever},
		{Partition: "b", Lock: lock, Until: wire.Forever, Slack: s},
	}
	if !slices.Equal(got, want) || lock == "" || written.Lock == lock {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestChangingAnothersLeaseTakesIt(t *testing.T) {
	r := newRelay()
	steal := r.leaseCall("change", "x-ms-lease-id", leaseID, "x-ms-proposed-lease-id", otherID)
	taken := answer(steal, s, httprelay.NewResponse(http.StatusOK, nil))
	renewal := r.leaseCall("renew", "x-ms-lease-id", otherID).Event
	if taken.Op != wire.Claim || taken.Outcome != wire.Break || taken.Items[0].Lock != renewal.Items[0].Lock || taken.Items[0].Until == 0 {
		t.Errorf("got %+v", taken)
	}
}

func TestOtherBlobsUnderOwnershipAreNoRecords(t *testing.T) {
	r := newRelay()
	for _, c := range []httprelay.Call{
		r.decode("PUT /c/ownership/hub-control-00", "Content-Length", "90"),
		r.decode("PUT /c/ownership/7"),
		r.decode("PUT /c/a/b/c/ownership/7", "Content-Length", "90"),
		r.decode("PUT /c/a/b/c/ownership/deeds?comp=metadata"),
	} {
		if e := c.Event; e.Op != wire.Publish || e.Group != "" {
			t.Errorf("a write is %+v", e)
		}
	}
	list := r.decode("GET /c?restype=container&comp=list&prefix=ownership/")
	e := answer(list, 0, xmlResponse("<EnumerationResults><Blobs><Blob><Name>ownership/hub-control-00</Name></Blob></Blobs></EnumerationResults>"))
	if list.Event.Group != "" || e.Group != "" || e.Items != nil {
		t.Errorf("the listing is %+v", e)
	}
}

func TestFakedRenewalLeavesTheBlobAsItWas(t *testing.T) {
	r := newRelay()
	answer(r.leaseCall("acquire"), 0, httprelay.NewResponse(http.StatusCreated, nil, "x-ms-lease-id", leaseID, "ETag", `"0x1"`))
	answer(r.decode("PUT /c/b", "x-ms-lease-id", leaseID), 0, httprelay.NewResponse(http.StatusCreated, nil, "ETag", `"0x2"`))
	resp := r.leaseCall("renew", "x-ms-lease-id", leaseID).Fake()
	if resp.Status != http.StatusOK || resp.Header.Get("ETag") != `"0x2"` || resp.Header.Get("x-ms-lease-id") != leaseID {
		t.Errorf("%d %v", resp.Status, resp.Header)
	}
}

func TestErrorsAreClassified(t *testing.T) {
	for code, want := range map[string]wire.Refusal{
		"ConditionNotMet": wire.Conflict, "BlobAlreadyExists": wire.Conflict, "LeaseAlreadyPresent": wire.Conflict,
		"LeaseLost": wire.LockLost, "LeaseNotPresentWithBlobOperation": wire.LockLost, "LeaseIdMismatchWithLeaseOperation": wire.LockLost,
		"BlobNotFound": wire.Failed, "ServerBusy": wire.Busy,
	} {
		r := newRelay()
		e := answer(r.leaseCall("renew", "x-ms-lease-id", leaseID), 0, r.Refuse(&httprelay.Request{}, code))
		if e.Refusal != want || e.Code != code || e.Items[0].Until != 0 {
			t.Errorf("%s: %+v", code, e)
		}
	}
}

// Whatever the request, its event keeps secrets out and claims no more than Support declares.
func TestEventsStayWithinSupport(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		line := rapid.StringMatching(`(GET|PUT|HEAD|DELETE|POST) /(c(/(b|h/g/(ownership|checkpoint)/0))?)?\?sig=secret(&restype=container)?(&comp=(list|lease|metadata|block|page))?`).Draw(r, "line")
		header := []string{"Authorization", "secret", "x-ms-lease-action", rapid.StringMatching("acquire|renew|change|release|break").Draw(r, "action")}
		for _, name := range []string{"If-Match", "x-ms-lease-id", "x-ms-proposed-lease-id", "x-ms-copy-source", "x-ms-meta-ownerid", "x-ms-meta-sequencenumber"} {
			header = append(header, name, rapid.SampledFrom([]string{"", "7", "sig=secret"}).Draw(r, name))
		}
		c := newRelay().decode(line, header...)
		seen, can := fmt.Sprintf("%+v", c.Event), c.Event.Can
		if c.Fake != nil {
			can |= wire.CanFake
			seen += fmt.Sprintf("%+v", answer(c, 0, c.Fake()))
		}
		if strings.Contains(seen, "secret") || !Protocol.Support.Requests[c.Event.Op].Has(can) {
			r.Fatal(seen)
		}
	})
}

func FuzzListing(f *testing.F) {
	for _, seed := range []string{listed, "", "<a><Blobs><Blob><Name>ownership/</Name></Blob></Blobs></a>", "<Last-Modified>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		c, resp := listOwnership("ownership/"), xmlResponse(body)
		for _, item := range answer(c, 0, resp).Items {
			if httprelay.Name(item.Owner) != item.Owner || httprelay.Name(item.ETag) != item.ETag {
				t.Errorf("wire text in %+v", item)
			}
		}
		c.Shift(resp, s)
	})
}
