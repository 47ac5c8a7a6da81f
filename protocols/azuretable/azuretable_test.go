package azuretable

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/skewproxy/skewproxy/internal/proxy"
	"github.com/skewproxy/skewproxy/internal/proxy/relaytest"
	"github.com/skewproxy/skewproxy/protocols"
	"github.com/skewproxy/skewproxy/protocols/internal/httprelay"
	"github.com/skewproxy/skewproxy/wire"
)

const (
	noon      = "2026-01-01T12:00:00.1234567Z"
	noonETag  = `W/"datetime'2026-01-01T12%3A00%3A00.1234567Z'"`
	batchType = "multipart/mixed; boundary=outer"
)

// bench is a proxy in front of a service that gives one answer to everything.
type bench struct {
	*relaytest.Proxy
	answer   atomic.Pointer[result]
	received atomic.Pointer[string] // the last body that reached the service
}

func start(t *testing.T, decide func(*wire.Event)) *bench {
	b := &bench{}
	b.answers(http.StatusNoContent, "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.received.Store(new(string(must(io.ReadAll(r.Body)))))
		answer := b.answer.Load()
		w.Header().Set("Content-Type", answer.header.Get("Content-Type"))
		w.Header().Set("ETag", noonETag)
		w.WriteHeader(answer.status)
		_, _ = w.Write(answer.body)
	}))
	t.Cleanup(server.Close)
	b.Proxy = relaytest.Start(t, Protocol, protocols.Upstream{Addr: server.Listener.Addr().String()}, decide, func(c *proxy.Config) {
		c.Settings = &settings{&ownership{Table: "*owners", Owner: "Owner", NextOwner: "Next", Expires: "Ends", Times: []string{"Since"}}}
	})
	return b
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func typeOf(body string) string {
	if strings.HasPrefix(body, "--") {
		return batchType
	}
	return "application/json"
}

func (b *bench) answers(status int, body string) {
	b.answer.Store(&result{status, http.Header{"Content-Type": {typeOf(body)}}, []byte(body)})
}

// exchange is what a client got, and the two events of it.
type exchange struct {
	status         int
	body           string
	request, reply wire.Event
}

// do takes a request such as "PUT /T(...)", its body, and then header names and values in turn.
func (b *bench) do(line, body string, header ...string) (x exchange) {
	method, path, _ := strings.Cut(line, " ")
	req := must(http.NewRequest(method, "http://"+b.Addr+"/account"+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", typeOf(body))
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp := must(http.DefaultClient.Do(req))
	defer resp.Body.Close()
	x.status, x.body = resp.StatusCode, string(must(io.ReadAll(resp.Body)))
	for _, e := range b.Events() {
		if e.Kind == wire.Traffic && e.Native != "" && e.Side == wire.Request {
			x.request = e
		} else if e.Kind == wire.Traffic && e.Native != "" {
			x.reply = e
		}
	}
	return x
}

func (b *bench) blindings() int {
	return len(slices.DeleteFunc(b.Events(), func(e wire.Event) bool { return e.Kind != wire.Blind }))
}

func batchOf(messages ...string) string {
	text := "--outer\r\ncontent-type: multipart/mixed; boundary=inner\r\n\r\n\r\n"
	for _, m := range messages {
		text += "--inner\r\ncontent-type: application/http\r\n\r\n" + strings.ReplaceAll(m, "\n", "\r\n") + "\r\n"
	}
	return text + "--inner--\r\n--outer--\r\n"
}

const (
	insertPart = "POST http://host/account/T HTTP/1.1\nPrefer: return-no-content\n\n\n" + `{"PartitionKey":"p","RowKey":"a"}`
	deletePart = "DELETE http://host/account/T(PartitionKey='p',RowKey='b') HTTP/1.1\nif-match: *\n"
	storedPart = "HTTP/1.1 204 No Content\nETag: " + noonETag + "\n"
)

func describe(e wire.Event) string {
	text := fmt.Sprint(e.Op, " ", e.Native, " ", e.Entity)
	for _, item := range e.Items {
		text += " [" + item.Partition + "]"
	}
	if e.Can.Has(wire.CanAge) {
		text += " conditional"
	}
	return text
}

func TestRequestsBecomeOperations(t *testing.T) {
	b, row := start(t, nil), "/T(PartitionKey='p',RowKey='r')"
	for _, c := range []struct{ line, body, ifMatch, want string }{
		{"POST /Tables", `{"TableName":"T"}`, "", "other CreateTable T"},
		{"DELETE /Tables('T')", "", "", "other DeleteTable T"},
		{"GET /Tables?$filter=x", "", "", "list QueryTables "},
		{"GET /?restype=service&comp=properties", "", "", "list GetServiceProperties "},
		{"PUT /T?comp=acl", "<a/>", "", "other SetTableACL T"},
		{"GET /T()?$top=1", "", "", "list QueryEntities T"},
		{"GET /T", "", "", "list QueryEntities T"},
		{"POST /T", `{"PartitionKey":"","RowKey":"\u00e9"}`, "", "publish InsertEntity T [é] conditional"},
		{"GET /T(PartitionKey='it''s',RowKey='%C3%A9%27%27),%20')", "", "", "list GetEntity T [it's/é'), ]"},
		{"GET /T(RowKey='',%20PartitionKey='p')", "", "", "list GetEntity T [p/]"},
		{"PUT " + row, "{}", noonETag, "publish UpdateEntity T [p/r] conditional"},
		{"PUT " + row, "{}", "", "publish InsertOrReplaceEntity T [p/r]"},
		{"PATCH " + row, "{}", "*", "publish MergeEntity T [p/r]"},
		{"MERGE " + row, "{}", "", "publish InsertOrMergeEntity T [p/r]"},
		{"DELETE " + row, "", noonETag, "settle DeleteEntity T [p/r] conditional"},
	} {
		if got := describe(b.do(c.line, c.body, "If-Match", c.ifMatch).request); got != c.want {
			t.Errorf("%s is %q, want %q", c.line, got, c.want)
		}
	}
	if got := b.do("POST "+row, "{}", "X-HTTP-Method", "MERGE").request.Native; got != "InsertOrMergeEntity" || b.blindings() > 0 {
		t.Errorf("a tunnelled merge is %s, and %d requests were not understood", got, b.blindings())
	}
}

func TestABatchIsOneOperationWhoseFailureIsInsideIts202(t *testing.T) {
	b := start(t, nil)
	b.answers(http.StatusAccepted, batchOf(storedPart, "HTTP/1.1 204 No Content\n"))
	x := b.do("POST /$batch", batchOf(insertPart, deletePart))
	if got := describe(x.request); got != "publish Batch T [p/a] [p/b] conditional" || x.reply.Refused() || x.reply.Items[0].ETag == x.request.Items[0].ETag {
		t.Errorf("got %s, answered by %+v", got, x.reply)
	}
	b.answers(http.StatusAccepted, batchOf("HTTP/1.1 412 Precondition Failed\n\n"+`{"odata.error":{"code":"UpdateConditionNotSatisfied"}}`))
	x = b.do("POST /$batch", batchOf(deletePart, deletePart))
	if x.reply.Outcome != wire.Complete || x.reply.Refusal != wire.Conflict || x.reply.Code != "UpdateConditionNotSatisfied" || b.blindings() > 0 {
		t.Errorf("a failed batch of deletes is answered by %+v", x.reply)
	}
}

func TestMadeUpAnswersHaveTheServicesForm(t *testing.T) {
	var action atomic.Pointer[wire.Action]
	b := start(t, func(e *wire.Event) {
		if e.Can.Has(wire.CanFake) {
			e.Action = *action.Load()
		}
	})
	row, batch := `{"PartitionKey":"p","RowKey":"r"}`, batchOf(insertPart, deletePart)
	for _, c := range []struct {
		action           wire.Action
		line, body       string
		status           int
		contains, itsErr string
	}{
		{wire.Action{Verb: wire.Fake}, "POST /T", row, 201, `"odata.etag":"W/\"datetime'`, ""},
		{wire.Action{Verb: wire.Fake}, "POST /$batch", batch, 202, "ETag: W/", ""},
		{wire.Action{Verb: wire.Refuse}, "POST /T", row, 500, `{"odata.error":{"code":"InternalError"`, "InternalError"},
		{wire.Action{Verb: wire.Refuse, Code: "EntityAlreadyExists"}, "POST /$batch", batch, 202, `"value":"0:Entity`, "EntityAlreadyExists"},
		{wire.Action{Verb: wire.Throttle}, "POST /$batch", batch, 503, `"code":"ServerBusy"`, "ServerBusy"},
	} {
		action.Store(&c.action)
		x := b.do(c.line, c.body)
		if x.status != c.status || !strings.Contains(x.body, c.contains) || x.reply.Code != c.itsErr || !x.reply.Forged || c.status != 202 && !json.Valid([]byte(x.body)) {
			t.Errorf("%s under %s gave %d %s, as %+v", c.line, c.action.Verb, x.status, x.body, x.reply)
		}
	}
	if b.received.Load() != nil || b.blindings() > 0 {
		t.Error("a request reached the service, or an answer was not understood")
	}
}

const ownedRow = "/HubOwners(PartitionKey='',RowKey='q')"

func listing(columns string) string {
	return fmt.Sprintf(`{"value":[{"odata.etag":%q,"PartitionKey":"","RowKey":"q","Timestamp":%q%s}]}`, noonETag, noon, columns)
}

func TestAWriteToAnOwnershipRowNamesItsWriter(t *testing.T) {
	const later = `"Ends":"2126-01-01T12:00:00Z"`
	for name, c := range map[string]struct{ listed, method, written, want string }{
		"claim":          {``, "PUT", `"Owner":"a"`, "claim acquire by a: a, "},
		"takeover":       {`,"Owner":"a"`, "PUT", `"Owner":"b"`, "claim acquire by b: b, "},
		"renewal":        {`,"Owner":"a","Next":"b"`, "PUT", `"Owner":"a","Next":"b",` + later, "claim acquire by a: a, b"},
		"steal":          {`,"Owner":"a"`, "PUT", `"Owner":"a","Next":"b"`, "claim acquire by b: a, b"},
		"steal by merge": {`,"Owner":"a"`, "PATCH", `"Next":"b"`, "claim acquire by b: a, b"},
		"withdrawal":     {`,"Owner":"a","Next":"b"`, "PUT", `"Owner":"a"`, "claim release by b: a, "},
		"release":        {`,"Owner":"a","Next":"b"`, "PUT", `"Owner":null,"Next":"b"`, "claim release by a: , b"},
		"delete":         {`,"Owner":"a"`, "DELETE", ``, "claim release by a: , "},
		"no owner":       {``, "PUT", `"Other":1`, "publish  by : , "},
	} {
		b := start(t, nil)
		b.answers(http.StatusOK, listing(c.listed))
		shown := b.do("GET /HubOwners()", "").reply
		b.answers(http.StatusNoContent, "")
		x := b.do(c.method+" "+ownedRow, "{"+c.written+"}", "If-Match", strings.ReplaceAll(noonETag, "%3A", ":"))
		e, item := x.reply, x.request.Items[0]
		if got := fmt.Sprintf("%s %s by %s: %s, %s", e.Op, e.Outcome, e.Member, item.Owner, item.NextOwner); got != c.want {
			t.Errorf("a %s is %q, want %q", name, got, c.want)
		}
		if shown.Group != "HubOwners" || shown.Items[0].ETag != item.ETag || (item.Until > 0) != strings.Contains(c.written, later) {
			t.Errorf("a %s of %+v follows the listing %+v", name, item, shown)
		}
	}
}

func TestSkewShiftsTheNamedColumnsBothWaysAndNoETag(t *testing.T) {
	b := start(t, func(e *wire.Event) {
		if e.Can.Has(wire.CanShift) {
			e.Action.Shift = map[wire.Side]time.Duration{wire.Request: -time.Hour, wire.Reply: time.Hour}[e.Side]
		}
	})
	columns := func(hour string) string {
		return `,"Owner":"a","Ends" : "2026-01-01T` + hour + `:00:00.5\u002B02:00","Since":"2026-01-01T` + hour + `:00:00Z","Other":"` + noon + `"`
	}
	b.answers(http.StatusOK, listing(columns("12")))
	shifted := strings.Replace(listing(columns("13")), `"Timestamp":"2026-01-01T12`, `"Timestamp":"2026-01-01T13`, 1)
	if got := b.do("GET /HubOwners()", "").body; got != shifted {
		t.Errorf("the client read\n%s\nwant\n%s", got, shifted)
	}
	bare := `{"Timestamp":"` + noon + `"` + columns("12") + `}`
	b.answers(http.StatusOK, bare)
	if got := b.do("GET /T()", "").body; got != bare {
		t.Errorf("a row of another table, whose Timestamp is its ETag, became %s", got)
	}
	put := func(hour string) string {
		return batchOf("PUT http://host/account" + ownedRow + " HTTP/1.1\n\n" + `{"a":1` + columns(hour) + "}")
	}
	b.answers(http.StatusAccepted, batchOf(storedPart))
	if b.do("POST /$batch", put("13")); *b.received.Load() != put("12") {
		t.Errorf("the service got %s", *b.received.Load())
	}
	if b.do("POST /$batch", put("13"), "Content-MD5", "signed"); *b.received.Load() != put("13") {
		t.Errorf("a body with a signed hash became %s", *b.received.Load())
	}
}

func TestShiftingThereAndBackChangesNothing(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.StringMatching(`\{"t":"[0-9]{4}-(0[1-9]|1[0-3])-[0-3][0-9]T[0-2][0-9]:[0-5][0-9]:[0-5][0-9](\.[0-9]{1,10})?(Z|\+01:00|)"\}`).
			Filter(func(text string) bool { return text[6:9] != "197" && text[6:9] != "899" }).Draw(r, "row")
		by, body := time.Duration(rapid.Int64Range(-1e15, 1e15).Draw(r, "by")), []byte(text)
		row := must(readObject(body))
		row.shift(by, "t")
		row.shift(-by, "t")
		if string(body) != text {
			r.Fatalf("it became %s", body)
		}
	})
}

func TestWhatIsNotUnderstoodPassesUntouchedAndIsReported(t *testing.T) {
	const odd = `{"value":[{"Owner":"secret"`
	for _, c := range []struct{ line, body string }{
		{"TRACE /T", ""},
		{"GET /T(PartitionKey='secret')", ""},
		{"GET /T(PartitionKey='p',PartitionKey='r')", ""},
		{"GET /T/secret", ""},
		{"POST /T", "<entry>secret</entry>"},
		{"POST /T", `{"PartitionKey":1,"RowKey":"secret"}`},
		{"PUT " + ownedRow, `{"Owner":["secret"]}`},
		{"PUT " + ownedRow, `{"Owner":"a","Ends":"secret"}`},
		{"PATCH " + ownedRow, `{"Next":"b"}`},
		{"POST /$batch", "secret"},
		{"POST /$batch", strings.TrimSuffix(batchOf(insertPart), "--outer--\r\n")},
		{"POST /$batch", batchOf()},
		{"POST /$batch", batchOf("secret")},
		{"POST /$batch", batchOf(insertPart, strings.Replace(deletePart, "/T(", "/Other(", 1))},
		{"POST /$batch", batchOf(insertPart)}, // these two have a reply that can't be read
		{"GET /HubOwners()", ""},
	} {
		b := start(t, func(e *wire.Event) { e.Action.Shift = time.Hour })
		b.answers(http.StatusAccepted, odd)
		if x := b.do(c.line, c.body); x.body != odd || *b.received.Load() != c.body || b.blindings() != 1 {
			t.Errorf("%s %q reached the service as %q, came back as %q, and was reported %d times", c.line, c.body, *b.received.Load(), x.body, b.blindings())
		}
		if said := fmt.Sprint(b.Events(), b.Log()); strings.Contains(said, "secret") {
			t.Errorf("the wire is quoted in %s", said)
		}
	}
}

func TestOwnershipSettingsAreChecked(t *testing.T) {
	for cause, o := range map[string]ownership{
		"letters and digits": {Table: "my-table", Owner: "Owner"},
		"owner: name":        {Table: "T"},
		"named twice":        {Table: "T", Owner: "Owner", Times: []string{"Timestamp"}},
	} {
		if err := o.Validate(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v gave %v, want %q", o, err, cause)
		}
	}
}

func FuzzBodies(f *testing.F) {
	f.Add([]byte(batchOf(insertPart, deletePart)))
	f.Add([]byte(listing(`,"Ends":"` + noon + `"`)))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = readBatchResults(httprelay.NewResponse(http.StatusAccepted, body, "Content-Type", batchType), 1)
		valid := json.Valid(body)
		rows, _ := readRows(body)
		for _, row := range rows {
			row.shift(time.Hour, "Ends", "Timestamp")
		}
		if json.Valid(body) != valid {
			t.Errorf("shifting made %s", body)
		}
	})
}
